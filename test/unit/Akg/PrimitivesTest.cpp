#include "Catch.h"

#include "gradfuse/Backends/Backends.h"

using namespace gradfuse;

namespace {

constexpr Layout loweredNz{.format = Format::FractalNZ, .lowered = true};

/// The first letters of the targets on which AKG has the primitive.
std::string targetsWith(const Operation &operation, const Types &operands) {
  std::string letters;
  for (const TargetKind target : {TargetKind::Ascend, TargetKind::Gpu, TargetKind::Cpu})
    if (backendOf(target).akg.hasPrimitive(operation, operands))
      letters += targetName(target).front();
  return letters;
}

} // namespace

TEST_CASE("primitives depend on their operands") {
  const Type floats{DType::Float32, {2, 3}};
  CHECK(targetsWith({Op::Exp}, {floats}) == "agc");
  CHECK(targetsWith({Op::ReLU}, {floats}).empty());
  CHECK(targetsWith({Op::ReduceMean}, {floats}).empty());
  CHECK(targetsWith({Op::Exp}, {floats.with(DType::BFloat16)}).empty());
  CHECK(targetsWith({Op::Cast, {{attr::dstType, DType::BFloat16}}}, {floats}).empty());
  CHECK(targetsWith({Op::ReduceMax}, {floats.with(DType::Bool)}).empty());
  CHECK(targetsWith({Op::Exp}, {{DType::Float32, {std::int64_t{1} << 31}}}).empty());
  CHECK(targetsWith({Op::Gather}, {floats, {DType::Int32, {1}}}) == "g");
  CHECK(targetsWith({Op::Expm1}, {floats}) == "g");
  CHECK(targetsWith({Op::Erf}, {floats}) == "gc");
  CHECK(targetsWith({Op::Cast, {{attr::dstType, DType::Int64}}}, {floats}) == "gc");
  CHECK(targetsWith({Op::ReduceMax, {{attr::axes, {0}}}}, {floats}) == "agc");
  CHECK(targetsWith({Op::ReduceMax, {{attr::axes, {1}}}}, {floats}) == "gc");
  CHECK(targetsWith({Op::ReduceMax, {{attr::axes, {1}}}}, {floats.with(DType::Float16)}) == "agc");
  CHECK(targetsWith({Op::Gather}, {floats, {DType::Int32, {}}}).empty());
}

TEST_CASE("matrix products depend on the process") {
  const Type half{DType::Float16, {4, 4}}, single{DType::Float32, {4, 4}};
  const Type blocks{DType::Float16, {1, 1, 16, 16}, loweredNz}, bias{DType::Float16, {4}};
  CHECK(targetsWith({Op::MatMul}, {half, half}) == "agc");
  CHECK(targetsWith({Op::MatMul}, {single, single}) == "ac");
  CHECK(targetsWith({Op::MatMul}, {half, half, bias}).empty());
  CHECK(targetsWith({Op::MatMul}, {blocks, blocks, bias}) == "a");
  CHECK(targetsWith({Op::MatMul}, {blocks, half}).empty());
  CHECK(targetsWith({Op::BatchMatMul}, {{DType::Float16, {2, 4, 4}}, half}).empty());
}

TEST_CASE("TransData is a primitive between plain and FRACTAL_NZ only") {
  const auto to = [](const Shape &shape) {
    return Operation{Op::TransData, {{attr::shape, shape}}};
  };
  CHECK(targetsWith(to({2, 1, 16, 16}), {{DType::Float16, {16, 32}}}) == "a");
  CHECK(targetsWith(to({2, 1, 16, 16}), {{DType::Float16, {3, 20}}}).empty());
  CHECK(targetsWith(to({3, 20}), {{DType::Float16, {2, 1, 16, 16}, loweredNz}}) == "a");
  CHECK(targetsWith(to({2, 1, 16, 16}), {{DType::Int32, {16, 32}}}).empty());
  CHECK(targetsWith(to({1, 1, 2, 2, 16}), {{DType::Float16, {1, 3, 2, 2}}}).empty());
}
