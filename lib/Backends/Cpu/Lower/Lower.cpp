#include "Lower/Lower.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Graph.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

namespace gradfuse::codegen {
namespace {

/// The axes of the extended shape, in the order of memory.
Ints memoryOrder(const Type &type) {
  if (type.layout.format == Format::NHWC)
    return {0, 2, 3, 1};
  if (type.layout.format == Format::HWCN)
    return {2, 3, 1, 0};
  fail("cpu code cannot hold {}; its formats are the default one, NHWC and HWCN", toString(type));
}

bool isInLogicalOrder(const Type &type) { return type.layout.isRowMajor() || type.rank() == 0; }

Array fromMemoryOrder(Arrays &arrays, const Array &stored, const Type &type) {
  if (isInLogicalOrder(type))
    return stored.reshaped(type.shape);
  const Ints order = inversePermutation(memoryOrder(type));
  return arrays.transpose(stored.reshaped(deviceShape(type)), order).reshaped(type.shape);
}

Array toMemoryOrder(Arrays &arrays, const Array &x, const Type &type) {
  return isInLogicalOrder(type)
             ? x
             : arrays.transpose(x.reshaped(extendedShape(type)), memoryOrder(type));
}

Array dropoutMask(Arrays &arrays, const Primitive &primitive) {
  const Type &type = primitive.result();
  const BufferId step = arrays.inMemory(arrays.cast(primitive[0], DType::UInt32));
  const BufferId mask = arrays.kernel().addBuffer(DType::Bool, type.elements());
  const double keep = std::clamp(primitive.attrs.get(attr::keepProb), 0.0, 1.0);
  arrays.call(mask, {step},
              fmt::format("gf_dropout_mask(context, {}, {}, *{}, {}u, {}ull, {}ull);", nameOf(mask),
                          type.elements(), nameOf(step),
                          static_cast<std::uint32_t>(primitive.attrs.get(attr::stream)),
                          static_cast<std::uint64_t>(primitive.attrs.get(attr::seed)),
                          static_cast<std::uint64_t>(std::ceil(std::ldexp(keep, 32)))));
  return arrays.load(mask, type.shape);
}

ArrayList lowerPrimitive(Arrays &arrays, const Primitive &primitive) {
  switch (primitive.op) {
  case Op::Constant:
    if (const Literal value = primitive.attrs.get(attr::value).compacted();
        value.isSplat() || value.type().elements() == 0)
      return {arrays.splat(value)};
    failInternal("a kernel holds a constant that is not uniform");
  case Op::Cast:
    return {arrays.cast(primitive[0], primitive.result().dtype)};
  case Op::StopGradient:
  case Op::TensorMove:
  case Op::Broadcast:
    return {primitive.operands.begin(), primitive.operands.end()};
  case Op::Assign:
  case Op::InplaceAssign:
    return {primitive.operands.back()};
  case Op::DropoutGenMask:
    return {dropoutMask(arrays, primitive)};
  default:
    break;
  }
  if (opInfo(primitive.op).kind == OpKind::Elementwise)
    return {arrays.map(primitive.op, primitive.operands, primitive.result().dtype)};
  for (const auto family :
       {lowerMovement, lowerIndexing, lowerReduction, lowerMatMul, lowerConvolution, lowerPool})
    if (ArrayList results = family(arrays, primitive); !results.empty())
      return results;
  fail("{} has no cpu code", opName(primitive.op));
}

ArrayList lowerOperation(Arrays &arrays, const Operation &operation, llvm::ArrayRef<Array> operands,
                         llvm::ArrayRef<Type> results);

ArrayList lowerGraph(Arrays &arrays, const Graph &graph, llvm::ArrayRef<Array> arguments) {
  ValueTable<Array> values(graph);
  for (const auto [value, argument] : llvm::zip(graph.parameterValues(), arguments))
    values[value] = argument.reshaped(graph.type(value).shape);
  for (const Node &node : graph.nodes()) {
    ArrayList operands;
    for (const ValueId operand : node.operands)
      operands.push_back(values[operand]);
    const ArrayList results = lowerOperation(arrays, node, operands, graph.types(node.results()));
    for (const auto [value, result] : llvm::zip(node.results(), results))
      values[value] = result.reshaped(graph.type(value).shape);
  }
  ArrayList outputs;
  for (const ValueId output : graph.outputValues()) {
    const Node *write = graph.producer(output, Op::InplaceAssign);
    outputs.push_back(
        values[write && write->attrs.get(attr::fakeOutput) ? write->operands[1] : output]);
  }
  return outputs;
}

ArrayList lowerOperation(Arrays &arrays, const Operation &operation, llvm::ArrayRef<Array> operands,
                         llvm::ArrayRef<Type> results) {
  if (operation.op == Op::Fused)
    return lowerGraph(arrays, *operation.regions.front(), operands);
  if (!isComposite(operation.op))
    return lowerPrimitive(arrays, {operation.op, operation.attrs, operands, results});
  return lowerGraph(arrays, expansionOf(operation, typesOf(operands)), operands);
}

void checkTensors(const Types &given, const Types &needed, bool sameShape, std::string_view noun) {
  if (given.size() != needed.size())
    fail("it has {}, but needs {}", plural(given.size(), noun), needed.size());
  for (std::size_t i = 0; i < given.size(); ++i)
    if (given[i].dtype != needed[i].dtype || deviceBytes(given[i]) != deviceBytes(needed[i]) ||
        (sameShape && given[i].shape != needed[i].shape))
      fail("{} {} is {}, but must be {}", noun, i, toString(given[i]), toString(needed[i]));
}

void checkSignature(const Operation &operation, const Signature &signature) {
  if (operation.op != Op::Fused)
    return checkTensors(signature.outputs, inferTypes(operation, signature.inputs), true, "output");
  const Graph &body = *operation.regions.front();
  checkTensors(signature.inputs, body.types(body.parameterValues()), false, "input");
  checkTensors(signature.outputs, body.types(body.outputValues()), false, "output");
}

} // namespace

Kernel lowerKernel(const Operation &operation, const Signature &signature) {
  checkSignature(operation, signature);
  Kernel kernel;
  Arrays arrays(kernel);
  // Argument i is buffer i.
  const auto types = llvm::concat<const Type>(signature.inputs, signature.outputs);
  for (const auto [type, argument] : llvm::zip(types, signature.arguments))
    if (argument == kernel.buffers.size())
      kernel.buffers.push_back({type.dtype, elementCount(deviceShape(type)), argument});
  const auto inputs =
      llvm::ArrayRef<std::size_t>(signature.arguments).take_front(signature.inputs.size());
  const auto outputs = llvm::ArrayRef<std::size_t>(signature.arguments).drop_front(inputs.size());

  // The body of a fused kernel has device shapes already.
  const bool isFused = operation.op == Op::Fused;
  ArrayList operands;
  for (const auto [type, argument] : llvm::zip(signature.inputs, inputs)) {
    const Array stored = arrays.load(argument, deviceShape(type));
    operands.push_back(isFused ? stored : fromMemoryOrder(arrays, stored, type));
  }
  const ArrayList results = lowerOperation(arrays, operation, operands, signature.outputs);
  for (const auto [result, type, argument] : llvm::zip(results, signature.outputs, outputs)) {
    if (result.dtype != type.dtype || result.elements() != type.elements())
      fail("a result does not fit its tensor, which is {}", toString(type));
    arrays.deliver(isFused ? result : toMemoryOrder(arrays, result, type), argument,
                   llvm::is_contained(inputs, argument));
  }
  return kernel;
}

} // namespace gradfuse::codegen
