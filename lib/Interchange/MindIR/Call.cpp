#include "MindIR/Call.h"

#include "MindIR/Importers.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::mindir {
namespace {

DType promote(DType a, DType b) {
  if (categoryOf(a) != categoryOf(b))
    return categoryOf(a) > categoryOf(b) ? a : b;
  if (holdsAllValuesOf(a, b))
    return a;
  if (holdsAllValuesOf(b, a))
    return b;
  return isFloat(a) ? DType::Float32 : DType::Int64;
}

/// A Python number takes the tensor's dtype, unless it is of a higher category.
DType promoteNumber(DType number, DType tensor) {
  if (categoryOf(number) <= categoryOf(tensor))
    return tensor;
  return isFloat(number) ? DType::Float32 : number;
}

} // namespace

Value Call::apply(std::string_view op, Block &block, llvm::ArrayRef<Value> arguments) const {
  ModelNode node;
  node.op = op;
  node.attributes = node_.attributes;
  return ops_.at(op).import(Call(block, decoder_, ops_, node, arguments));
}

Op Call::mainOp() const { return ops_.at(op()).mainOp; }

const Value &Call::argument(std::size_t index) const {
  if (index >= arguments_.size())
    fail("it has {}, but needs at least {}", plural(std::ssize(arguments_), "input"), index + 1);
  return arguments_[index];
}

bool Call::has(std::size_t index) const {
  return index < arguments_.size() && !arguments_[index].isNone() && !arguments_[index].as<Monad>();
}

Expr Call::optionalTensor(std::size_t index, DType dtype) const {
  return has(index) ? tensor(index, dtype) : Expr();
}

Expr Call::floats(std::size_t index) const {
  const Expr x = tensor(index);
  return isFloat(x.dtype()) ? x : cast(x, DType::Float32);
}

Expr Call::tensorOfRank(std::size_t index, std::int64_t least, std::int64_t most) const {
  const Expr x = tensor(index);
  if (x.rank() < least || x.rank() > most)
    fail("input {} must have a rank from {} to {}, but is {}", index, least, most,
         toString(x.type()));
  return x;
}

Exprs Call::tensorList() const {
  Exprs tensors;
  for (const Value &item : argument(0).as(CompoundKind::Tuple) ? argument(0).items() : arguments_)
    tensors.push_back(block_.tensorOf(item));
  if (tensors.empty())
    fail("it has no tensors to work on");
  DType common = tensors.front().dtype();
  for (const Expr each : tensors)
    common = promote(common, each.dtype());
  for (Expr &each : tensors)
    each = cast(each, common);
  return tensors;
}

std::pair<Expr, Expr> Call::promoted(std::size_t first, std::size_t second) const {
  const Expr a = tensor(first), b = tensor(second);
  DType common = promote(a.dtype(), b.dtype());
  if (const bool isNumber = argument(first).isNumber(); isNumber != argument(second).isNumber())
    common = isNumber ? promoteNumber(a.dtype(), b.dtype()) : promoteNumber(b.dtype(), a.dtype());
  return {cast(a, common), cast(b, common)};
}

Variable Call::variable(std::size_t index) const {
  if (const auto *found = argument(index).as<Variable>())
    return *found;
  fail("it overwrites input {}, which is no Parameter; compute a new tensor instead", index);
}

DType Call::resultDType(DType otherwise) const {
  const std::optional<TensorHeader> declared = declaredTensor(node_);
  return declared ? dtypeOf(declared->elementType) : otherwise;
}

std::optional<Shape> Call::resultShape() const {
  const std::optional<TensorHeader> declared = declaredTensor(node_);
  if (!declared || llvm::any_of(declared->dims, [](std::int64_t dim) { return dim < 0; }))
    return std::nullopt;
  return declared->dims;
}

Setting Call::attribute(std::string_view name) const {
  for (const Attribute &each : node_.attributes)
    if (each.name == name)
      return {name, decoder_.value(each.message)};
  return {name, {}};
}

Setting Call::attribute(std::string_view name, std::string_view otherName) const {
  const Setting first = attribute(name);
  return first ? first : attribute(otherName);
}

Setting Call::setting(std::size_t index, std::string_view name) const {
  if (!has(index))
    return attribute(name);
  return {name, mapLeaves(arguments_[index], [&](const Value &leaf) { return known(leaf, name); })};
}

Value Call::known(const Value &value, std::string_view name) const {
  if (!value.as<Expr>() && !value.as<Variable>())
    return value;
  const Expr x = block_.tensorOf(value);
  if (std::optional<Literal> literal = block_.folder().evaluate(x, Source::GivenInputs))
    return Value::of(std::move(*literal));
  if (block_.folder().followsFrom(x, Source::GivenInputs))
    fail("computing its {} passes the limit on constant folding; make it a constant", name);
  const std::string culprit = block_.folder().culprit(x);
  fail("its {} must be known at compile time, but depends on {}; make it a constant", name,
       culprit.empty() ? "data" : quote(culprit));
}

} // namespace gradfuse::mindir
