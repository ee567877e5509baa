// Each node is tested alone. So a fault shows at its own node, the work is linear in the model, and
// neither a StopGradient nor a kink elsewhere disturbs the test.
#include "Check/RuleReview.h"

#include "Check/Widen.h"
#include "gradfuse/Autodiff/Autodiff.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>
#include <set>

namespace gradfuse {
namespace {

constexpr double usualTolerance = 1e-5;
/// For a user's rule on 16-bit floats, whose constants were rounded to that type.
constexpr double halfTolerance = 1e-2;
/// A node with more operands has them moved all at once, so that the work stays linear.
constexpr std::size_t mostSeparateOperands = 5;

/// The operands that the node's rule gives gradients to.
ValuesRef inputsOf(const Node &node) {
  return ValuesRef(node.operands).drop_back(node.op == Op::CustomGradient ? node.resultCount : 0);
}

/// Whether the value follows its operands, and yet is meant to pass no gradient to them.
bool isDetached(const Graph &graph, ValueId value) {
  constexpr std::size_t firstRunningStatistic = 3;
  return graph.producer(value, Op::StopGradient) ||
         (graph.producer(value, Op::BatchNorm) &&
          graph.resultIndex(value) >= firstRunningStatistic);
}

/// The nodes that `outputs` need, as a graph of their own.
struct Excerpt {
  /// A value for which `isGiven` holds becomes a parameter, unless it is a constant.
  Excerpt(const Graph &source, ValuesRef outputs, llvm::function_ref<bool(ValueId)> isGiven) {
    for (Values pending(outputs.begin(), outputs.end()); !pending.empty();) {
      const ValueId value = pending.pop_back_val();
      const Node *node = source.producer(value);
      if (node && (node->op == Op::Constant || !isGiven(value))) {
        if (nodes.insert(node->id).second)
          llvm::append_range(pending, node->operands);
      } else if (!copies.contains(value)) {
        copies[value] = graph.addParameter({}, source.type(value));
        given.push_back(value);
      }
    }
    Builder build(graph);
    for (const NodeId id : nodes) {
      const Node &node = source.node(id);
      build.location = node.location;
      const Values results = node.results();
      const Exprs copied = build.createTyped(node, copiesOf(node.operands), source.types(results));
      for (const auto [result, copy] : llvm::zip(results, copied))
        copies.emplace(result, copy);
    }
    for (const ValueId output : copiesOf(outputs))
      graph.outputs.push_back({output});
  }

  /// Leaves out the values that the excerpt does not have.
  Values copiesOf(ValuesRef values) const {
    Values found;
    for (const ValueId value : values)
      if (const auto copy = copies.find(value); copy != copies.end())
        found.push_back(copy->second);
    return found;
  }

  Graph graph;
  /// These are in terms of the source.
  Values given;
  std::set<NodeId> nodes;
  std::map<ValueId, ValueId> copies;
};

class Reviewer {
public:
  Reviewer(const Graph &graph, ValuesRef outputs, ValuesRef variables, RuleReview &review)
      : narrow_(graph), graph_(widened(graph, DType::Float64)), review_(review), values_(graph_),
        isVariable_(graph_), depends_(graph_), isReached_(graph_), isNeeded_(graph_),
        isUnderRule_(graph_) {
    // Widening may renumber the values, but it keeps the order of parameters and nodes.
    const auto find = [&](ValueId value) {
      const Node *node = graph.producer(value);
      const std::size_t index = graph.resultIndex(value);
      return node ? graph_.node(node->id).result(index) : graph_.parameters()[index].value;
    };
    llvm::append_range(variables_, llvm::map_range(variables, find));
    findDependents();
    for (const ValueId output : llvm::map_range(outputs, find))
      if (depends_[output])
        outputs_.push_back(output);
    findPaths();
  }

  void reviewNodes(llvm::ArrayRef<Tensor> arguments) {
    for (const auto [parameter, argument] : llvm::zip(graph_.parameterValues(), arguments))
      values_[parameter] = convertDType(argument, graph_.type(parameter).dtype);
    for (const Node &node : graph_.nodes())
      if (anyResult(node, isNeeded_))
        withContext([&] { return describe(node); }, [&] { visit(node); });
  }

  /// Tests how the rules are put together. What is detached is held still, which cannot be
  /// done inside a region.
  void reviewWhole() {
    const auto hidesStop = [&](const Node &node) {
      return node.op != Op::CustomGradient && anyResult(node, isNeeded_) &&
             llvm::any_of(node.regions,
                          [](const Region &region) { return holdsOp(*region, Op::StopGradient); });
    };
    if (outputs_.empty() || llvm::any_of(graph_.nodes(), hidesStop))
      return;
    const Excerpt whole(graph_, outputs_, [&](ValueId value) {
      return isVariable_[value] ||
             (isDetached(graph_, value) && !isUnderRule_[graph_.producer(value)->id]);
    });
    const Slopes slopes = compare(whole, variables_, widestTolerance_);
    if (slopes.verdict == Slopes::Verdict::Disagree)
      review_.faults.push_back({"the model as a whole", "its variables", slopes});
  }

private:
  static bool anyResult(const Node &node, const ValueTable<bool> &table) {
    return llvm::any_of(node.results(), [&](ValueId result) { return table[result]; });
  }

  bool readsVariable(const Node &node) const {
    return gradientSupport(node.op) != GradientSupport::NoGradient &&
           llvm::any_of(inputsOf(node), [&](ValueId input) { return depends_[input]; });
  }

  void findDependents() {
    for (const ValueId variable : variables_)
      isVariable_[variable] = depends_[variable] = true;
    for (const Node &node : graph_.nodes())
      if (readsVariable(node))
        for (const ValueId result : node.results())
          depends_[result] = isFloat(graph_.type(result).dtype) && !isDetached(graph_, result);
  }

  void findPaths() {
    for (const ValueId output : outputs_)
      isReached_[output] = isNeeded_[output] = true;
    for (const Node &node : llvm::reverse(graph_.nodes())) {
      if (anyResult(node, isNeeded_))
        for (const ValueId operand : node.operands)
          isNeeded_[operand] = true;
      if (anyResult(node, isReached_) && readsVariable(node))
        for (const ValueId input : inputsOf(node))
          isReached_[input] = depends_[input];
    }
  }

  Tensors valuesOf(ValuesRef ids) const {
    Tensors tensors;
    for (const ValueId id : ids)
      tensors.push_back(values_[id]);
    return tensors;
  }

  Slopes compare(const Excerpt &excerpt, ValuesRef variables, double tolerance) const {
    return compareSlopes(excerpt.graph, valuesOf(excerpt.given), excerpt.copiesOf(variables),
                         tolerance);
  }

  void visit(const Node &node) {
    const Values ids = node.results();
    const Tensors results = evaluate(node, valuesOf(node.operands), graph_.types(ids));
    for (const auto [id, result] : llvm::zip(ids, results))
      values_[id] = result;
    if (!anyResult(node, isReached_) || !readsVariable(node))
      return;
    if (node.op == Op::If)
      reviewArm(node);
    else
      reviewNode(node);
  }

  void reviewArm(const Node &node) {
    const bool holds = values_[node.operands[0]].integerAt(0) != 0;
    const Graph &arm = *narrow_.node(node.id).regions[holds ? 0 : 1];
    const ValuesRef operands = ValuesRef(node.operands).drop_front();
    Values outputs, variables;
    for (std::size_t index = 0; index < node.resultCount; ++index)
      if (isReached_[node.result(index)])
        outputs.push_back(arm.outputs[index].value);
    for (const auto [operand, parameter] : llvm::zip(operands, arm.parameters()))
      if (depends_[operand])
        variables.push_back(parameter.value);
    Reviewer inner(arm, outputs, variables, review_);
    inner.reviewNodes(valuesOf(operands));
    widestTolerance_ = std::max(widestTolerance_, inner.widestTolerance_);
  }

  /// The excerpt of a CustomGradient also holds the nodes that compute its results.
  void reviewNode(const Node &node) {
    const std::set<ValueId> inputs(inputsOf(node).begin(), inputsOf(node).end());
    Values outputs = node.results();
    llvm::erase_if(outputs, [&](ValueId result) { return !isReached_[result]; });
    const Excerpt excerpt(graph_, outputs, [&](ValueId value) { return inputs.contains(value); });
    if (node.op == Op::CustomGradient)
      for (const NodeId id : excerpt.nodes)
        isUnderRule_[id] = true;
    Values moved(inputs.begin(), inputs.end());
    llvm::erase_if(moved, [&](ValueId input) { return !depends_[input]; });

    const double tolerance = toleranceOf(node);
    widestTolerance_ = std::max(widestTolerance_, tolerance);
    const std::size_t together = moved.size() > mostSeparateOperands ? moved.size() : 1;
    bool isKnown = true;
    for (std::size_t first = 0; first < moved.size(); first += together) {
      const ValuesRef group = ValuesRef(moved).slice(first, together);
      const Slopes slopes = compare(excerpt, group, tolerance);
      if (slopes.verdict == Slopes::Verdict::Disagree) {
        review_.faults.push_back({describeRule(node), describeInputs(group), slopes});
        return;
      }
      isKnown = isKnown && slopes.verdict == Slopes::Verdict::Agree;
    }
    if (isKnown)
      ++review_.agreeing;
    else
      review_.unknown.push_back(describe(node));
  }

  double toleranceOf(const Node &node) const {
    const auto isNarrow = [&](ValueId operand) { return isHalf(narrow_.type(operand).dtype); };
    return node.op == Op::CustomGradient && llvm::any_of(narrow_.node(node.id).operands, isNarrow)
               ? halfTolerance
               : usualTolerance;
  }

  static std::string describeRule(const Node &node) {
    if (node.op != Op::CustomGradient)
      return "the rule of " + describe(node);
    const std::string &place = node.location.node.str();
    return fmt::format("the rule {}{}", quote(node.attrs.get(attr::rule)),
                       place.empty() ? "" : " at node " + quote(place));
  }

  std::string describeInputs(ValuesRef group) const {
    if (group.size() > 1)
      return "its inputs";
    const std::string &name = graph_.name(group.front()).str();
    return name.empty() ? "its input of shape " + toString(graph_.type(group.front()).shape)
                        : "its input " + quote(name);
  }

  const Graph &narrow_;
  const Graph graph_;
  RuleReview &review_;
  Values outputs_, variables_;
  ValueTable<Tensor> values_;
  /// A value *depends* on a variable, is *reached* by a gradient, and is *needed* by the outputs.
  ValueTable<bool> isVariable_, depends_, isReached_, isNeeded_;
  /// The nodes for which a user's rule gives the gradient.
  NodeTable<bool> isUnderRule_;
  double widestTolerance_ = usualTolerance;
};

} // namespace

void reviewRules(const Graph &graph, const Tensors &arguments, ValuesRef outputs,
                 ValuesRef variables, RuleReview &review) {
  Reviewer reviewer(graph, outputs, variables, review);
  reviewer.reviewNodes(arguments);
  if (review.faults.empty())
    reviewer.reviewWhole();
}

} // namespace gradfuse
