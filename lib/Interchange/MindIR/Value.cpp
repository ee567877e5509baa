#include "MindIR/Value.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"

namespace gradfuse::mindir {

Value Value::compound(CompoundKind kind, std::vector<Value> items) {
  Compound whole{kind, std::move(items)};
  for (const Value &item : whole.items) {
    ++whole.size;
    if (const Compound *part = item.compoundOrNull()) {
      whole.depth = std::max(whole.depth, part->depth + 1);
      whole.size += part->size;
    }
  }
  if (whole.depth > limits::nesting || whole.size > limits::listEntries)
    fail("a tuple may nest {} deep and hold {} values; flatten or shorten it", limits::nesting,
         limits::listEntries);
  return of(std::make_shared<const Compound>(std::move(whole)));
}

Value Value::tuple(std::vector<Value> items) {
  return compound(CompoundKind::Tuple, std::move(items));
}

Value Value::tuple(llvm::ArrayRef<Expr> tensors) {
  return tuple(std::vector<Value>(tensors.begin(), tensors.end()));
}

Value Value::tupleOfIntegers(IntsRef numbers) {
  std::vector<Value> items;
  for (const std::int64_t number : numbers)
    items.push_back(of(number));
  return tuple(std::move(items));
}

Value Value::numberAt(const Literal &literal, std::int64_t index) {
  if (isFloat(literal.type().dtype))
    return of(literal.doubleAt(index));
  const std::int64_t number = literal.integerAt(index);
  return literal.type().dtype == DType::Bool ? of(number != 0) : of(number);
}

const Compound *Value::compoundOrNull() const {
  const auto *held = as<std::shared_ptr<const Compound>>();
  return held ? held->get() : nullptr;
}

const Compound *Value::as(CompoundKind kind) const {
  const Compound *held = compoundOrNull();
  return held && held->kind == kind ? held : nullptr;
}

llvm::ArrayRef<Value> Value::items() const {
  if (const Compound *held = as(CompoundKind::Tuple))
    return held->items;
  fail("expected a tuple or list");
}

std::optional<Literal> Value::literal() const {
  if (const auto *truth = as<bool>())
    return Literal::splat(DType::Bool, {}, *truth);
  if (const auto *integer = as<std::int64_t>())
    return Literal::ofIntegers(DType::Int64, {}, *integer);
  if (const auto *real = as<double>())
    return Literal::splat(DType::Float64, {}, *real);
  return as<Literal>() ? std::optional(*as<Literal>()) : std::nullopt;
}

static void appendLeaves(const Value &value, std::vector<Value> &leaves) {
  if (!value.as(CompoundKind::Tuple))
    return leaves.push_back(value);
  for (const Value &item : value.items())
    appendLeaves(item, leaves);
}

std::vector<Value> leavesOf(const Value &value) {
  std::vector<Value> leaves;
  appendLeaves(value, leaves);
  return leaves;
}

Value mapLeaves(const Value &value, llvm::function_ref<Value(const Value &)> replace) {
  if (!value.as(CompoundKind::Tuple))
    return replace(value);
  std::vector<Value> items;
  for (const Value &item : value.items())
    items.push_back(mapLeaves(item, replace));
  return Value::tuple(std::move(items));
}

} // namespace gradfuse::mindir
