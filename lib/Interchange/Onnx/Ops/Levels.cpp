#include "Onnx/Ops/Levels.h"

#include "Onnx/Scope.h"

namespace gradfuse::onnx {
namespace {

/// The inputs that hold data, as a mask of bits. Zero for an op that passes no levels on.
std::uint64_t dataInputsOf(std::string_view opType) {
  constexpr std::array moves{"DepthToSpace",   "Expand",       "Flatten",   "Gather",
                             "GatherElements", "GatherND",     "MaxPool",   "ReduceMax",
                             "ReduceMin",      "Relu",         "Reshape",   "Resize",
                             "Slice",          "SpaceToDepth", "Split",     "Squeeze",
                             "Tile",           "Transpose",    "Unsqueeze", "Upsample"};
  if (llvm::is_contained(moves, opType))
    return 0b1;
  if (llvm::is_contained(std::array{"Add", "Clip", "Concat", "Max", "Min", "Mul", "Sub"}, opType))
    return UINT64_MAX;
  return opType == "Pad" ? 0b101 : (opType == "Where" ? 0b110 : 0);
}

} // namespace

Expr straightThrough(Expr value, Expr smooth) {
  return unary(Op::StopGradient, value) + (smooth - unary(Op::StopGradient, smooth));
}

void passLevelsOn(const NodeView &node, const OpRow &row, Bindings &results) {
  std::optional<DType> quantized;
  for (std::size_t index = 0; index < node.inputCount(); ++index)
    if (const Binding input = node.binding(index); input.levels)
      quantized = input.tensor.dtype();
  const auto lacksLevels = [&](const Binding &result) {
    return result.sequence ||
           (result.tensor && result.tensor.dtype() == quantized && !result.levels);
  };
  if (!quantized || llvm::none_of(results, lacksLevels))
    return;
  const std::uint64_t inputs = dataInputsOf(row.opType);
  if (inputs == 0) {
    if (node.scope().context().options.trains)
      fail("no gradient can pass through it on quantized values; dequantize them before it, or "
           "pass --grad=none");
    return;
  }
  // The integers stay the truth, since they may wrap or round where floats do not.
  const Bindings smooth = row.build(node.onLevels(inputs));
  for (auto [result, twin] : llvm::zip(results, smooth))
    if (lacksLevels(result))
      result.levels = straightThrough(result.asLevels(), twin.tensor);
}

} // namespace gradfuse::onnx
