#include "Onnx/Export/Lower.h"

#include "Onnx/Export/Formulas.h"
#include "Onnx/Export/Spellings.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Transforms/Transforms.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>
#include <vector>

namespace gradfuse::onnx::exporting {
namespace {

/// Null unless an operand or result is in a device's format, which ONNX cannot say.
const Layout *deviceLayoutOf(const Graph &graph, const Node &node) {
  Values values = node.results();
  values.append(node.operands);
  for (const ValueId value : values)
    if (const Layout &layout = graph.type(value).layout; !layout.isDefault())
      return &layout;
  return nullptr;
}

/// Offers each node to `rewrite`, in blocks too. That gives nothing to keep the node.
void rewriteEach(Graph &graph, llvm::function_ref<Exprs(Rewriter &, const Node &)> rewrite) {
  transformBlocks(graph, [&](Graph &block) { rewriteEach(block, rewrite); });
  rewriteWhere(
      graph, [&](const Node &node) { return !deviceLayoutOf(graph, node); }, rewrite);
}

Exprs castToResults(Exprs values, const Graph &graph, const Node &node) {
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = cast(values[index], graph.type(node.result(index)).dtype);
  return values;
}

Exprs inlineKernel(Rewriter &rewriter, const Node &node) {
  if (node.op != Op::Fused)
    return {};
  Graph body = *node.regions.front();
  body.aliases.clear();
  for (Output &output : body.outputs)
    if (const Node *write = body.producer(output.value, Op::InplaceAssign);
        write && write->attrs.get(attr::fakeOutput))
      output.value = write->operands[1];
  rewriteEach(body, inlineKernel);
  Values arguments;
  for (const auto [operand, parameter] : llvm::zip(node.operands, body.parameters()))
    arguments.push_back(reshape(rewriter[operand], body.type(parameter.value).shape));
  Exprs results = rewriter.builder().inlineGraph(body, arguments);
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = reshape(results[index], rewriter.source().type(node.result(index)).shape);
  return results;
}

Exprs expandComposite(Rewriter &rewriter, const Node &node) {
  const Graph &graph = rewriter.source();
  if (!isComposite(node.op) || (spellingOf(node.op) && isFloat(graph.type(node.result()).dtype)))
    return {};
  return rewriter.builder().inlineGraph(expansionOf(node, graph.types(node.operands)),
                                        idsOf(rewriter[node.operands]));
}

/// Runtimes refuse empty tensors in many ops. As constants they mostly fold away.
Exprs avoidEmptyTensors(Rewriter &rewriter, const Node &node) {
  const Graph &graph = rewriter.source();
  const auto isEmpty = [&](ValueId value) { return graph.type(value).elements() == 0; };
  const auto zeros = [&](ValueId value) {
    return rewriter.builder().splat(graph.type(value).dtype, graph.type(value).shape, 0);
  };
  Exprs values;
  if (node.op != Op::Constant && llvm::all_of(node.results(), isEmpty)) {
    for (const ValueId result : node.results())
      values.push_back(zeros(result));
    return values;
  }
  if (llvm::none_of(node.operands, isEmpty))
    return {};
  for (const ValueId operand : node.operands)
    values.push_back(isEmpty(operand) ? zeros(operand) : rewriter[operand]);
  return rewriter.builder().createAll(node, idsOf(values));
}

Exprs applyFormula(Rewriter &rewriter, const Node &node) {
  if (node.operands.empty())
    return {};
  const Graph &graph = rewriter.source();
  // Formulas nest builder calls, so they get a graph of their own.
  Graph formula;
  Builder build(formula);
  FormulaCall call{build, node.op, node.attrs, {}, graph.types(node.results())};
  for (const ValueId operand : node.operands)
    call.in.push_back(build.parameter({}, graph.type(operand)));
  for (const auto [operand, given] : llvm::zip(node.operands, call.in))
    if (const Literal *known = graph.constantOf(operand); known && known->isSplat())
      given = build.constant(*known);
  for (const auto family : {arithmeticFormula, reductionFormula, movementFormula,
                            convolutionFormula, poolFormula, randomFormula}) {
    for (const Expr result : castToResults(family(call), graph, node))
      formula.outputs.push_back({result});
    if (!formula.outputs.empty())
      return rewriter.builder().inlineGraph(formula, idsOf(rewriter[node.operands]));
  }
  return {};
}

bool isIndexOperand(Op op, std::size_t position) {
  return position == 1 && (op == Op::Gather || op == Op::GatherD || op == Op::GatherNd ||
                           op == Op::TensorScatterElements);
}

/// The dtype in which the IR computes the node.
DType dataTypeOf(const Graph &graph, const Node &node) {
  const DType operand = graph.type(node.operands[node.op == Op::Select ? 1 : 0]).dtype;
  const DType result = graph.type(node.result()).dtype;
  const bool widens =
      opInfo(node.op).kind == OpKind::Contraction && holdsAllValuesOf(result, operand);
  return widens ? result : operand;
}

/// What ONNX cannot spell, as "Conv2D on int32"; empty if it can.
std::string obstacleIn(const Graph &graph, const Node &node) {
  const std::string_view name = opName(node.op);
  if (const Layout *layout = deviceLayoutOf(graph, node))
    return fmt::format("{} in the format {}", name, formatName(layout->format));
  if (node.op == Op::Constant)
    return {};
  const Spelling *spelling = spellingOf(node.op);
  if (!spelling)
    return std::string(name);
  const DType dtype = dataTypeOf(graph, node);
  return computingType(spelling->takes, dtype) ? ""
                                               : fmt::format("{} on {}", name, dtypeName(dtype));
}

/// Gives each obstacle the model's node in which it first stands.
void findObstacles(const Graph &graph, std::map<std::string, Name> &obstacles) {
  for (const Node &node : graph.nodes()) {
    if (const std::string obstacle = obstacleIn(graph, node); !obstacle.empty())
      obstacles.try_emplace(obstacle, node.location.node);
    else
      for (const Region &region : node.regions)
        findObstacles(*region, obstacles);
  }
}

void refuseObstacles(const Graph &graph) {
  std::map<std::string, Name> obstacles;
  findObstacles(graph, obstacles);
  std::vector<std::string> entries;
  for (const auto &[obstacle, node] : obstacles)
    entries.push_back(node.empty() ? obstacle
                                   : fmt::format("{} (at node '{}')", obstacle, node.str()));
  if (!entries.empty())
    fail("opset {} has no spelling for {}", writtenOpset, llvm::join(entries, ", "));
}

Exprs castAround(Rewriter &rewriter, const Node &node) {
  if (node.op == Op::Constant || node.op == Op::Cast || !node.regions.empty())
    return {};
  const DType computed =
      *computingType(spellingOf(node.op)->takes, dataTypeOf(rewriter.source(), node));
  Values operands;
  for (std::size_t position = 0; position < node.operands.size(); ++position) {
    const bool isCondition = node.op == Op::Select && position == 0;
    operands.push_back(cast(rewriter[node.operands[position]], isCondition ? DType::Bool
                                                               : isIndexOperand(node.op, position)
                                                                   ? DType::Int64
                                                                   : computed));
  }
  Operation operation = node;
  // The other ops that have this attribute give indices.
  if (node.attrs.has(attr::dstType))
    operation.attrs.set(
        {attr::dstType, opInfo(node.op).kind == OpKind::Contraction ? computed : DType::Int64});
  return castToResults(rewriter.builder().createAll(std::move(operation), operands),
                       rewriter.source(), node);
}

/// The file would hold each element of a splat.
Exprs broadcastSplat(Rewriter &rewriter, const Node &node) {
  constexpr std::int64_t mostStored = 16;
  const Literal *value = rewriter.source().constantOf(node.result());
  if (!value || !value->isSplat() || value->type().elements() <= mostStored)
    return {};
  const Type &type = value->type();
  const Expr element = rewriter.builder().constant(Literal(type.dtype, {}, value->bytes()));
  const DType computed = *computingType(spellingOf(Op::BroadcastTo)->takes, type.dtype);
  return {cast(broadcastTo(cast(element, computed), type.shape), type.dtype)};
}

} // namespace

void lowerForOnnx(Graph &graph) {
  rewriteEach(graph, inlineKernel);
  propagateConstants(graph);
  simplifyAlgebra(graph);
  rewriteEach(graph, expandComposite);
  rewriteEach(graph, avoidEmptyTensors);
  propagateConstants(graph);
  eliminateCommonSubexpressions(graph);
  rewriteEach(graph, applyFormula);
  propagateConstants(graph);
  eliminateDeadCode(graph);
  refuseObstacles(graph);

  rewriteEach(graph, castAround);
  propagateConstants(graph);
  rewriteEach(graph, broadcastSplat);
  eliminateCommonSubexpressions(graph);
  eliminateDeadCode(graph);
}

} // namespace gradfuse::onnx::exporting
