#include "MindIR/Block.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::mindir {

Block::Block(Block *outer)
    : outer_(outer), folder_(builder_, outer ? &outer->folder_ : nullptr),
      clock_(outer ? outer->clock_ : 0) {}

Expr Block::tensorOf(const Value &value) {
  if (const auto *tensor = value.as<Expr>())
    return capture(*tensor);
  if (const auto *variable = value.as<Variable>())
    return capture(read(*variable, now()));
  if (std::optional<Literal> literal = value.literal())
    return folder_.stored(std::move(*literal));
  if (value.dependsOnUnique())
    fail("the shape of what Unique gives depends on data; use it only to look up an embedding");
  fail("expected a tensor or a number");
}

Expr Block::capture(Expr value) {
  if (&value.builder() == &builder_)
    return value;
  ensure(outer_ != nullptr, "a value does not outlive its arm");
  const Expr outside = outer_->capture(value);
  Expr &parameter = parameters_[outside.id().index];
  if (!parameter)
    parameter = pass(outside);
  return parameter;
}

Expr Block::pass(Expr outside) {
  captured_.push_back(outside);
  return builder_.parameter({}, outside.type());
}

Value Block::folded(const Value &value) {
  const auto *tensor = value.as<Expr>();
  if (!tensor || &tensor->builder() != &builder_)
    return value;
  const Literal *literal = graph_.constantOf(folder_.fold(*tensor));
  return literal ? Value::of(*literal) : value;
}

Expr Block::read(Variable variable, Monad when) const {
  if (const auto found = histories_.find(variable.parameter.id().index);
      found != histories_.end()) {
    const std::vector<Version> &versions = found->second.versions;
    const auto later = llvm::partition_point(
        versions, [&](const Version &version) { return version.time <= when.time; });
    if (later != versions.begin())
      return std::prev(later)->value;
  }
  return outer_ ? outer_->read(variable, when) : variable.parameter;
}

Expr Block::overwritable(Variable variable) {
  const Expr latest = tensorOf(Value::of(variable));
  return outer_ ? builder_.create(Op::TensorMove, {latest}) : latest;
}

void Block::record(Variable variable, Expr version) {
  History &history = histories_[variable.parameter.id().index];
  history.variable = variable;
  history.versions.push_back({tick(), version});
}

Expr Block::write(Variable variable, Expr value) {
  if (!outer_)
    value = builder_.create(Op::Assign, {overwritable(variable), value});
  record(variable, value);
  return value;
}

std::vector<Variable> Block::written() const {
  std::vector<Variable> variables;
  for (const auto &entry : histories_)
    variables.push_back(entry.second.variable);
  return variables;
}

} // namespace gradfuse::mindir
