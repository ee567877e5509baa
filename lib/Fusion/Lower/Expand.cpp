// Turns a graph into steps. Each node is lowered once for its op, attributes and types, so the
// repeated layers of a model cost a look-up each.
#include "Cost/BodySteps.h"
#include "Lower/Lower.h"
#include "Lower/StepGraph.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/NodeKinds.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

Refusal refusalByAttribute(const Attrs &attrs) {
  if (attrs.has(attr::skip))
    return Refusal::flag("has the attribute skip");
  if (attrs.has(attr::aggregate))
    return Refusal::flag("has the attribute aggregate");
  if (attrs.has(attr::inplaceAlgo) || attrs.has(attr::inplaceGroup) ||
      attrs.has(attr::inplaceOutputIndex))
    return Refusal::flag("has an inplace attribute");
  return attrs.has(attr::aiCpu) ? Refusal::flag("runs on the AI CPU") : Refusal{};
}

class Expander {
public:
  Expander(const Graph &graph, const Policy &policy)
      : graph_(graph), policy_(policy), originOf_(graph), fenced_(graph, false), lowerings_(graph),
        products_(graph) {}

  StepGraph run() {
    out_.units.resize(graph_.nodes().size());
    out_.tensorOf.resize(graph_.valueCount(), none);
    for (const ValueId value : graph_.parameterValues())
      out_.tensorOf[value.index] = out_.addTensor(graph_.type(value), none, value);
    for (const Alias &alias : graph_.aliases)
      originOf_[behindViews(graph_, alias.value)] = alias.origin;
    for (const Node &node : graph_.nodes())
      add(node);
    markEscapes();
    linkLiveSteps();
    return std::move(out_);
  }

private:
  struct Lowering {
    const Recipe *recipe = nullptr;
    Refusal refusal{};
    bool isSingleOp = false;
  };

  Read readOf(ValueId value) const { return {out_.tensorOf[value.index], value, fenced_[value]}; }

  void add(const Node &node) {
    if (node.op == Op::Constant) {
      out_.tensorOf[node.result().index] =
          out_.addConstant(node.attrs.get(attr::value), graph_.type(node.result()), node.result());
      return;
    }
    if (isView(node)) {
      out_.tensorOf[node.result().index] = out_.tensorOf[node.operands[0].index];
      fenced_[node.result()] =
          fenced_[node.operands[0]] || !policy_.lists(Op::Reshape) || node.attrs.has(attr::skip);
      return;
    }
    for (const Ref &ref : node.refs())
      originOf_[node.result(ref.result)] = node.operands[ref.operand];

    Unit &unit = out_.units[node.id.index];
    unit.refusal = refusalOf(node);
    if (!unit.refusal) {
      const Lowering lowering = loweringOf(node);
      unit.refusal = lowering.refusal;
      unit.isSingleOp = lowering.isSingleOp;
      if (lowering.recipe)
        return addPrimitives(node, *lowering.recipe);
    }
    addLibraryCall(node);
  }

  bool readsInline(const Node &node) const {
    return llvm::any_of(node.operands, [&](ValueId operand) {
      return out_.tensors[out_.tensorOf[operand.index]].isInline;
    });
  }

  Refusal refusalOf(const Node &node) const {
    if (policy_.level == 0)
      return Refusal::flag("is not fused at level 0");
    if (const Refusal refusal = refusalByAttribute(node.attrs))
      return refusal;
    if (node.op != Op::Fused && !policy_.lists(node.op))
      return isListedByDefault(node.op, policy_.rules, 2) ? Refusal::flag("is not in the op list")
                                                          : Refusal::pattern("is a library kernel");
    if (opInfo(node.op).kind == OpKind::Contraction && readsInline(node))
      return Refusal::pattern("multiplies by a constant, which must be in memory");
    for (const ValueId result : node.results())
      if (const ValueId origin = originOf_[result]; origin && !canOverwrite(origin, result))
        return Refusal::pattern("writes to a buffer that a kernel cannot take");
    return {};
  }

  bool canOverwrite(ValueId origin, ValueId value) const {
    const TensorId tensor = out_.tensorOf[origin.index];
    return tensor != none && out_.tensors[tensor].constant == nullptr &&
           graph_.type(origin).dtype == graph_.type(value).dtype;
  }

  /// The recipe of an earlier kernel holds that kernel's locations, so it serves no other.
  Lowering loweringOf(const Node &node) {
    return node.op == Op::Fused ? lower(node) : lowerings_.get(node, [&] { return lower(node); });
  }

  Lowering lower(const Node &node) {
    LoweredNode lowered = lowerNode(graph_, node, policy_.rules);
    if (lowered.refusal)
      return {nullptr, lowered.refusal};
    std::optional<Recipe> recipe = makeRecipe(std::make_shared<Graph>(std::move(lowered.body)));
    if (!recipe)
      return {nullptr, Refusal::pattern("holds an op that shares no loops with others")};
    const auto isBanned = [&](const Primitive &primitive) {
      return !primitive.is(Op::TensorMove) &&
             policy_.listing(primitive.node->op) == Listing::UserOff;
    };
    if (policy_.listing(node.op) != Listing::UserOn && llvm::any_of(recipe->primitives, isBanned))
      return {nullptr, Refusal::flag("holds an op that may not be clustered")};
    if (const Refusal refusal = reasonToKeep(node, *recipe, lowered.isSingleOp))
      return {nullptr, refusal};
    return {&out_.recipes.append(std::move(*recipe)), {}, lowered.isSingleOp};
  }

  /// A vendor's kernel beats the pieces of an op that the code generator cannot take whole, if
  /// those would pass over their rows again, or if the op is only one primitive.
  Refusal reasonToKeep(const Node &node, const Recipe &recipe, bool isSingleOp) const {
    const VendorLibrary *library = policy_.library;
    const auto reduces = [](const Primitive &primitive) { return primitive.walk == Walk::Reduce; };
    if (library == nullptr || policy_.listing(node.op) == Listing::UserOn ||
        llvm::none_of(recipe.primitives, reduces) ||
        (!library->callOf(graph_, node) && library->rewriteOf(graph_, node) == nullptr))
      return {};
    const LoopNest nest = BodySteps(recipe, node).nest(policy_.facts, &policy_.rules);
    if (!nest.objection || !(nest.stitched || isSingleOp))
      return {};
    return Refusal::pattern("costs less as a library kernel than in the pieces that AKG takes");
  }

  void addPrimitives(const Node &node, const Recipe &recipe) {
    llvm::SmallVector<Read> operands;
    for (const ValueId operand : node.operands)
      operands.push_back(readOf(operand));
    const llvm::SmallVector<TensorId> results = out_.addRecipe(recipe, operands, node);
    for (std::size_t index = 0; index < results.size(); ++index) {
      const ValueId value = node.result(index);
      TensorId tensor = results[index];
      if (const ValueId origin = originOf_[value])
        tensor = out_.addStore(recipe.stores[index], tensor, readOf(origin), node);
      out_.tensors[tensor].source = value;
      out_.tensorOf[value.index] = tensor;
    }
  }

  bool canJoinOthers(const Node &node) const {
    const auto fitsBody = [&](ValueId value) {
      const Type &type = graph_.type(value);
      return widenHalf(type.dtype) == DType::Float32 && type.elements() > 0 &&
             !type.layout.lowered &&
             (isPlain(type) || (type.layout.format == Format::NHWC && type.rank() == 4));
    };
    return policy_.joinProducts && opInfo(node.op).kind == OpKind::Contraction &&
           policy_.listing(node.op) != Listing::UserOff && !refusalByAttribute(node.attrs) &&
           !originOf_[node.result()] && fitsBody(node.result()) &&
           llvm::all_of(node.operands, fitsBody) && !readsInline(node);
  }

  const Primitive *productOf(const Node &node) {
    const Type &type = graph_.type(node.result());
    Primitive product{Walk::Product, &node, type.elements(), &type};
    for (const ValueId operand : node.operands)
      product.operandTypes.push_back(&graph_.type(operand));
    return &out_.products.append(std::move(product));
  }

  void addLibraryCall(const Node &node) {
    Step step{nullptr, &node};
    for (const ValueId operand : node.operands)
      step.reads.push_back(readOf(operand));
    if (canJoinOthers(node)) {
      step.product = products_.get(node, [&] { return productOf(node); });
      step.result = out_.tensors.size();
    }
    const StepId id = out_.addStep(std::move(step));
    for (const ValueId value : node.results()) {
      const TensorId tensor = out_.addTensor(graph_.type(value), id, value);
      out_.tensorOf[value.index] = tensor;
      const ValueId origin = originOf_[value];
      if (const TensorId target = origin ? out_.tensorOf[origin.index] : none; target != none) {
        out_.tensors[target].overwriter = id;
        out_.tensors[tensor].buffer = out_.tensors[target].buffer;
      }
    }
  }

  StepTensor &tensorOf(ValueId value) { return out_.tensors[out_.tensorOf[value.index]]; }

  /// A Store keeps its own alias alive, for as long as its target is a buffer.
  void markEscapes() {
    for (const Output &output : graph_.outputs)
      tensorOf(output.value).escapes = true;
    for (const Alias &alias : graph_.aliases)
      if (StepTensor &value = tensorOf(alias.value);
          value.producer == none || !out_.steps[value.producer].is(Walk::Store))
        value.escapes = tensorOf(alias.origin).escapes = true;
  }

  std::vector<bool> liveSteps() const {
    std::vector<bool> live(out_.steps.size());
    for (const StepTensor &tensor : out_.tensors)
      if (tensor.escapes && tensor.producer != none)
        live[tensor.producer] = true;
    for (StepId id = out_.steps.size(); id-- > 0;) {
      const Step &step = out_.steps[id];
      if (step.primitive ? step.is(Walk::Store) : hasEffect(*step.source))
        live[id] = true;
      if (live[id])
        for (const Read &read : step.reads)
          if (const StepId producer = out_.tensors[read.tensor].producer; producer != none)
            live[producer] = true;
    }
    return live;
  }

  /// A reader that stands after the overwriter is left to the scheduler, which may need a copy.
  void linkLiveSteps() {
    const std::vector<bool> live = liveSteps();
    for (StepId id = 0; id < out_.steps.size(); ++id) {
      if (!live[id])
        continue;
      out_.units[out_.steps[id].source->id.index].steps.push_back(id);
      for (const Read &read : out_.steps[id].reads) {
        StepTensor &tensor = out_.tensors[read.tensor];
        tensor.readers.push_back(id);
        if (tensor.overwriter != none && !live[tensor.overwriter])
          tensor.overwriter = none;
        if (tensor.overwriter != none && tensor.overwriter > id)
          out_.addOrder(id, tensor.overwriter);
      }
    }
  }

  const Graph &graph_;
  const Policy &policy_;
  /// For a value that is written in place, what it overwrites.
  ValueTable<ValueId> originOf_;
  ValueTable<bool> fenced_;
  KindCache<Lowering> lowerings_;
  KindCache<const Primitive *> products_;
  StepGraph out_;
};

} // namespace

StepGraph expandToSteps(const Graph &graph, const Policy &policy) {
  return Expander(graph, policy).run();
}

} // namespace gradfuse::fusion
