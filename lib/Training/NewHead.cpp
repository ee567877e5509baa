// --new-head: a fresh linear layer in place of the end of a model.
#include "TrainingStep.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>
#include <random>

namespace gradfuse::training {
namespace {

/// A graph with only the nodes and parameters that `ends` need, with those as its outputs.
Graph upTo(const Graph &graph, ValuesRef ends) {
  // liveNodes does not serve here: it would keep a later BatchNorm for the sake of its running
  // statistics.
  ValueTable<bool> needed(graph, false);
  const auto isNeeded = [&](const Node &node) {
    return llvm::any_of(node.results(), [&](ValueId result) { return needed[result]; });
  };
  const auto markOperands = [&] {
    for (const Node &node : llvm::reverse(graph.nodes()))
      if (isNeeded(node))
        for (const ValueId operand : node.operands)
          needed[operand] = true;
  };
  for (const ValueId end : ends)
    needed[end] = true;
  markOperands();
  // The layers that stay go on updating their buffers, and a BatchNorm its count.
  llvm::StringSet<> buffers;
  for (const ValueId parameter : graph.parameterValues())
    if (llvm::StringRef name = graph.name(parameter).str();
        needed[parameter] && name.consume_back("running_mean"))
      buffers.insert(name.str() + std::string(batchCountName));
  for (const Node &node : graph.nodes())
    if (isBufferUpdate(graph, node) &&
        (needed[node.operands[0]] || buffers.contains(graph.name(node.operands[0]).str())))
      needed[node.result()] = true;
  markOperands();

  Graph result;
  result.header = graph.header;
  ValueTable<ValueId> copies(graph);
  for (const Parameter &parameter : graph.parameters())
    if (const ValueId value = parameter.value; needed[value])
      copies[value] = result.addParameter(graph.name(value), graph.type(value), parameter);
  for (const Node &node : graph.nodes()) {
    if (!isNeeded(node))
      continue;
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(copies[operand]);
    const Node &copy = result.addNode(node, operands, node.location);
    for (const auto [from, to] : llvm::zip(node.results(), copy.results())) {
      result.setType(to, graph.type(from));
      result.setName(to, graph.name(from));
      copies[from] = to;
    }
  }
  for (const ValueId end : ends)
    result.outputs.push_back({copies[end]});
  return result;
}

/// How many trailing axes hold the features: all of an image's but the batch, also after a global
/// pool over one axis, and otherwise the last.
std::size_t featureAxes(IntsRef shape) {
  return shape.size() > 3 || (shape.size() == 3 && shape.back() == 1) ? shape.size() - 1 : 1;
}

} // namespace

Literal uniformWeights(std::mt19937_64 &engine, DType dtype, const Shape &shape, double bound) {
  const std::size_t width = byteWidth(dtype);
  std::string bytes(elementCount(shape) * width, '\0');
  for (std::size_t offset = 0; offset < bytes.size(); offset += width) {
    const double unit = std::ldexp(static_cast<double>(engine() >> 11), -53);
    storeDouble(dtype, &bytes[offset], (2 * unit - 1) * bound);
  }
  return {dtype, shape, Bytes(std::move(bytes))};
}

void attachNewHead(Graph &graph, const TrainingContext &context) {
  if (!context.options.newHead)
    return;
  const std::string &name = context.options.newHead->tensor;
  const std::int64_t classes = context.options.newHead->classes;
  if (holdsOptimizer(graph))
    fail("--new-head cannot apply: the graph already updates its weights");
  const ValueId cut = findTensor(graph, name, "--new-head");
  const Type type = graph.type(cut);
  if (!isFloat(type.dtype) || type.rank() == 0 || type.elements() == 0)
    fail("--new-head needs a float tensor of features, but {} is {}", quote(name), toString(type));
  const std::optional<PoolKind> pool = context.options.pool;
  const ValueId mask = pool ? checkPool(graph, cut, context) : ValueId();
  const IntsRef rows = IntsRef(type.shape).drop_back(pool ? 2 : featureAxes(type.shape));
  const std::int64_t features = pool ? type.dim(-1) : type.elements() / elementCount(rows);
  constexpr std::int64_t mostWeights = std::int64_t{1} << 28;
  if (classes < 1 || classes > mostWeights / features)
    fail("--new-head: the number of classes must be from 1 to {} for {} features, but is {}",
         mostWeights / features, features, classes);

  graph = upTo(graph, mask ? Values{cut, mask} : Values{cut});
  Builder build(graph);
  build.location = {"new_head"};
  Expr input = build(graph.outputs.front().value);
  if (pool)
    input = poolSequences(input, mask ? build(graph.outputs.back().value) : Expr(), *pool);
  input = reshape(input, {elementCount(rows), features});
  graph.outputs.clear();

  Interface interface(build);
  std::mt19937_64 engine(context.options.seed);
  const auto addWeight = [&](const std::string &weightName, const Shape &shape) {
    // The range in which torch.nn.Linear draws its first weights.
    const double bound = 1 / std::sqrt(static_cast<double>(features));
    return interface.addParameter(weightName, {type.dtype, shape},
                                  {.role = Role::Weight,
                                   .trainable = true,
                                   .initial = uniformWeights(engine, type.dtype, shape, bound)});
  };
  const Expr weight = addWeight("new_head.weight", {classes, features});
  const Expr bias = addWeight("new_head.bias", {classes});
  Shape shape(rows.begin(), rows.end());
  shape.push_back(classes);
  const Expr logits =
      reshape(build.create(Op::MatMul, {input, weight, bias}, {{attr::transposeB, true}}), shape);
  interface.addOutput("logits", logits);
  context.diagnostics.note(fmt::format("new head on {}, from {}; the output 'logits' is {}",
                                       quote(name), plural(features, "feature"),
                                       toString(logits.type())));
}

} // namespace gradfuse::training
