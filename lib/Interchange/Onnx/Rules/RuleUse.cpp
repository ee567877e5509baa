#include "Onnx/Rules/RuleUse.h"

#include "Onnx/Needed.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

namespace gradfuse::onnx {
namespace {

/// The tensor that a gradient flows through. Null for what is absent.
Expr carrierOf(const Binding &binding) {
  if (binding.sequence)
    fail("a rule cannot apply to a node with a sequence");
  return binding.levels ? binding.levels : binding.tensor;
}

/// Optional ones at the end may be left out, or have no name.
std::size_t countGiven(const Names &names) {
  std::size_t count = names.size();
  while (count > 0 && names[count - 1].empty())
    --count;
  return count;
}

/// The nodes of a rule take the location of the node that they differentiate, and equal uses of a
/// rule are equal graphs.
void dropLocations(Graph &graph) {
  transformBlocks(graph, dropLocations);
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes())
    rewriter.replace(node, idsOf(rewriter.builder().createTyped(
                               node, idsOf(rewriter[node.operands]), graph.types(node.results()))));
  graph = rewriter.finish();
}

class RuleUse {
public:
  RuleUse(Scope &scope, const ModelNode &node, GradientRule &rule)
      : scope_(scope), build_(scope.builder()), node_(node), rule_(rule) {
    // The rule sees the defaults of a function's attributes too.
    if (const Function *function = scope.context().model.functionFor(node))
      llvm::append_range(node_.attributes, function->defaults);
  }

  Bindings import(const ModelNode &node) {
    withinRule([&] { readInputs(); });
    Bindings results = scope_.importOp(node, detachedInputs());
    withinRule([&] { attachTo(results); });
    return results;
  }

private:
  void withinRule(llvm::function_ref<void()> work) const {
    withContext([&] { return "the rule " + quote(rule_.name); }, work);
  }

  bool takesGradient(std::size_t input) const {
    const Expr value = inputs_[input];
    return value && isFloat(value.dtype()) &&
           !scope_.folder().followsFrom(value, Source::Constants);
  }

  void readInputs() {
    if (llvm::any_of(node_.attributes, [](const Attribute &one) { return one.graph(); }))
      fail(
          "a rule cannot apply to a node with a subgraph, which reads more than the node's inputs; "
          "put the node in a function, and give that the rule");
    const NodeView view(scope_, node_);
    for (std::size_t index = 0; index < countGiven(node_.inputs); ++index) {
      inputs_.push_back(carrierOf(view.binding(index)));
      if (takesGradient(index) && llvm::is_contained(view.facts().detachedInputs, index))
        inputs_.back() = unary(Op::StopGradient, inputs_.back());
    }
  }

  /// The op reads what is computed through a StopGradient. So no pattern joins it with the nodes
  /// before it, and its results stay a function of the inputs that the rule gets.
  std::vector<Scope::NamedBinding> detachedInputs() const {
    std::vector<Scope::NamedBinding> detached;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (!takesGradient(index) || !build_.graph().producer(inputs_[index]))
        continue;
      Binding binding = scope_.lookUp(node_.inputs[index]);
      (binding.levels ? binding.levels : binding.tensor) = unary(Op::StopGradient, inputs_[index]);
      detached.emplace_back(node_.inputs[index], binding);
    }
    return detached;
  }

  /// Finds how many inputs and outputs the rule names, and which input each gradient is for.
  void matchSignature() {
    const ModelGraph &body = rule_.function.body;
    const std::size_t taken = body.inputs.size(), given = body.outputs.size();
    const std::size_t inputs = inputs_.size(), outputs = countGiven(node_.outputs);
    std::vector<std::size_t> floats;
    for (std::size_t index = 0; index < inputs; ++index)
      if (inputs_[index] && isFloat(inputs_[index].dtype()))
        floats.push_back(index);
    // A rule may name optional inputs and outputs that this node lacks.
    if (given >= inputs && taken >= given + 2 * outputs && (taken - given) % 2 == 0) {
      namedInputs_ = given;
      llvm::append_range(inputOfGradient_, llvm::seq<std::size_t>(0, inputs));
    } else if (taken == inputs + 2 * outputs && given == floats.size()) {
      namedInputs_ = inputs;
      inputOfGradient_ = floats;
    } else {
      fail("it takes {} and gives {}, but a node with {} and {} needs one that takes {} and gives "
           "{}; a rule maps the inputs, the outputs and a gradient for each output to a gradient "
           "for each input",
           plural(std::ssize(body.inputs), "tensor"), given, plural(std::ssize(inputs_), "input"),
           plural(static_cast<std::int64_t>(outputs), "output"), inputs + 2 * outputs, inputs);
    }
    namedOutputs_ = (taken - namedInputs_) / 2;
  }

  /// Only the gradients that can be needed are imported. Another may read an absent input.
  const Function &partFor(const std::vector<std::size_t> &gradients) {
    const auto [entry, isNew] = rule_.parts.try_emplace(gradients, rule_.function);
    if (ModelGraph &body = entry->second.body; isNew) {
      body.outputs.clear();
      for (const std::size_t gradient : gradients)
        body.outputs.push_back(rule_.function.body.outputs[gradient]);
      removeUnneededNodes(body, {});
    }
    return entry->second;
  }

  void attachTo(Bindings &results) {
    matchSignature();
    std::vector<std::size_t> gradients;
    for (std::size_t index = 0; index < inputOfGradient_.size(); ++index) {
      if (takesGradient(inputOfGradient_[index]) && !rule_.function.body.outputs[index].empty()) {
        gradients.push_back(index);
        inputOrder_.push_back(inputOfGradient_[index]);
      }
    }
    bool hasVariable = false;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      hasVariable = hasVariable || takesGradient(index);
      if (inputs_[index] && !llvm::is_contained(inputOrder_, index) &&
          !build_.graph().constantOf(inputs_[index]))
        inputOrder_.push_back(index);
    }
    Values operands;
    for (const std::size_t input : inputOrder_)
      operands.push_back(inputs_[input]);
    bool hasFloat = false;
    for (std::size_t index = 0; index < std::min(results.size(), namedOutputs_); ++index) {
      if (const Expr result = carrierOf(results[index])) {
        outputOrder_.push_back(index);
        operands.push_back(result);
        hasFloat = hasFloat || isFloat(result.dtype());
      }
    }
    if (!hasVariable || !hasFloat)
      return;

    const Region region = importRule(partFor(gradients), operands);
    const Exprs marked =
        build_.createAll({Op::CustomGradient, {{attr::rule, rule_.name}}, {region}}, operands);
    for (const auto [index, result] : llvm::zip(outputOrder_, marked))
      if (isFloat(result.dtype()))
        (results[index].levels ? results[index].levels : results[index].tensor) = result;
    rule_.isUsed = true;
  }

  /// The function's arguments, from the parameters of its region. A constant is copied in, where
  /// it can still decide a shape or an If.
  Bindings argumentsIn(Builder &region, llvm::ArrayRef<Expr> parameters) const {
    Bindings arguments(namedInputs_ + 2 * namedOutputs_);
    for (std::size_t index = 0; index < inputs_.size(); ++index)
      if (const Literal *value =
              inputs_[index] ? build_.graph().constantOf(inputs_[index]) : nullptr)
        arguments[index] = region.constant(*value);
    const Expr *next = parameters.begin();
    for (const std::size_t input : inputOrder_)
      arguments[input] = *next++;
    for (const std::size_t first : {namedInputs_, namedInputs_ + namedOutputs_})
      for (const std::size_t output : outputOrder_)
        arguments[first + output] = *next++;
    return arguments;
  }

  Region importRule(const Function &function, ValuesRef operands) {
    Types parameters = build_.types(operands);
    llvm::append_range(parameters, build_.types(operands.take_back(outputOrder_.size())));
    const auto fill = [&](Builder &region, llvm::ArrayRef<Expr> values) {
      Exprs gradients;
      for (const Binding &result : callRule(region, function, argumentsIn(region, values))) {
        if (!result.tensor)
          fail("a gradient must be a tensor, not a sequence or an absent value");
        gradients.push_back(result.tensor);
      }
      return gradients;
    };
    Graph rule = *build_.region(parameters, fill);
    dropLocations(rule);
    return std::make_shared<const Graph>(std::move(rule));
  }

  Bindings callRule(Builder &region, const Function &function, const Bindings &arguments) const {
    try {
      return scope_.callRule(region, node_, function, arguments);
    } catch (const UnsupportedOp &) {
      Model body;
      body.graph = function.body;
      body.functions = scope_.context().model.functions;
      scope_.context().ops.refuseUnsupportedOps(body);
    } catch (const Error &error) {
      throw Error(error.kind(), error.what() + describeAbsent(function, arguments));
    }
  }

  /// What the rule names and the node does not have, which may be why the rule has failed.
  std::string describeAbsent(const Function &function, const Bindings &arguments) const {
    std::vector<std::string> tensors, attributes;
    for (const auto [formal, argument] : llvm::zip(function.body.inputs, arguments))
      if (!argument.tensor)
        tensors.emplace_back(formal.name);
    forEachNode(function.body, [&](const ModelNode &node) {
      for (const Attribute &attribute : node.attributes)
        if (const std::string_view name = attribute.reference;
            !name.empty() && !scope_.findAttribute(node_.attributes, name) &&
            !scope_.findAttribute(function.defaults, name) && !llvm::is_contained(attributes, name))
          attributes.emplace_back(name);
    });
    std::string text;
    if (!tensors.empty())
      text += fmt::format("; the node has no tensor for the rule's {}", quoteList(tensors));
    if (!attributes.empty())
      text += fmt::format("; the node has no attribute {}, and the rule gives no default",
                          quoteList(attributes));
    return text;
  }

  Scope &scope_;
  Builder &build_;
  ModelNode node_;
  GradientRule &rule_;
  Exprs inputs_;
  std::size_t namedInputs_ = 0, namedOutputs_ = 0;
  std::vector<std::size_t> inputOfGradient_;
  /// The node's inputs and outputs that are operands of the CustomGradient, in its order.
  std::vector<std::size_t> inputOrder_, outputOrder_;
};

} // namespace

Bindings importWithRule(Scope &scope, const ModelNode &node, GradientRule &rule) {
  return RuleUse(scope, node, rule).import(node);
}

} // namespace gradfuse::onnx
