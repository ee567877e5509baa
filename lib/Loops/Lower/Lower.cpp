// From a kernel's operation and tensors to terms and jobs.
#include "gradfuse/Loops/Loops.h"

#include "Lower/Families.h"
#include "gradfuse/Eval/Geometry.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Graph.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::loops {
namespace {

/// The axes of the extended shape, in the order of memory.
Ints memoryOrder(const Type &type) {
  if (type.layout.format == Format::NHWC)
    return {0, 2, 3, 1};
  if (type.layout.format == Format::HWCN)
    return {2, 3, 1, 0};
  fail("generated code cannot hold {}; its formats are the default one, NHWC and HWCN",
       toString(type));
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

/// Besides uniform constants, an expansion may hold the positions along an axis.
Array lowerConstant(Arrays &arrays, const Literal &value) {
  const Type &type = value.type();
  if (value.isSplat() || type.elements() == 0)
    return arrays.splat(value);
  for (std::int64_t index = 0; index < type.elements(); ++index)
    if (value.doubleAt(index) != static_cast<double>(index))
      failInternal("a kernel holds a constant that is not uniform");
  return arrays.positions(type.shape, type.dtype);
}

ArrayList lowerPrimitive(Arrays &arrays, const Library &library, const ArrayOp &primitive) {
  switch (primitive.op) {
  case Op::Constant:
    return {lowerConstant(arrays, primitive.attrs.get(attr::value).compacted())};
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
    return {arrays.call(DropoutMaskCall{dropoutDrawOf(arrays, primitive.attrs, primitive[0])},
                        DType::Bool, primitive.result().shape)};
  case Op::MatMul:
  case Op::BatchMatMul:
    return {lowerProduct(arrays, primitive, library)};
  default:
    break;
  }
  if (opInfo(primitive.op).kind == OpKind::Elementwise)
    return {arrays.map(primitive.op, primitive.operands, primitive.result().dtype)};
  if (convolutionForm(primitive.op))
    return {lowerConvolution(arrays, primitive, library)};
  for (const auto family : {lowerMovement, lowerIndexing, lowerReduction, lowerPool})
    if (ArrayList results = family(arrays, primitive); !results.empty())
      return results;
  fail("{} has no generated code", opName(primitive.op));
}

ArrayList lowerOperation(Arrays &arrays, const Library &library, const Operation &operation,
                         llvm::ArrayRef<Array> operands, llvm::ArrayRef<Type> results);

ArrayList lowerGraph(Arrays &arrays, const Library &library, const Graph &graph,
                     llvm::ArrayRef<Array> arguments) {
  ValueTable<Array> values(graph);
  for (const auto [value, argument] : llvm::zip(graph.parameterValues(), arguments))
    values[value] = argument.reshaped(graph.type(value).shape);
  for (const Node &node : graph.nodes()) {
    ArrayList operands;
    for (const ValueId operand : node.operands)
      operands.push_back(values[operand]);
    const ArrayList results =
        lowerOperation(arrays, library, node, operands, graph.types(node.results()));
    for (const auto [value, result] : llvm::zip(node.results(), results))
      values[value] = result.reshaped(graph.type(value).shape);
  }
  ArrayList outputs;
  for (const ValueId output : graph.outputValues()) {
    // A fake output stands for the value that is written in place.
    const Node *write = graph.producer(output, Op::InplaceAssign);
    outputs.push_back(
        values[write && write->attrs.get(attr::fakeOutput) ? write->operands[1] : output]);
  }
  return outputs;
}

ArrayList lowerOperation(Arrays &arrays, const Library &library, const Operation &operation,
                         llvm::ArrayRef<Array> operands, llvm::ArrayRef<Type> results) {
  if (operation.op == Op::Fused)
    return lowerGraph(arrays, library, *operation.regions.front(), operands);
  const ArrayOp applied{operation.op, operation.attrs, operands, results};
  if (!isComposite(operation.op))
    return lowerPrimitive(arrays, library, applied);
  if (isAttention(operation.op))
    if (ArrayList whole = lowerAttention(arrays, applied, library); !whole.empty())
      return whole;
  return lowerGraph(arrays, library, expansionOf(operation, typesOf(operands)), operands);
}

void checkTensors(const Types &given, const Types &needed, bool sameShape, std::string_view noun) {
  if (given.size() != needed.size())
    fail("it has {}, but needs {}", plural(given.size(), noun), needed.size());
  for (std::size_t i = 0; i < given.size(); ++i)
    if (given[i].dtype != needed[i].dtype || deviceBytes(given[i]) != deviceBytes(needed[i]) ||
        (sameShape && given[i].shape != needed[i].shape))
      fail("{} {} is {}, but must be {}", noun, i, toString(given[i]), toString(needed[i]));
}

/// Only results reach memory, so a write in place that is no result of the body would be lost.
void checkWritesAreResults(const Operation &fused, std::size_t inputs) {
  const Graph &body = *fused.regions.front();
  const Refs refs = refsOf(fused, inputs);
  for (const Node &node : body.nodes()) {
    if (node.op != Op::Assign && node.op != Op::InplaceAssign)
      continue;
    const ValueId target = node.operands[0];
    if (body.parameterOf(target) && llvm::none_of(refs, [&](const Ref &ref) {
          return ref.operand == body.resultIndex(target);
        }))
      fail("it overwrites input {}, but does not return the new value", body.resultIndex(target));
  }
}

void checkLaunch(const Operation &operation, const LaunchTensors &tensors) {
  if (operation.op != Op::Fused)
    return checkTensors(tensors.outputs, inferTypes(operation, tensors.inputs), true, "output");
  const Graph &body = *operation.regions.front();
  checkTensors(tensors.inputs, body.types(body.parameterValues()), false, "input");
  checkTensors(tensors.outputs, body.types(body.outputValues()), false, "output");
  checkWritesAreResults(operation, tensors.inputs.size());
}

} // namespace

DropoutDraw dropoutDrawOf(Arrays &arrays, const Attrs &attrs, const Array &step) {
  return {.step = arrays.inMemory(arrays.cast(step, DType::UInt32)),
          .stream = static_cast<std::uint32_t>(attrs.getOr(attr::stream, 0)),
          .seed = static_cast<std::uint64_t>(attrs.getOr(attr::seed, 0)),
          .keep = std::clamp(attrs.get(attr::keepProb), 0.0, 1.0)};
}

LoweredKernel lowerKernel(const Operation &operation, const LaunchTensors &tensors,
                          const Library &library) {
  checkLaunch(operation, tensors);
  LoweredKernel kernel;
  kernel.hasManyThreads = library.hasManyThreads;
  Arrays arrays(kernel);
  // The arguments are the first buffers, so an argument's number is its BufferId.
  const auto types = llvm::concat<const Type>(tensors.inputs, tensors.outputs);
  for (const auto [type, argument] : llvm::zip(types, tensors.arguments))
    if (argument == kernel.buffers.size())
      kernel.buffers.push_back({type.dtype, elementCount(deviceShape(type)), argument});
  const auto inputs =
      llvm::ArrayRef<std::size_t>(tensors.arguments).take_front(tensors.inputs.size());
  const auto outputs = llvm::ArrayRef<std::size_t>(tensors.arguments).drop_front(inputs.size());

  // A fused body works in the order of memory, while a single op works in the logical order.
  const bool isFused = operation.op == Op::Fused;
  ArrayList operands;
  for (const auto [type, argument] : llvm::zip(tensors.inputs, inputs)) {
    const Array stored = arrays.load(argument, deviceShape(type));
    operands.push_back(isFused ? stored : fromMemoryOrder(arrays, stored, type));
  }
  if (operation.op == Op::ScatterAdd && addRowsInPlace(arrays, operands, outputs.front()))
    return kernel;
  const ArrayList results = lowerOperation(arrays, library, operation, operands, tensors.outputs);
  for (const auto [result, type, argument] : llvm::zip(results, tensors.outputs, outputs)) {
    if (result.dtype != type.dtype || result.elements() != type.elements())
      fail("a result does not fit its tensor, which is {}", toString(type));
    arrays.deliver(isFused ? result : toMemoryOrder(arrays, result, type), argument,
                   llvm::is_contained(inputs, argument));
  }
  return kernel;
}

} // namespace gradfuse::loops
