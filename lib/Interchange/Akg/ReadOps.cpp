// What each of AKG's ops means in the IR.
#include "ReadOps.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

namespace gradfuse::akg {
namespace {

IntsRef withoutLeadingOnes(IntsRef shape) {
  return shape.drop_while([](std::int64_t dim) { return dim == 1; });
}

/// A plain row or column, reshaped so that it broadcasts against the blocks of `matrix`.
Expr besideNz(Expr x, const Type &matrix) {
  if (x.type().layout.format == Format::FractalNZ || x.type().elements() == 1)
    return x;
  const std::int64_t rows = x.rank() > 1 ? x.dim(-2) : 1;
  const std::int64_t columns = x.dim(-1);
  const bool fitsAsRow = rows == 1 && (columns == 1 || columns == matrix.dim(-4) * matrix.dim(-1));
  const bool fitsAsColumn = columns == 1 && rows == matrix.dim(-3) * matrix.dim(-2);
  if (!fitsAsRow && !fitsAsColumn)
    fail("{} is not a row or a column of {}; it needs a TransData", toString(x.type()),
         toString(matrix));
  Shape shape(x.shape().begin(), x.shape().end() - std::min<std::int64_t>(x.rank(), 2));
  for (const std::int64_t axis : {-4, -3, -2, -1}) {
    const bool alongRow = axis == -4 || axis == -1;
    shape.push_back((alongRow ? columns : rows) == 1 ? 1 : matrix.dim(axis));
  }
  return viewAs(x, {x.dtype(), shape, matrix.layout});
}

/// One axis of a slice in Python's notation, as the IR wants it: in bounds.
std::pair<std::int64_t, std::int64_t> boundsOfSlice(std::optional<std::int64_t> begin,
                                                    std::optional<std::int64_t> end,
                                                    std::int64_t stride, std::int64_t size) {
  if (stride == 0)
    fail("a stride is zero");
  const std::int64_t low = stride > 0 ? 0 : -1;
  const std::int64_t high = low + size;
  const auto place = [&](std::int64_t at) {
    return std::clamp(at < 0 ? at + size : at, low, high);
  };
  return {begin ? place(*begin) : (stride > 0 ? low : high),
          end ? place(*end) : (stride > 0 ? high : low)};
}

class OpReader {
public:
  OpReader(const OpDesc &desc, llvm::ArrayRef<Expr> operands, const Type &declared)
      : desc_(desc), operands_(operands.begin(), operands.end()), declared_(declared) {}

  Expr read() {
    const std::optional<Op> namesake = parseOp(desc_.name == "TensorAdd" ? "Add" : desc_.name);
    const Expr result = namesake ? readNamesake(*namesake) : readAkgOnly();
    if (result.dtype() != declared_.dtype ||
        withoutLeadingOnes(result.shape()) != withoutLeadingOnes(declared_.shape))
      fail("it yields {}, but its output is declared as {}", toString(result.type().plain()),
           toString(declared_.plain()));
    return result.rank() == 0 && declared_.rank() == 1 ? result : viewAs(result, declared_);
  }

private:
  [[noreturn]] void refuse() const { fail("this op is not supported"); }

  Expr operand(std::size_t index) const {
    if (index >= operands_.size())
      fail("it needs more than {}", plural(operands_.size(), "input"));
    return operands_[index];
  }

  /// The operand as AKG sees it, which is never of rank 0.
  Expr array(std::size_t index = 0) const {
    return operand(index).rank() == 0 ? reshape(operand(index), {1}) : operand(index);
  }

  Values arrays() const {
    Values values;
    for (std::size_t i = 0; i < operands_.size(); ++i)
      values.push_back(array(i));
    return values;
  }

  std::int64_t axisOf(std::int64_t rank) const {
    return normalizeAxis(desc_.integer("axis"), rank);
  }
  Attr axis() const { return {attr::axis, axisOf(array().rank())}; }
  Attr dstType() const { return {attr::dstType, declared_.dtype}; }

  /// A node whose result has the declared label.
  Expr make(Op op, ValuesRef values, Attrs attrs = {}) const {
    Builder &build = operand(0).builder();
    Operation operation{op, std::move(attrs)};
    const Type type = inferTypes(operation, build.types(values))[0].with(declared_.layout);
    return build.createTyped(std::move(operation), values, {type})[0];
  }

  Expr readNamesake(Op op) {
    if (isSharedElementwise(op))
      return elementwise(op);
    if (opInfo(op).kind == OpKind::Reduction && !isComposite(op))
      return reduction(op);
    switch (op) {
    case Op::AddN:
      return sumOfAll();
    case Op::Reshape:
    case Op::ExpandDims:
      return viewAs(operand(0), declared_.with(operand(0).dtype()));
    case Op::BroadcastTo:
      return make(op, idsOf(operands_), {{attr::shape, declared_.shape}});
    case Op::Transpose:
      return make(op, arrays(), {{attr::perm, axesOf("perm")}});
    case Op::Tile:
      return tile();
    case Op::Concat:
    case Op::Gather:
      return make(op, arrays(), {axis()});
    case Op::Argmax:
    case Op::Argmin:
      return make(op, arrays(), {axis(), dstType()});
    case Op::CumSum:
    case Op::CumProd:
      return make(op, arrays(),
                  {axis(),
                   {attr::exclusive, desc_.flag("exclusive")},
                   {attr::reverse, desc_.flag("reverse")}});
    case Op::ElemAny:
      return make(op, arrays(), {dstType()});
    case Op::GatherNd:
      return make(op, arrays());
    case Op::TensorScatterAdd:
      return make(op,
                  {array(0), array(1).rank() == 1 ? unsqueeze(array(1), 1) : array(1), array(2)});
    case Op::UnsortedSegmentSum:
      return make(op, arrays(), {{attr::numSegments, desc_.integer("num_segments")}});
    case Op::OneHot:
      return make(
          op, {array(0), reshape(operand(1), {}), reshape(operand(2), {})},
          {{attr::depth, desc_.integer("depth")}, {attr::axis, axisOf(array().rank() + 1)}});
    case Op::StridedSlice:
      return stridedSlice();
    case Op::TransData:
      return make(op, arrays(), {{attr::shape, declared_.shape}});
    case Op::MatMul:
    case Op::BatchMatMul:
      return matrixProduct();
    case Op::Conv2D:
      return convolution();
    default:
      refuse();
    }
  }

  Expr readAkgOnly() {
    static constexpr std::array<std::pair<std::string_view, Op>, 4> selections{
        {{"SelectGT", Op::Greater},
         {"SelectGE", Op::GreaterEqual},
         {"SelectLT", Op::Less},
         {"SelectLE", Op::LessEqual}}};
    const std::string &name = desc_.name;
    for (const auto &[spelling, comparison] : selections)
      if (name == spelling)
        return make(Op::Select,
                    {make(comparison, {operand(0), operand(1)}), operand(2), operand(3)});
    if (name == "PadAkg")
      return pad();
    if (name == "UnPadAkg")
      return unpad();
    if (name == "ZerosLike")
      return make(Op::BroadcastTo, {number(0)}, {{attr::shape, array().shape()}});
    if (name == "EquivFormat")
      return operand(0);
    if (name == "AddMinValue")
      return make(Op::Add, {operand(0), number(smallestAddend())});
    if (name == "FastGeLU")
      return fastGelu();
    if (name == "ElemAll")
      return allAboveZero();
    refuse();
  }

  Expr number(double value) const { return operand(0).builder().scalar(operand(0).dtype(), value); }

  double smallestAddend() const {
    const DType dtype = operand(0).dtype();
    return isFloat(dtype) ? std::ldexp(1.0, dtype == DType::Float16 ? -24 : -126) : 1;
  }

  Expr elementwise(Op op) {
    const auto *matrix = llvm::find_if(operands_, [](Expr x) { return isNzMatrix(x.type()); });
    if (reshapesBesideNz(op) && matrix != operands_.end())
      for (Expr &x : operands_)
        x = besideNz(x, matrix->type());
    if (op == Op::Select)
      operands_[0] = cast(operand(0), DType::Bool);
    const Expr result = make(op, idsOf(operands_), op == Op::Cast ? Attrs{dstType()} : Attrs{});
    // Older kernels let a comparison yield numbers.
    const bool widens = result.dtype() == DType::Bool && declared_.dtype != DType::Bool;
    return widens ? make(Op::Cast, {result}, {dstType()}) : result;
  }

  Expr sumOfAll() const {
    Expr sum = operand(0);
    for (const Expr x : llvm::drop_begin(operands_))
      sum = make(Op::Add, {sum, x});
    return sum;
  }

  /// x * sigmoid(1.702 x)
  Expr fastGelu() const {
    const Expr decay = make(Op::Exp, {make(Op::Mul, {operand(0), number(-1.702)})});
    return make(Op::RealDiv, {operand(0), make(Op::Add, {decay, number(1)})});
  }

  Expr allAboveZero() const {
    const Expr above = cast(greater(cast(array(), DType::Float32), 0), DType::Float32);
    return cast(reduce(Op::ReduceMin, above, axisRange(0, above.rank()), false), declared_.dtype);
  }

  Ints axesOf(std::string_view attr) const {
    Ints axes = desc_.integers(attr);
    const std::int64_t rank = std::max<std::int64_t>(operand(0).rank(), 1);
    for (std::int64_t &axis : axes)
      axis = normalizeAxis(axis, rank);
    return axes;
  }

  Expr reduction(Op op) const {
    const Expr x = array();
    Ints axes = desc_.has("axis") ? axesOf("axis") : Ints{};
    if (axes.empty() && !desc_.flag("skip_mode"))
      axes = axisRange(0, x.rank());
    llvm::sort(axes);
    return make(op, {x},
                {{attr::axes, axes},
                 {attr::keepDims, desc_.flag("keep_dims")},
                 {attr::atomicAdd, op == Op::ReduceSum && desc_.flag("enable_atomic_add")}});
  }

  /// As in NumPy, the shorter of the shape and the multiples is extended with leading ones.
  Expr tile() const {
    Shape shape = array().shape();
    Ints multiples = desc_.integers("multiples");
    const std::size_t rank = std::max(shape.size(), multiples.size());
    shape.insert(shape.begin(), rank - shape.size(), 1);
    multiples.insert(multiples.begin(), rank - multiples.size(), 1);
    return make(Op::Tile, {reshape(operand(0), shape)}, {{attr::multiples, multiples}});
  }

  Expr pad() const {
    Ints pads = desc_.integers("head");
    pads.append(desc_.integers("tail"));
    return make(Op::Pad, arrays(), {{attr::pads, pads}, {attr::padValue, desc_.number("pad_val")}});
  }

  Expr sliceOf(Expr x, const Ints &begin, const Ints &end, const Ints &strides) const {
    return make(Op::StridedSlice, {x},
                {{attr::begin, begin}, {attr::end, end}, {attr::strides, strides}});
  }

  Expr unpad() const {
    const Expr x = array();
    const Ints tail = desc_.integers("tail");
    Ints end = x.shape();
    if (tail.size() != end.size())
      fail("'tail' is {}, but the input has rank {}", toString(tail), x.rank());
    for (std::size_t i = 0; i < end.size(); ++i)
      end[i] -= tail[i];
    return sliceOf(x, Ints(end.size(), 0), end, Ints(end.size(), 1));
  }

  /// The masks only choose bounds here; the declared shape has the new and the dropped axes.
  Expr stridedSlice() const {
    const Expr x = array();
    const Ints begins = desc_.integers("begin");
    const Ints ends = desc_.integers("end");
    const Ints steps = desc_.integers("strides");
    if (ends.size() != begins.size() || steps.size() != begins.size() || begins.size() > maxRank)
      fail("'begin', 'end' and 'strides' must have one length, of at most {}", maxRank);
    const auto masked = [&](const char *mask, std::size_t entry) {
      return desc_.has(mask) && ((desc_.integer(mask) >> entry) & 1) != 0;
    };
    std::int64_t unnamedAxes = x.rank();
    for (std::size_t i = 0; i < begins.size(); ++i)
      unnamedAxes -= !masked("ellipsis_mask", i) && !masked("new_axis_mask", i);
    if (unnamedAxes < 0)
      fail("it slices more axes than its input has");

    Ints begin(x.rank(), 0), end = x.shape(), strides(x.rank(), 1);
    std::int64_t axis = 0;
    for (std::size_t i = 0; i < begins.size(); ++i) {
      if (masked("ellipsis_mask", i)) {
        axis += std::exchange(unnamedAxes, 0);
      } else if (masked("new_axis_mask", i)) {
        continue;
      } else if (masked("shrink_axis_mask", i)) {
        begin[axis] = begins[i] < 0 ? begins[i] + x.dim(axis) : begins[i];
        end[axis] = begin[axis] + 1;
        ++axis;
      } else {
        std::tie(begin[axis], end[axis]) = boundsOfSlice(
            masked("begin_mask", i) ? std::nullopt : std::optional(begins[i]),
            masked("end_mask", i) ? std::nullopt : std::optional(ends[i]), steps[i], x.dim(axis));
        strides[axis++] = steps[i];
      }
    }
    return viewAs(sliceOf(x, begin, end, strides), declared_.with(x.dtype()));
  }

  Attrs withResultType(const Attrs &attrs) const {
    return declared_.dtype == operand(0).dtype() ? attrs : attrs.with(dstType());
  }

  Expr matrixProduct() const {
    Values values = arrays();
    if (values.size() == 3)
      values[2] = cast(array(2), declared_.dtype);
    const auto isOneMatrix = [](Expr x) { return x.rank() == (isNzMatrix(x.type()) ? 4 : 2); };
    const auto transposes = [&](const char *name, const char *olderName) {
      return desc_.flag(desc_.has(name) ? name : olderName);
    };
    return make(isOneMatrix(operand(0)) && isOneMatrix(operand(1)) ? Op::MatMul : Op::BatchMatMul,
                values,
                withResultType({{attr::transposeA, transposes("transpose_a", "transpose_x1")},
                                {attr::transposeB, transposes("transpose_b", "transpose_x2")},
                                {attr::packB, desc_.flag("pack_b")}}));
  }

  /// The cuda form: NHWC data and an OHWI filter, on which AKG applies no padding or dilation.
  Expr convolution() const {
    const Ints stride = desc_.integers("stride");
    if (operand(0).rank() != 4 || operand(1).rank() != 4 || stride.size() != 4)
      fail("only the NHWC form with four strides is supported");
    const Expr data = transpose(operand(0), toChannelsFirst);
    const Expr filter = transpose(operand(1), toChannelsFirst);
    const Attrs attrs{{attr::strides, {stride[2], stride[3]}},
                      {attr::dilations, {1, 1}},
                      {attr::pads, {0, 0, 0, 0}},
                      {attr::group, 1}};
    const Expr result = data.builder().create(Op::Conv2D, {data, filter}, withResultType(attrs));
    return make(Op::Transpose, {result}, {{attr::perm, toChannelsLast}});
  }

  const OpDesc &desc_;
  Exprs operands_;
  const Type &declared_;
};

} // namespace

Expr readOp(const OpDesc &op, llvm::ArrayRef<Expr> operands, const Type &declared) {
  return OpReader(op, operands, declared).read();
}

Expr viewAs(Expr x, const Type &type) {
  if (x.type() == type)
    return x;
  if (x.dtype() != type.dtype || x.type().elements() != type.elements())
    fail("{} cannot be taken as {}", toString(x.type()), toString(type));
  return x.builder().createTyped({Op::Reshape, {{attr::shape, type.shape}}}, {x}, {type})[0];
}

} // namespace gradfuse::akg
