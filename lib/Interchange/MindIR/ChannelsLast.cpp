#include "MindIR/ChannelsLast.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <array>

namespace gradfuse::mindir {
namespace {

struct FormattedOp {
  std::string_view name;
  /// How many of its first inputs are in that format: images, filters, or their shapes.
  std::size_t formatted;
  /// Where the format is, if it is an input.
  std::size_t formatAt = SIZE_MAX;
};

constexpr auto formattedOps = std::to_array<FormattedOp>({
    {"Conv2D", 2},
    {"Conv3D", 2},
    {"Conv2DTranspose", 3},
    {"Conv2DBackpropInput", 3},
    {"Conv2DBackpropFilter", 3},
    {"BiasAdd", 1, 2},
    {"BiasAddGrad", 1, 1},
    {"BatchNorm", 1, 8},
    {"FusedBatchNormEx", 1},
    {"BatchNormGrad", 2, 8},
    {"MaxPool", 1, 4},
    {"MaxPoolWithArgmax", 1},
    {"AvgPool", 1, 4},
    {"MaxPoolGrad", 3, 6},
    {"AvgPoolGrad", 3, 6},
    {"MaxUnpool2D", 2},
    {"MaxUnpool3D", 2},
});

const FormattedOp *findFormatted(const Call &call) {
  const auto *found =
      llvm::find_if(formattedOps, [&](const FormattedOp &op) { return op.name == call.op(); });
  return found == formattedOps.end() ? nullptr : found;
}

Value withChannelsFirst(const Call &call, std::size_t index) {
  if (call.argument(index).isTensor() && call.tensor(index).rank() > 1)
    return moveAxis(call.tensor(index), -1, 1);
  Shape shape = call.setting(index, "shape").shape();
  if (shape.size() > 2)
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return Value::tupleOfIntegers(shape);
}

} // namespace

bool hasChannelsLast(const Call &call) {
  const FormattedOp *op = findFormatted(call);
  if (!op)
    return false;
  constexpr std::int64_t nhwc = 1, ndhwc = 17;
  const Setting format = call.has(op->formatAt) ? call.setting(op->formatAt, "format")
                                                : call.attribute("format", "data_format");
  const auto *name = format.value().as<std::string_view>();
  return name ? name->ends_with('C') : format.integer(0) == nhwc || format.integer(0) == ndhwc;
}

Value importChannelsLast(const Call &call) {
  std::vector<Value> arguments = call.arguments();
  for (std::size_t index = 0; index < findFormatted(call)->formatted; ++index)
    arguments[index] = withChannelsFirst(call, index);
  return mapLeaves(call.apply(call.op(), call.block(), arguments), [](const Value &leaf) {
    const auto *result = leaf.as<Expr>();
    return result && result->rank() > 2 ? moveAxis(*result, 1, -1) : leaf;
  });
}

} // namespace gradfuse::mindir
