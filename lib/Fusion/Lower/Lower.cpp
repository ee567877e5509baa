#include "Lower/Lower.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse::fusion {
namespace {

bool computes(const Node &node) {
  return node.op != Op::Constant && node.op != Op::Assign && !isView(node);
}

/// The node as primitives on plain types.
Graph logicalForm(const Node &node, llvm::ArrayRef<Type> operands) {
  if (isComposite(node.op))
    return expansionOf(node, operands);
  Graph graph;
  Builder build(graph);
  Values parameters;
  for (const Type &type : operands)
    parameters.push_back(build.parameter({}, type.plain()));
  for (const Expr result : build.createAll(node, parameters))
    graph.outputs.push_back({result});
  return graph;
}

/// Replaces the primitives that the code generator lacks, where the back end has a formula.
Region withKnownPrimitives(Region region, const FusionRules &rules) {
  const auto isLacking = [&](const Node &node) {
    return opInfo(node.op).kind == OpKind::Elementwise && computes(node) &&
           !rules.hasPrimitive(node, region->types(node.operands));
  };
  if (rules.expandPrimitive == nullptr || llvm::none_of(region->nodes(), isLacking))
    return region;
  Graph graph = *region;
  rewriteWhere(graph, isLacking, [&](Rewriter &rewriter, const Node &node) -> Exprs {
    rewriter.builder().location = locationIn(region, node);
    const Expr result = rules.expandPrimitive(node, rewriter[node.operands]);
    return result ? Exprs{viewAs(result, region->type(node.result()))} : Exprs{};
  });
  sortDepthFirst(graph);
  return std::make_shared<Graph>(std::move(graph));
}

/// Builds a graph whose types are all row-major again, without its writes in place.
Exprs lowerRowMajor(Builder &build, const Region &region, llvm::ArrayRef<Expr> parameters) {
  const Graph &graph = *region;
  ValueTable<Expr> mapped(graph);
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const ValueId parameter = graph.parameters()[index].value;
    mapped[parameter] = viewAs(parameters[index], graph.type(parameter));
  }
  for (const Node &node : graph.nodes()) {
    const Type &type = graph.type(node.result());
    Exprs operands;
    for (const ValueId operand : node.operands)
      operands.push_back(mapped[operand]);
    build.location = locationIn(region, node);
    if (node.op == Op::Assign || node.op == Op::InplaceAssign)
      mapped[node.result()] = operands[1];
    else if (isView(node))
      mapped[node.result()] = viewAs(operands[0], type);
    else
      mapped[node.result()] = createPrimitive(build, node, idsOf(operands), type.layout);
  }
  Exprs results;
  for (const Output &output : graph.outputs)
    results.push_back(mapped[output.value]);
  return results;
}

Expr lowerWithLayout(Builder &build, const Node &node, llvm::ArrayRef<Expr> parameters,
                     const Type &result) {
  Operation operation = node;
  if (node.op == Op::TransData)
    operation.attrs.set({attr::shape, result.shape});
  return build.createTyped(std::move(operation), idsOf(parameters), {result}).front();
}

/// Gives each output a value of its own, so that no result becomes a view of something else.
void addOutputs(Builder &build, llvm::ArrayRef<Expr> values, llvm::ArrayRef<Type> results) {
  Graph &body = build.graph();
  llvm::SmallDenseSet<const Node *> taken;
  for (std::size_t index = 0; index < values.size(); ++index) {
    Expr value = values[index];
    const Node *producer = body.producer(behindViews(body, value));
    if (!producer || producer->op == Op::Constant || !taken.insert(producer).second)
      value = build.createTyped({Op::TensorMove}, {value}, {value.type()}).front();
    body.outputs.push_back({viewAs(value, loweredType(results[index]))});
  }
}

bool hasOnlyKnownPrimitives(const Graph &body, const FusionRules &rules) {
  return llvm::all_of(body.nodes(), [&](const Node &node) {
    if (node.op == Op::Constant)
      return true;
    const Type &type = body.type(node.result());
    if (node.op == Op::TensorMove)
      return rules.hasPrimitive({Op::Reshape, {{attr::shape, type.shape}}}, {type});
    return rules.hasPrimitive(node, body.types(node.operands));
  });
}

Expr createLabelled(Builder &build, Operation operation, ValuesRef operands, Layout label) {
  Type type = inferTypes(operation, build.types(operands)).front();
  type.layout = type.shape.empty() ? Layout{} : label;
  return build.createTyped(std::move(operation), operands, {type}).front();
}

Expr createReduction(Builder &build, Operation operation, Expr operand, Layout label) {
  const Shape shape = inferTypes(operation, {operand.type()}).front().shape;
  const Type result{operand.dtype(), shape, shape.empty() ? Layout{} : label};
  Ints axes = operation.attrs.get(attr::axes);
  llvm::erase_if(axes, [&](std::int64_t axis) { return operand.dim(axis) == 1; });
  if (axes.empty())
    return viewAs(operand, result);
  operation.attrs.set({attr::axes, axes});

  const auto convert = [&](Expr value, DType dtype) {
    return value.dtype() == dtype ? value
                                  : createLabelled(build, {Op::Cast, {{attr::dstType, dtype}}},
                                                   {value}, value.type().layout);
  };
  if (operation.op == Op::ReduceSum)
    operand = convert(operand, widenHalf(result.dtype));
  return viewAs(
      convert(createLabelled(build, std::move(operation), {operand}, label), result.dtype), result);
}

} // namespace

bool writesOnlyResults(const Node &fused) {
  std::size_t writes = 0;
  for (const Node &node : fused.regions[0]->nodes()) {
    if (node.attrs.has(attr::atomicAdd))
      return false;
    writes += node.op == Op::Assign || node.op == Op::InplaceAssign ? 1 : 0;
  }
  return writes == fused.refs().size();
}

bool selectsWithoutBroadcast(const Graph &body, const Node &select) {
  const Type &result = body.type(select.result());
  const auto isWhole = [&](std::size_t operand) {
    const Type &type = body.type(select.operands[operand]);
    return type.shape == result.shape || (result.elements() == 1 && result.rank() <= 1);
  };
  const auto isNumber = [&](std::size_t operand) {
    return body.constantOf(select.operands[operand]) != nullptr &&
           body.type(select.operands[operand]).elements() == 1;
  };
  return isWhole(0) && !isNumber(0) && !(isNumber(1) && isNumber(2)) &&
         (isWhole(1) || isNumber(1)) && (isWhole(2) || isNumber(2));
}

bool hasConstantLevels(const Graph &graph, const Node &oneHot) {
  return llvm::all_of(ValuesRef(oneHot.operands).drop_front(), [&](ValueId level) {
    const Literal *value = graph.constantOf(level);
    return value != nullptr && std::isfinite(value->doubleAt(0));
  });
}

bool keepsItsLayout(Op op) {
  return op == Op::MatMul || op == Op::BatchMatMul || op == Op::TransData;
}

bool isPlain(const Type &type) {
  return type.layout.isRowMajor() || type.rank() == 0 ||
         (type.layout.format == Format::FractalNZ && type.rank() == 1);
}

Type loweredType(const Type &type) {
  if (isPlain(type))
    return type.layout.lowered ? type : type.plain();
  return {type.dtype, deviceShape(type), {type.layout.format, true}};
}

Expr viewAs(Expr value, const Type &type) {
  if (value.type() == type)
    return value;
  return value.builder()
      .createTyped({Op::Reshape, {{attr::shape, type.shape}}}, {value}, {type})
      .front();
}

Expr broadcastAs(Expr value, const Type &type) {
  return value.builder()
      .createTyped({Op::BroadcastTo, {{attr::shape, type.shape}}}, {value}, {type})
      .front();
}

Expr createPrimitive(Builder &build, Operation operation, ValuesRef operands, Layout label) {
  operation.attrs.erase(attr::stitch).erase(attr::dynInputSizes);
  if (opInfo(operation.op).kind == OpKind::Reduction && operation.attrs.has(attr::axes))
    return createReduction(build, std::move(operation), build(operands[0]), label);
  return createLabelled(build, std::move(operation), operands, label);
}

LoweredNode lowerNode(const Graph &graph, const Node &node, const FusionRules &rules) {
  const Types operands = graph.types(node.operands);
  const Types results = graph.types(node.results());
  const auto isEmpty = [](const Type &type) { return type.elements() == 0; };
  if (llvm::any_of(operands, isEmpty) || llvm::any_of(results, isEmpty))
    return {Refusal::pattern("has an empty tensor")};
  if (node.op == Op::Fused && !writesOnlyResults(node))
    return {Refusal::pattern("adds atomically, or writes to more than its results")};
  if (node.op == Op::Fused &&
      anyNode(*node.regions.front(), [](const Node &inner) { return isAttention(inner.op); }))
    return {Refusal::pattern("is a library kernel")};
  if (node.op != Op::Fused && !isComposite(node.op) && node.resultCount != 1)
    return {Refusal::pattern("has no form in primitives")};
  if (node.op == Op::OneHot && !hasConstantLevels(graph, node))
    return {Refusal::pattern("takes its on and off values from memory")};

  LoweredNode lowered;
  Builder build(lowered.body);
  Exprs parameters;
  for (const Type &type : operands)
    parameters.push_back(build.parameter({}, loweredType(type)));

  std::optional<Exprs> values;
  if (node.op == Op::Fused) {
    values = lowerRowMajor(build, withKnownPrimitives(node.regions[0], rules), parameters);
  } else if (keepsItsLayout(node.op)) {
    lowered.isSingleOp = true;
    // AKG's TransData goes between the default format and FRACTAL_NZ only.
    const auto isAkgLayout = [](const Type &type) {
      return type.layout.isDefault() ||
             (type.layout.format == Format::FractalNZ && type.rank() > 1);
    };
    if (llvm::all_of(operands, isAkgLayout) && isAkgLayout(results[0]) &&
        (node.op != Op::TransData || operands[0].layout.format != results[0].layout.format))
      values = Exprs{lowerWithLayout(build, node, parameters, loweredType(results[0]))};
  } else {
    Region logical = std::make_shared<Graph>(logicalForm(node, operands));
    lowered.isSingleOp = llvm::count_if(logical->nodes(), computes) <= 1;
    logical = withKnownPrimitives(logical, rules);
    values = llvm::all_of(operands, isPlain) && llvm::all_of(results, isPlain)
                 ? lowerRowMajor(build, logical, parameters)
                 : lowerBlocked(build, *logical, parameters, operands, results);
  }
  if (!values)
    return {Refusal::pattern("has no exact form on its device formats")};
  addOutputs(build, *values, results);
  removeDeadNodes(lowered.body);
  if (!hasOnlyKnownPrimitives(lowered.body, rules))
    return {Refusal::pattern("has no form in the code generator's primitives for its types")};
  return lowered;
}

} // namespace gradfuse::fusion
