// Ops that make a tensor of the declared type from numbers.
#include "Torch/Importers.h"

#include "Common/StoredData.h"
#include <cmath>

namespace gradfuse::torch {
namespace {

/// PyTorch leaves an `empty` tensor as it finds it, so zeros are as right as anything.
template <int Number> Results importUniform(const Call &call) {
  call.ignoreRest();
  return call.builder().splat(call.result().dtype, call.result().shape, Number);
}

Results importFill(const Call &call) {
  const Type type = call.result();
  const Key source =
      call.has("fill_value") ? Key("fill_value") : Key(call.op() == "scalar_tensor" ? 0 : 1);
  Expr value = call.inResultType(source);
  call.ignoreRest();
  if (const Literal *known = call.builder().graph().constantOf(value);
      known && value.type().elements() == 1)
    return call.builder().constant(filled(*known, type.shape));
  while (value.rank() > type.rank() && value.dim(0) == 1)
    value = squeeze(value, 0);
  return broadcastTo(value, type.shape);
}

Results importRange(const Call &call) {
  call.ignore({"end"});
  const Type type = call.result();
  // PyTorch computes floats in double precision.
  const DType dtype = isFloat(type.dtype) ? DType::Float64 : DType::Int64;
  const std::int64_t count = tableSize(type.shape);
  if (dtype == DType::Int64) {
    const Expr steps = iota(call.builder(), count),
               scaled = call.has("step") ? steps * call.operand("step", dtype) : steps;
    return call.has("start") ? scaled + call.operand("start", dtype) : scaled;
  }
  const double start = call.real("start", 0), step = call.real("step", 1);
  std::vector<double> values(count);
  for (std::int64_t index = 0; index < count; ++index)
    values[index] = start + static_cast<double>(index) * step;
  return call.builder().constant(Literal::ofDoubles(type.dtype, type.shape, values));
}

Results importSpace(const Call &call) {
  call.ignore({"steps"});
  const Type type = call.result();
  const double start = call.real("start"), end = call.real("end"), base = call.real("base", 10);
  std::vector<double> values(tableSize(type.shape));
  const double step = (end - start) / std::max(static_cast<double>(values.size()) - 1, 1.0);
  for (std::size_t index = 0; index < values.size(); ++index) {
    const double point =
        index > 0 && index + 1 == values.size() ? end : start + static_cast<double>(index) * step;
    values[index] = call.op() == "logspace" ? std::pow(base, point) : point;
  }
  return call.builder().constant(Literal::ofDoubles(type.dtype, type.shape, values));
}

Results importEye(const Call &call) {
  call.ignoreRest();
  return equal(diagonalNumbers(call.builder(), call.result().dim(0), call.result().dim(1)), 0);
}

Results importOneHot(const Call &call) {
  call.ignore({"num_classes"});
  return equal(unsqueeze(call.operand(0, DType::Int64), -1),
               iota(call.builder(), call.result().dim(-1)));
}

} // namespace

OpRows creationOps() {
  return {
      {"zeros zeros_like new_zeros zero empty empty_like empty_strided empty_permuted new_empty "
       "new_empty_strided",
       importUniform<0>, Op::Constant},
      {"ones ones_like new_ones", importUniform<1>, Op::Constant},
      {"full full_like new_full fill scalar_tensor copy", importFill, Op::BroadcastTo},
      {"arange", importRange, Op::Constant},
      {"linspace logspace", importSpace, Op::Constant},
      {"eye", importEye, Op::Constant},
      {"one_hot", importOneHot, Op::Equal},
  };
}

} // namespace gradfuse::torch
