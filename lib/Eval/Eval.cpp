// Decides how an op runs: by its regions, on whole buffers, or on unpacked tensors (Padded.h).
#include "gradfuse/Eval/Eval.h"

#include "Kernels/Kernels.h"
#include "Padded.h"
#include "gradfuse/Eval/Interpreter.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Strided.h"

namespace gradfuse {
namespace {

using kernels::typesOf;

Tensors viewAll(llvm::ArrayRef<Tensor> tensors, llvm::ArrayRef<Type> types) {
  ensure(tensors.size() == types.size(), "each tensor has a type");
  Tensors views;
  for (const auto [tensor, type] : llvm::zip(tensors, types))
    views.push_back(tensor.viewAs(type));
  return views;
}

Types mapTypes(llvm::ArrayRef<Type> types, llvm::function_ref<Type(const Type &)> change) {
  Types changed;
  for (const Type &type : types)
    changed.push_back(change(type));
  return changed;
}

Tensors valuesOfGraph(const Graph &graph, llvm::ArrayRef<Tensor> arguments, ValuesRef wanted) {
  return interpret(graph, arguments, wanted, [&](const Node &node, const Tensors &operands) {
    return evaluate(node, operands, graph.types(node.results()));
  });
}

Tensors evaluateFused(const Graph &body, llvm::ArrayRef<Tensor> operands) {
  Values wanted = body.outputValues();
  for (ValueId &value : wanted)
    if (const Node *write = body.producer(value, Op::InplaceAssign))
      if (write->attrs.get(attr::fakeOutput))
        value = write->operands[1];
  return valuesOfGraph(body, viewAll(operands, body.types(body.parameterValues())), wanted);
}

bool isTrue(const Tensor &condition) { return condition.integerAt(0) != 0; }

Tensors evaluateRegions(const Operation &operation, llvm::ArrayRef<Tensor> operands) {
  const std::vector<Region> &regions = operation.regions;
  if (operation.op == Op::Fused)
    return evaluateFused(*regions[0], operands);
  if (operation.op == Op::CustomGradient)
    return operands.take_back(resultCount(operation, operands.size())).vec();
  if (operation.op == Op::If)
    return evaluateGraph(*regions[isTrue(operands[0]) ? 0 : 1], operands.drop_front());
  Tensors state = operands.vec();
  while (isTrue(evaluateGraph(*regions[0], state).front()))
    state = evaluateGraph(*regions[1], state);
  return state;
}

/// Whether the op can take each buffer as the row-major array of its device shape.
bool worksOnBuffers(const Operation &operation, llvm::ArrayRef<Type> operands,
                    llvm::ArrayRef<Type> results) {
  const auto types = llvm::concat<const Type>(operands, results);
  if (llvm::all_of(types, [](const Type &type) { return type.layout.isRowMajor(); }))
    return true;
  if (isCollective(operation.op))
    return true;
  // The ops that work in place, such as optimizers, do not care where an element lies either.
  if (opInfo(operation.op).kind != OpKind::Elementwise &&
      refsOf(operation, operands.size()).empty())
    return false;
  const auto matchesResult = [&](const Type &type) {
    return type.shape == results[0].shape && type.layout == results[0].layout;
  };
  return llvm::all_of(results, matchesResult) && llvm::all_of(operands, [&](const Type &type) {
           return matchesResult(type) || elementCount(deviceShape(type)) == 1;
         });
}

Tensors evaluateOnBuffers(const Operation &operation, llvm::ArrayRef<Tensor> operands,
                          llvm::ArrayRef<Type> results) {
  const auto asArray = [](const Type &type) { return Type{type.dtype, deviceShape(type)}; };
  const Types operandTypes = mapTypes(typesOf(operands), asArray);
  const Tensors arrays = viewAll(operands, operandTypes);
  if (isComposite(operation.op))
    return evaluateGraph(expansionOf(operation, operandTypes), arrays);
  return kernels::run({operation.op, operation.attrs, arrays, mapTypes(results, asArray)});
}

bool isLoweredNz(const Type &type) {
  return type.layout.lowered && type.layout.format == Format::FractalNZ && type.rank() >= 4;
}

/// The logical type of a lowered FRACTAL_NZ buffer. Its true size is lost, so it has whole blocks.
Type raised(const Type &type) {
  if (!isLoweredNz(type))
    return type;
  Shape shape(type.shape.begin(), type.shape.end() - 4);
  shape.append({type.dim(-3) * type.dim(-2), type.dim(-4) * type.dim(-1)});
  return {type.dtype, shape, {Format::FractalNZ}};
}

/// To and from a lowered type this also pads and crops.
Tensor transData(const Tensor &source, const Type &result) {
  const Type from = raised(source.type()), to = raised(result);
  for (const Type &type : {from, to})
    if (type.layout.lowered && !type.layout.isDefault() && type.layout.format != Format::FractalNZ)
      fail("on device shapes, TransData converts only between plain tensors and FRACTAL_NZ");
  if (from.rank() != to.rank())
    fail("TransData cannot turn {} into {}", toString(source.type()), toString(result));
  return convertLayout(fitToShape(convertLayout(source.viewAs(from), {}), to.shape), to.layout);
}

Tensors resultBuffers(const Operation &operation, llvm::ArrayRef<Tensor> operands,
                      llvm::ArrayRef<Type> results) {
  if (!operation.regions.empty())
    return evaluateRegions(operation, operands);
  if (isView(operation))
    return {operands[0]};
  if (operation.op == Op::TransData)
    return {transData(operands[0], results[0])};
  const Types types = typesOf(operands);
  const bool isProduct = operation.op == Op::MatMul || operation.op == Op::BatchMatMul;
  if (isProduct && isLoweredNz(types[0]))
    return evaluateUnpacked(operation, viewAll(operands, mapTypes(types, raised)),
                            raised(results[0].with(types[0].layout)));
  if (worksOnBuffers(operation, types, results))
    return evaluateOnBuffers(operation, operands, results);
  return evaluateUnpacked(operation, operands, results);
}

} // namespace

Tensors evaluate(const Operation &operation, llvm::ArrayRef<Tensor> operands,
                 llvm::ArrayRef<Type> results) {
  return viewAll(resultBuffers(operation, operands, results), results);
}

Tensors evaluateGraph(const Graph &graph, llvm::ArrayRef<Tensor> arguments) {
  for (const auto [parameter, argument] : llvm::zip(graph.parameters(), arguments))
    if (const Type &type = graph.type(parameter.value); argument.type() != type)
      fail("parameter {} is {}, but was given {}", quote(graph.name(parameter.value).str()),
           toString(type), toString(argument.type()));
  return valuesOfGraph(graph, arguments, graph.outputValues());
}

} // namespace gradfuse
