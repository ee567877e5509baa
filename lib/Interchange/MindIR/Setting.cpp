#include "MindIR/Setting.h"

#include "Common/Building.h"
#include "Common/StoredData.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::mindir {

std::vector<Literal> Setting::parts() const {
  if (!*this)
    fail("its {} is missing", name_);
  std::vector<Literal> literals;
  std::int64_t count = 0;
  for (const Value &leaf : leavesOf(value_)) {
    std::optional<Literal> literal = leaf.literal();
    if (!literal)
      fail("its {} must hold numbers", name_);
    count = importing::tableSize({count + literal->type().elements()});
    literals.push_back(std::move(*literal));
  }
  return literals;
}

Literal Setting::single() const {
  const std::vector<Literal> literals = parts();
  if (literals.size() != 1 || literals.front().type().elements() != 1)
    fail("its {} must be one number", name_);
  return literals.front();
}

std::int64_t Setting::integer() const { return single().integerAt(0); }

double Setting::real() const { return single().doubleAt(0); }

Ints Setting::integers() const {
  Ints numbers;
  for (const Literal &part : parts())
    numbers.append(part.integers());
  return numbers;
}

std::vector<double> Setting::reals() const {
  std::vector<double> numbers;
  for (const Literal &part : parts())
    for (std::int64_t index = 0; index < part.type().elements(); ++index)
      numbers.push_back(part.doubleAt(index));
  return numbers;
}

Shape Setting::shape() const {
  Shape sizes = integers();
  importing::requireValidShape(sizes);
  return sizes;
}

Ints Setting::perAxis(std::size_t count, std::int64_t least) const {
  Ints sizes = *this ? integers() : Ints{least};
  if (sizes.size() == 1)
    sizes.assign(count, std::int64_t{sizes.front()});
  if (sizes.size() == count + 2)
    sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (sizes.size() != count)
    fail("its {} is {}, but must have {} entries", name_, toString(sizes), count);
  for (const std::int64_t size : sizes)
    importing::requireSize(name_, size, least);
  return sizes;
}

std::string_view Setting::choice(llvm::ArrayRef<std::string_view> words,
                                 std::string_view otherwise) const {
  if (!*this)
    return otherwise;
  const auto *text = value_.as<std::string_view>();
  for (std::int64_t index = 0; index < std::ssize(words); ++index)
    if (text ? llvm::StringRef(*text).equals_insensitive(words[index]) : integer() == index)
      return words[index];
  const std::vector<std::string> known(words.begin(), words.end());
  fail("its {} is not supported; use {}", name_, llvm::join(known, " or "));
}

DType Setting::dtype() const {
  if (const auto *given = value_.as<DType>())
    return *given;
  if (const auto *text = value_.as<std::string_view>())
    if (const std::optional<DType> named = parseDType(*text))
      return *named;
  // MindSpore's TypeId, whose generic number types stand for their defaults.
  static constexpr std::array byTypeId{
      DType::Bool,    DType::Int64,   DType::Int8,    DType::Int16,   DType::Int32,  DType::Int64,
      DType::UInt64,  DType::UInt8,   DType::UInt16,  DType::UInt32,  DType::UInt64, DType::Float32,
      DType::Float16, DType::Float32, DType::Float64, DType::BFloat16};
  constexpr std::int64_t firstTypeId = 30;
  const std::int64_t id = integer();
  if (id < firstTypeId || id >= firstTypeId + std::ssize(byTypeId))
    fail("MindSpore's type {} is not supported; use bool, integers or floats", id);
  return byTypeId[id - firstTypeId];
}

} // namespace gradfuse::mindir
