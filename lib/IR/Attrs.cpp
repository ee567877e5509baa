#include "gradfuse/IR/Attrs.h"

#include "Spellings.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/Hashing.h>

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

Attrs::Attrs() = default;
Attrs::Attrs(const Attrs &other) = default;
Attrs::Attrs(Attrs &&other) noexcept = default;
Attrs &Attrs::operator=(const Attrs &other) = default;
Attrs &Attrs::operator=(Attrs &&other) noexcept = default;
Attrs::~Attrs() = default;

Attrs::Attrs(std::initializer_list<Attr> attrs) {
  entries_.reserve(attrs.size());
  for (const Attr &attr : attrs)
    set(attr);
}

const AttrValue *Attrs::find(const AttrSpec &key) const {
  for (const Attr &entry : entries_)
    if (entry.key == &key)
      return &entry.value;
  return nullptr;
}

const AttrValue &Attrs::at(const AttrSpec &key) const {
  static const AttrValue absentBool = false;
  if (const AttrValue *value = find(key))
    return *value;
  if (key.kind != AttrKind::Bool)
    fail("the attribute '{}' is missing", key.name);
  return absentBool;
}

Attrs &Attrs::set(Attr attr) {
  erase(*attr.key);
  if (const bool *flag = std::get_if<bool>(&attr.value); flag && !*flag)
    return *this;
  const auto later = std::find_if(entries_.begin(), entries_.end(), [&](const Attr &entry) {
    return entry.key->name > attr.key->name;
  });
  entries_.insert(later, std::move(attr));
  return *this;
}

Attrs &Attrs::erase(const AttrSpec &key) {
  std::erase_if(entries_, [&](const Attr &entry) { return entry.key == &key; });
  return *this;
}

Attrs Attrs::with(Attr attr) const { return std::move(Attrs(*this).set(std::move(attr))); }
Attrs Attrs::without(const AttrSpec &key) const { return std::move(Attrs(*this).erase(key)); }

static std::uint64_t bitsOfFloat(const AttrValue &value) {
  return std::bit_cast<std::uint64_t>(std::get<double>(value));
}

bool Attrs::operator==(const Attrs &other) const {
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
  default:
    return 0;
  }
}

std::size_t Attrs::hash() const {
  llvm::hash_code code = 0;
  for (const Attr &entry : entries_)
    code = llvm::hash_combine(code, entry.key, hashOfValue(entry));
  return code;
}

} // namespace gradfuse
