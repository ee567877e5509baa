#include "Torch/Call.h"

#include "Torch/Interpreter.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

namespace gradfuse::torch {
namespace {

DType widerOf(DType a, DType b) {
  if (categoryOf(a) != categoryOf(b))
    return categoryOf(a) > categoryOf(b) ? a : b;
  for (const DType wide : {a, b, DType::Int16, DType::Int32, DType::Int64, DType::Float32})
    if (categoryOf(wide) == categoryOf(a) && holdsAllValuesOf(wide, a) && holdsAllValuesOf(wide, b))
      return wide;
  return DType::Float64;
}

} // namespace

Call::Call(Interpreter &interpreter, const FxNode &node, std::string_view op, Op mainOp,
           Value::List values)
    : interpreter_(interpreter), node_(node), op_(op), mainOp_(mainOp), values_(std::move(values)),
      wasRead_(values_.size(), false) {}

std::int64_t Call::spatialRank() const { return op_[op_.find_first_of("123")] - '0'; }

Builder &Call::builder() const { return interpreter_.builder(); }

Type Call::result(std::size_t index) const {
  if (index >= resultCount())
    fail("it lacks a result; export the model again");
  return interpreter_.declaredType(node_.results[index]);
}

DType Call::workingType() const {
  const DType dtype = result().dtype;
  return dtype == DType::Bool ? DType::Int32 : widenHalf(dtype);
}

const Value &Call::value(Key key) const {
  static const Value none;
  for (std::size_t index = 0; index < values_.size(); ++index) {
    if (key.name.empty() ? index == key.position : node_.arguments[index].name == key.name) {
      wasRead_[index] = true;
      return values_[index];
    }
  }
  return none;
}

const Value::List &Call::values() const {
  wasRead_.assign(values_.size(), true);
  return values_;
}

std::string Call::describe(Key key) const {
  return key.name.empty() ? fmt::format("argument {}", key.position)
                          : "argument " + quote(key.name);
}

const TensorRef &Call::reference(Key key) const {
  if (!isTensor(key))
    fail("{} must be a tensor", describe(key));
  return *value(key).as<TensorRef>();
}

llvm::ArrayRef<Value> Call::entriesOf(Key key) const {
  const Value &given = value(key);
  if (const auto *list = given.as<Value::List>())
    return *list;
  return given.isNone() ? llvm::ArrayRef<Value>() : llvm::ArrayRef<Value>(given);
}

Exprs Call::tensors(Key key) const {
  Exprs tensors;
  for (const Value &entry : entriesOf(key)) {
    // Only a list of indices has gaps.
    if (!entry.as<TensorRef>() && !(entry.isNone() && key.name == "indices"))
      fail("{} must be a list of tensors", describe(key));
    tensors.push_back(entry.isNone() ? Expr() : (*entry.as<TensorRef>())->read());
  }
  return tensors;
}

Expr Call::operand(Key key, DType dtype) const {
  if (!has(key) && !key.name.empty())
    return {};
  if (isTensor(key))
    return cast(tensor(key), dtype);
  if (const auto *whole = value(key).as<std::int64_t>())
    return builder().constant(Literal::ofIntegers(dtype, {}, *whole));
  return builder().scalar(dtype, real(key));
}

Expr Call::input(Key key) const {
  if (!has(key))
    fail("{} is missing", describe(key));
  return inWorkingType(key);
}

/// Within a category, a tensor with axes outranks one without, and that outranks a number.
DType Call::commonType(Key a, Key b) const {
  const auto rankedType = [&](Key key) {
    if (isTensor(key) && reference(key)->meta())
      return std::pair(tensor(key).dtype(), tensor(key).rank() > 0 ? 2 : 1);
    const bool isReal =
        isTensor(key) ? isFloat(tensor(key).dtype()) : value(key).as<double>() != nullptr;
    return std::pair(isReal                  ? DType::Float32
                     : value(key).as<bool>() ? DType::Bool
                                             : DType::Int64,
                     0);
  };
  const auto [first, firstRank] = rankedType(a);
  const auto [second, secondRank] = rankedType(b);
  if (firstRank == secondRank || categoryOf(first) != categoryOf(second))
    return widerOf(first, second);
  return firstRank > secondRank ? first : second;
}

Value Call::numberOf(Key key, const Value &given) const {
  if (given.as<bool>() || given.as<std::int64_t>() || given.as<double>())
    return given;
  if (!given.as<TensorRef>())
    fail("{} must be a number", describe(key));
  std::optional<Value> known = interpreter_.knownNumber((*given.as<TensorRef>())->read());
  if (!known)
    fail("{} depends on data, but must be known at compile time; make it a Python number",
         describe(key));
  return std::move(*known);
}

double Call::realOf(Key key, const Value &given) const {
  const Value number = numberOf(key, given);
  return number.as<double>() ? *number.as<double>() : static_cast<double>(integerOf(key, number));
}

std::int64_t Call::integerOf(Key key, const Value &given) const {
  const Value number = numberOf(key, given);
  if (const auto *truth = number.as<bool>())
    return *truth ? 1 : 0;
  return number.as<double>() ? toInteger(*number.as<double>()) : *number.as<std::int64_t>();
}

double Call::real(Key key) const { return realOf(key, value(key)); }

std::string_view Call::text(Key key, std::string_view otherwise) const {
  if (has(key) && !value(key).as<std::string>())
    fail("{} must be a string", describe(key));
  return has(key) ? std::string_view(*value(key).as<std::string>()) : otherwise;
}

Ints Call::integers(Key key) const {
  Ints list;
  for (const Value &entry : entriesOf(key))
    list.push_back(integerOf(key, entry));
  return list;
}

std::vector<double> Call::reals(Key key) const {
  std::vector<double> list;
  for (const Value &entry : entriesOf(key))
    list.push_back(realOf(key, entry));
  return list;
}

Ints Call::perAxis(Key key, std::size_t count, std::int64_t otherwise) const {
  Ints sizes = integers(key);
  if (sizes.size() <= 1)
    sizes.assign(count, sizes.empty() ? otherwise : std::int64_t{sizes[0]});
  if (sizes.size() != count)
    fail("{} is {}, but must have {} entries", describe(key), toString(sizes), count);
  for (const std::int64_t size : sizes)
    requireSize(describe(key), size, otherwise == 0 ? 0 : 1);
  return sizes;
}

std::int64_t Call::axis(Key key, std::int64_t rank, std::int64_t otherwise) const {
  return normalizeAxis(integer(key, otherwise), std::max<std::int64_t>(rank, 1));
}

void Call::ignore(std::initializer_list<Key> keys) const {
  for (const Key key : keys)
    value(key);
}

void Call::requireAllRead() const {
  // The result's declared type covers the first, and the others change no value.
  ignore({"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "generator",
          "cudnn_enabled", "cudnn_enable"});
  for (std::size_t index = 0; index < values_.size(); ++index)
    if (!wasRead_[index] && !values_[index].isNone())
      fail("its argument {} is not supported", quote(node_.arguments[index].name));
}

} // namespace gradfuse::torch
