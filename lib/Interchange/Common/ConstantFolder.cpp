#include "Common/ConstantFolder.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse::importing {
namespace {

/// Enough for shape arithmetic. Whether a larger constant is worth storing is for `simplify` to
/// say.
constexpr std::int64_t maxEagerElements = 1024;

} // namespace

Expr ConstantFolder::stored(Literal value) {
  meet(value);
  return builder_.constant(std::move(value));
}

void ConstantFolder::assume(ValueId parameter, Literal value, Source source) {
  catchUp();
  sources_[parameter.index] = source;
  known_.try_emplace(parameter.index, std::move(value));
}

void ConstantFolder::assumeIfGiven(Expr input, const LiteralMap &given) {
  // A tensor with more rows is a data set, whose value changes from step to step.
  if (const auto found = given.find(builder_.graph().name(input).str());
      found != given.end() && found->second.type() == input.type())
    assume(input, found->second, Source::GivenInputs);
}

Expr ConstantFolder::fold(Expr value) {
  catchUp();
  const auto folded = known_.find(value.id().index);
  if (folded == known_.end() || sources_[value.id().index] != Source::Constants)
    return value;
  return builder_.constant(folded->second);
}

std::optional<Literal> ConstantFolder::evaluate(ValueId value, Source allowed) {
  if (!followsFrom(value, allowed))
    return std::nullopt;
  const Graph &graph = builder_.graph();
  const auto noteRead = [&](ValueId read) {
    if (graph.parameterOf(read) && sources_[read.index] == Source::SmallWeights)
      weightsRead_.push_back(graph.name(read).str());
  };
  noteRead(value);
  for (Values pending{value}; !pending.empty();) {
    if (find(pending.back())) {
      pending.pop_back();
      continue;
    }
    const Node &node = *graph.producer(pending.back());
    const std::size_t waiting = pending.size();
    for (const ValueId operand : node.operands) {
      noteRead(operand);
      if (!find(operand))
        pending.push_back(operand);
    }
    if (pending.size() == waiting && !compute(node, account_->needed, limits::foldedElements))
      return std::nullopt;
  }
  return *find(value);
}

bool ConstantFolder::followsFrom(ValueId value, Source allowed) {
  catchUp();
  return sources_[value.index] <= allowed;
}

std::string ConstantFolder::culprit(ValueId value) {
  catchUp();
  const Graph &graph = builder_.graph();
  while (const Node *node = graph.producer(value)) {
    const auto *next = llvm::find_if(
        node->operands, [&](ValueId operand) { return sources_[operand.index] == Source::Data; });
    if (next == node->operands.end())
      return {};
    value = *next;
  }
  return graph.name(value).str();
}

bool ConstantFolder::meet(const Literal &constant) {
  return !constant.isSplat() && constant.type().elements() > maxEagerElements &&
         account_->constants.try_emplace(constant.bytes().data(), constant).second;
}

void ConstantFolder::payFor(const Literal &table) {
  if (!meet(table))
    return;
  account_->needed.keep(table);
  if (account_->needed.isOverdrawn())
    fail("the tables that the model needs at compile time pass the limit of {}; store them in the "
         "model",
         formatBytes(limits::foldingCost));
}

void ConstantFolder::catchUp() {
  const Graph &graph = builder_.graph();
  sources_.resize(graph.valueCount(), Source::Data);
  while (nextNode_ < graph.nodes().size()) {
    const Node &node = graph.nodes()[nextNode_++];
    if ((!node.regions.empty() && node.op != Op::CustomGradient) || isRandom(node.op))
      continue;
    Source source = Source::Constants;
    for (const ValueId operand : node.operands)
      source = std::max(source, sources_[operand.index]);
    std::fill_n(sources_.begin() + node.firstResult.index, node.resultCount, source);
    if (const Literal *constant = node.op == Op::Constant ? &node.attrs.get(attr::value) : nullptr)
      payFor(*constant);
    else if (source == Source::Constants)
      compute(node, account_->optional, maxEagerElements);
  }
}

const Literal *ConstantFolder::find(ValueId value) const {
  const auto found = known_.find(value.index);
  return found == known_.end() ? builder_.graph().constantOf(value) : &found->second;
}

bool ConstantFolder::compute(const Node &node, FoldBudget &budget, std::int64_t maxResultElements) {
  llvm::SmallVector<Literal, 4> operands;
  for (const ValueId operand : node.operands) {
    const Literal *literal = find(operand);
    if (!literal)
      return false;
    operands.push_back(*literal);
  }
  const auto results = node.op == Op::CustomGradient
                           ? llvm::ArrayRef<Literal>(operands).take_back(node.resultCount).vec()
                           : budget.fold(node, operands, maxResultElements);
  for (std::size_t index = 0; results && index < results->size(); ++index)
    known_.try_emplace(node.result(index).index, (*results)[index]);
  return results.has_value();
}

} // namespace gradfuse::importing
