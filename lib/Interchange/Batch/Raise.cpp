#include "Batch/Raise.h"

#include "Batch/Rules.h"
#include "Common/Building.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::batching {
namespace {

bool holdsNode(const Node &node, llvm::function_ref<bool(const Node &)> test) {
  return test(node) ||
         llvm::any_of(node.regions, [&](const Region &region) { return anyNode(*region, test); });
}

bool drawsNumbers(const Node &node) {
  return isRandom(node.op) || node.op == Op::DropoutGenMask || node.attrs.has(attr::keepProb);
}

/// Copies the nodes of a graph or region, each for all rows.
class Raiser {
public:
  Raiser(const Graph &graph, Builder &build, std::int64_t count, std::vector<std::string> &looped)
      : graph_(graph), build_(build), count_(count), looped_(looped), rows_(graph) {}

  const Rows &operator[](ValueId value) const { return rows_[value]; }

  void run(llvm::ArrayRef<Rows> parameters) {
    for (const auto [value, rows] : llvm::zip(graph_.parameterValues(), parameters))
      rows_[value] = rows;
    const Uses uses(graph_);
    const bool assigns = holdsOp(graph_, Op::Assign);
    for (const Node &node : graph_.nodes()) {
      Step step{graph_, node, build_, count_, {}};
      for (const ValueId operand : node.operands)
        step.in.push_back(rows_[operand]);
      // An update that is spelled out has the size of one row built into its variance.
      if (node.op == Op::BatchNorm && node.resultCount == 3 && assigns &&
          uses.isUsed(node.result(2)) && !step.in[0].isShared())
        refuseMixing(node, "updates its running variance as for one row");
      build_.location = node.location;
      const RowsList results = resultsOf(step);
      for (const auto [value, rows] : llvm::zip(node.results(), results))
        rows_[value] = rows.reshaped(graph_.type(value).shape);
    }
  }

private:
  RowsList resultsOf(const Step &step) {
    const Node &node = step.node;
    const auto isEmpty = [&](ValueId value) { return graph_.type(value).elements() == 0; };
    if (llvm::all_of(step.in, std::mem_fn(&Rows::isShared)) && !holdsNode(node, drawsNumbers))
      return copy(step);
    if (llvm::all_of(node.results(), isEmpty))
      return emptyResults(node);
    if (node.op == Op::If && step.in[0].isShared())
      return branch(step);
    RowsList results = node.op == Op::CustomGradient ? withRaisedRule(step) : applyRule(step);
    return results.empty() ? rowByRow(step) : results;
  }

  RowsList copy(const Step &step) const {
    Values operands;
    for (const Rows &operand : step.in)
      operands.push_back(operand.value());
    RowsList results;
    for (const Expr result :
         build_.createTyped(step.node, operands, graph_.types(step.node.results())))
      results.emplace_back(result, count_);
    return results;
  }

  RowsList emptyResults(const Node &node) const {
    RowsList results;
    for (const Type &type : graph_.types(node.results()))
      results.emplace_back(build_.splat(type.dtype, type.shape, 0), count_);
    return results;
  }

  /// For an If at which all rows take the same arm.
  RowsList branch(const Step &step) const {
    const auto arm = [&](const Graph &body) {
      return [&](Builder &build, llvm::ArrayRef<Expr> parameters) {
        RowsList arguments;
        for (const auto [operand, parameter] : llvm::zip(llvm::drop_begin(step.in), parameters))
          arguments.push_back(operand.heldBy(parameter));
        Raiser inner(body, build, count_, looped_);
        inner.run(arguments);
        Exprs results;
        for (const Output &output : body.outputs)
          results.push_back(inner[output.value].movedTo(inner[output.value].front()).value());
        return results;
      };
    };
    Values operands;
    for (const Rows &operand : llvm::drop_begin(step.in))
      operands.push_back(operand.value());
    RowsList results;
    for (const Expr result : build_.ifElse(step.in[0].value(), operands, arm(*step.node.regions[0]),
                                           arm(*step.node.regions[1])))
      results.emplace_back(result, count_, Place{0, result.dim(0) / count_});
    return results;
  }

  /// Gives nothing if the gradient rule cannot take all rows at once, as when it sums over them.
  RowsList withRaisedRule(const Step &step) const {
    const auto marked = llvm::ArrayRef<Rows>(step.in).take_back(step.node.resultCount);
    if (llvm::any_of(marked, std::mem_fn(&Rows::isShared)))
      return {};
    RowsList arguments = step.in;
    llvm::append_range(arguments, marked);
    Values values;
    for (const Rows &argument : arguments)
      values.push_back(argument.value());
    Operation operation = step.node;
    try {
      operation.regions = {
          build_.region(build_.types(values), [&](Builder &build, llvm::ArrayRef<Expr> parameters) {
            for (auto [argument, parameter] : llvm::zip(arguments, parameters))
              argument = argument.heldBy(parameter);
            return raiseRule(*step.node.regions[0], build, arguments);
          })};
    } catch (const Error &error) {
      if (error.kind() != ErrorKind::Input)
        throw;
      return {};
    }
    const Exprs held = build_.createAll(operation, ValuesRef(values).drop_back(marked.size()));
    RowsList results;
    for (const auto [rows, value] : llvm::zip(marked, held))
      results.push_back(rows.heldBy(value));
    return results;
  }

  /// The gradient of a shared input keeps the rows on an axis of their own, to be summed over.
  Exprs raiseRule(const Graph &rule, Builder &build, llvm::ArrayRef<Rows> arguments) const {
    Raiser inner(rule, build, count_, looped_);
    inner.run(arguments);
    Exprs gradients;
    for (const auto [output, input] : llvm::zip(rule.outputs, arguments)) {
      const Rows &gradient = inner[output.value];
      if (!input.isShared() && gradient.shape() != input.shape())
        fail("the gradient has a shape that its input was broadcast to");
      gradients.push_back(
          (input.isShared() ? gradient.withOwnAxis(0) : gradient.movedTo(input.place())).value());
    }
    return gradients;
  }

  /// For an op without a rule: a copy of the node for each row.
  RowsList rowByRow(const Step &step) const {
    const Node &node = step.node;
    if (holdsNode(node, [](const Node &one) {
          return hasEffect(one) || one.attrs.get(attr::isTraining);
        }))
      refuseMixing(node, "stores values or takes a batch's statistics");
    if (count_ > (limits::unrolledNodes - std::ssize(build_.graph().nodes())) /
                     (std::ssize(step.in) + node.resultCount + 1))
      fail("{} must run once for each row, which passes the limit of {} nodes; use a smaller batch",
           describe(node), limits::unrolledNodes);
    if (looped_.empty() || looped_.back() != node.location.node.str())
      looped_.push_back(node.location.node.str());

    std::vector<Exprs> parts(step.in.size());
    for (const auto [operand, own] : llvm::zip(step.in, parts))
      if (!operand.isShared())
        own = importing::chunks(operand.withOwnAxis(0).value(), 0, 1);
    std::vector<Exprs> columns(node.resultCount);
    for (std::int64_t row = 0; row < count_; ++row) {
      Values operands;
      for (const auto [operand, own] : llvm::zip(step.in, parts))
        operands.push_back(own.empty() ? operand.value() : reshape(own[row], operand.shape()));
      const Exprs results = build_.createAll(node, operands);
      for (const auto [result, column] : llvm::zip(results, columns))
        column.push_back(result);
    }
    RowsList results;
    for (const Exprs &column : columns)
      results.emplace_back(importing::stack(column, 0), count_, Place());
    return results;
  }

  const Graph &graph_;
  Builder &build_;
  std::int64_t count_;
  /// The nodes that rowByRow() has copied.
  std::vector<std::string> &looped_;
  ValueTable<Rows> rows_;
};

/// The tensor that the user sees. A state such as [1,1,H] has several dims that could be the batch,
/// and follows the input of its shape.
Expr asBatch(const Rows &x, llvm::ArrayRef<Rows> inputs) {
  if (x.isShared() || x.isOnBatchAxis() || x.rank() == 0)
    return x.value();
  const Places hosts = x.hosts();
  for (const Rows &input : inputs)
    if (!input.isShared() && input.shape() == x.shape() && llvm::is_contained(hosts, input.place()))
      return x.movedTo(input.place()).value();
  if (x.shape()[hosts.front().axis] == 1)
    return x.movedTo(hosts.front()).value();
  for (const Rows &input : inputs)
    if (!input.isShared() && input.place().axis < x.rank() && x.shape()[input.place().axis] == 1)
      return x.movedTo(input.place()).value();
  return x.shape().front() == 1 ? x.movedTo(x.front()).value() : x.withOwnAxis(0).value();
}

RowsList raiseParameters(Builder &build, const RaisedBatch &batch) {
  Graph &graph = build.graph();
  std::map<std::string, std::int64_t> waiting = batch.axes;
  RowsList parameters;
  for (const ValueId value : graph.parameterValues()) {
    const auto found = waiting.find(graph.name(value).str());
    if (found == waiting.end() || graph.parameterOf(value)->role != Role::Input) {
      parameters.emplace_back(build(value), batch.rows);
      continue;
    }
    Type type = graph.type(value);
    type.shape[found->second] = batch.rows;
    graph.setType(value, type);
    graph.parameter(graph.resultIndex(value)).initial.reset();
    parameters.emplace_back(build(value), batch.rows, Place{found->second, 1}, true);
    waiting.erase(found);
  }
  if (!waiting.empty())
    fail("the input {} has the name of a weight; export the model with another",
         quote(waiting.begin()->first));
  return parameters;
}

} // namespace

void raiseBatch(Graph &graph, const RaisedBatch &batch, llvm::ArrayRef<std::string> kept,
                const Diagnostics &diagnostics) {
  importing::sortKeeping(graph, kept);
  Graph raised = graph.interface();
  Builder build(raised);
  std::vector<std::string> looped;
  Raiser raiser(graph, build, batch.rows, looped);
  const RowsList parameters = raiseParameters(build, batch);
  raiser.run(parameters);

  for (const Node &node : graph.nodes()) {
    build.location = node.location;
    for (const ValueId value : node.results()) {
      Expr named = raiser[value].value();
      if (llvm::is_contained(kept, graph.name(value).str())) {
        const Expr shown = asBatch(raiser[value], parameters);
        named = build.create(Op::Reshape, {shown}, {{attr::shape, shown.shape()}});
      }
      if (raised.name(named).empty())
        raised.setName(named, graph.name(value));
    }
  }
  for (const Output &output : graph.outputs) {
    const Node *producer = graph.producer(output.value);
    build.location = producer ? producer->location : Location();
    raised.outputs.push_back({asBatch(raiser[output.value], parameters), output.name});
  }
  importing::sortKeeping(raised, kept);
  graph = std::move(raised);
  if (!looped.empty())
    diagnostics.note(
        fmt::format("the nodes {} run once for each row, which is slow", quoteList(looped)));
}

} // namespace gradfuse::batching
