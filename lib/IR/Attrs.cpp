#include "gradfuse/IR/Attrs.h"

#include "Spellings.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace gradfuse {

static constexpr std::array<std::string_view, 5> scatterModeNames{"none", "add", "mul", "max",
                                                                  "min"};

std::string_view scatterModeName(ScatterMode mode) {
  return scatterModeNames[static_cast<std::size_t>(mode)];
}

std::optional<ScatterMode> parseScatterMode(std::string_view name) {
  return findSpelling<ScatterMode>(scatterModeNames, name);
}

Attr Attr::dynamic(const AttrSpec &key, AttrValue value) {
  if (value.index() != static_cast<std::size_t>(key.kind))
    fail("the attribute '{}' has a value of the wrong type", key.name);
  Attr attr;
  attr.key = &key;
  attr.value = std::move(value);
  return attr;
}

Attrs::Shared::Shared() = default;
Attrs::Shared::~Shared() = default;

Attrs::Attrs(std::initializer_list<Attr> attrs) { replace(attrs, nullptr); }

const AttrValue &Attrs::at(const AttrSpec &key) const {
  static const AttrValue absentBool = false;
  if (const AttrValue *value = find(key))
    return *value;
  if (key.kind != AttrKind::Bool)
    fail("the attribute '{}' is missing", key.name);
  return absentBool;
}

static bool isFalse(const Attr &attr) {
  const bool *flag = std::get_if<bool>(&attr.value);
  return flag != nullptr && !*flag;
}

void Attrs::replace(llvm::ArrayRef<Attr> added, const AttrSpec *removed) {
  auto fresh = llvm::makeIntrusiveRefCnt<Shared>();
  auto &entries = fresh->entries;
  entries.reserve(end() - begin() + added.size());
  std::copy_if(begin(), end(), std::back_inserter(entries),
               [&](const Attr &entry) { return entry.key != removed; });
  for (const Attr &attr : added) {
    llvm::erase_if(entries, [&](const Attr &entry) { return entry.key == attr.key; });
    const auto isLater = [&](const Attr &entry) { return entry.key->name > attr.key->name; };
    if (!isFalse(attr))
      entries.insert(llvm::find_if(entries, isLater), attr);
  }
  shared_ = entries.empty() ? nullptr : std::move(fresh);
}

Attrs &Attrs::set(const Attr &attr) {
  if (isFalse(attr))
    return erase(*attr.key);
  replace(attr, nullptr);
  return *this;
}

Attrs &Attrs::erase(const AttrSpec &key) {
  if (has(key))
    replace({}, &key);
  return *this;
}

Attrs Attrs::with(const Attr &attr) const { return Attrs(*this).set(attr); }
Attrs Attrs::without(const AttrSpec &key) const { return Attrs(*this).erase(key); }

static std::uint64_t bitsOfFloat(const AttrValue &value) {
  return std::bit_cast<std::uint64_t>(std::get<double>(value));
}

bool Attrs::hasEntriesOf(const Attrs &other) const {
  return std::equal(begin(), end(), other.begin(), other.end(), [](const Attr &a, const Attr &b) {
    if (a.key != b.key)
      return false;
    return a.key->kind == AttrKind::Float ? bitsOfFloat(a.value) == bitsOfFloat(b.value)
                                          : a.value == b.value;
  });
}

static llvm::hash_code hashOfValue(const Attr &attr) {
  switch (attr.key->kind) {
  case AttrKind::Int:
    return llvm::hash_value(std::get<std::int64_t>(attr.value));
  case AttrKind::Float:
    return llvm::hash_value(bitsOfFloat(attr.value));
  case AttrKind::IntList:
    return llvm::hash_value(IntsRef(std::get<Ints>(attr.value)));
  case AttrKind::DType:
    return llvm::hash_value(std::get<DType>(attr.value));
  case AttrKind::Tensor: {
    const auto &literal = std::get<Literal>(attr.value);
    return llvm::hash_combine(IntsRef(literal.type().shape),
                              std::hash<std::string_view>()(literal.bytes().view()));
  }
  case AttrKind::String:
    return std::hash<std::string>()(std::get<std::string>(attr.value));
  default:
    return 0;
  }
}

std::uint64_t Attrs::hash() const {
  if (empty())
    return 0;
  std::uint64_t hash = shared_->hash.load(std::memory_order_relaxed);
  if (hash == 0) {
    for (const Attr &entry : *this)
      hash = llvm::hash_combine(hash, entry.key, hashOfValue(entry));
    shared_->hash.store(hash, std::memory_order_relaxed);
  }
  return hash;
}

Ints pythonEnds(const Attrs &slice, IntsRef shape) {
  Ints ends = slice.get(attr::end);
  for (std::size_t axis = 0; axis < ends.size(); ++axis)
    if (ends[axis] < 0)
      ends[axis] = -shape[axis] - 1;
  return ends;
}

} // namespace gradfuse
