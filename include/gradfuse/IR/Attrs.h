// Typed attributes. A key is a constant whose C++ type fixes the type of its value:
//
//   Attrs attrs{{attr::axes, {0, 2}}, {attr::keepDims, true}};
//   const Ints &axes = attrs.get(attr::axes);
//
// Keys that one family of ops has to itself are declared in that family's header.
#pragma once

#include "gradfuse/IR/Literal.h"

#include <llvm/ADT/IntrusiveRefCntPtr.h>

#include <atomic>
#include <variant>

namespace gradfuse {

/// How a scatter combines an update with what is there.
enum class ScatterMode : std::uint8_t { Replace, Add, Mul, Max, Min };
std::string_view scatterModeName(ScatterMode mode);
std::optional<ScatterMode> parseScatterMode(std::string_view name);

using AttrValue =
    std::variant<bool, std::int64_t, double, Ints, DType, ScatterMode, std::string, Literal>;

/// In the order of AttrValue's alternatives.
enum class AttrKind : std::uint8_t {
  Bool,
  Int,
  Float,
  IntList,
  DType,
  ScatterMode,
  String,
  Tensor
};

/// A key of any type. Its address is its identity.
struct AttrSpec {
  std::string_view name;
  AttrKind kind;
};

template <class T> struct AttrKey : AttrSpec {
  constexpr explicit AttrKey(std::string_view spelling) : AttrSpec{spelling, kindFrom<0>()} {}
  AttrKey(const AttrKey &) = delete;

private:
  template <std::size_t Index> static constexpr AttrKind kindFrom() {
    if constexpr (std::is_same_v<T, std::variant_alternative_t<Index, AttrValue>>)
      return static_cast<AttrKind>(Index);
    else
      return kindFrom<Index + 1>();
  }
};

struct Attr {
  template <class T>
  Attr(const AttrKey<T> &typedKey, std::type_identity_t<T> typedValue)
      : key(&typedKey), value(std::in_place_type<T>, std::move(typedValue)) {}
  /// For readers, which learn the key at run time.
  static Attr dynamic(const AttrSpec &key, AttrValue value);

  const AttrSpec *key = nullptr;
  AttrValue value;

private:
  Attr() = default;
};

/// Sorted by name, and cheap to copy. A bool that is false is not stored, so that equal ops have
/// equal attributes.
class Attrs {
public:
  Attrs() = default;
  Attrs(std::initializer_list<Attr> attrs);

  const AttrValue *find(const AttrSpec &key) const {
    for (const Attr &entry : *this)
      if (entry.key == &key)
        return &entry.value;
    return nullptr;
  }
  bool has(const AttrSpec &key) const { return find(key) != nullptr; }
  /// A missing attribute is an input error, but a missing bool is false.
  template <class T> const T &get(const AttrKey<T> &key) const { return std::get<T>(at(key)); }
  template <class T> T getOr(const AttrKey<T> &key, std::type_identity_t<T> otherwise) const {
    return has(key) ? get(key) : otherwise;
  }

  Attrs &set(const Attr &attr);
  Attrs &erase(const AttrSpec &key);
  Attrs with(const Attr &attr) const;
  Attrs without(const AttrSpec &key) const;

  const Attr *begin() const { return shared_ ? shared_->entries.begin() : nullptr; }
  const Attr *end() const { return shared_ ? shared_->entries.end() : nullptr; }
  bool empty() const { return !shared_; }
  /// Floats compare by their bits.
  bool operator==(const Attrs &other) const {
    return shared_ == other.shared_ || hasEntriesOf(other);
  }
  /// For hash tables only: it differs between platforms.
  std::uint64_t hash() const;

private:
  struct Shared : llvm::ThreadSafeRefCountedBase<Shared> {
    Shared();
    ~Shared();
    llvm::SmallVector<Attr, 1> entries;
    /// Zero until it is asked for, since a constant may be large.
    mutable std::atomic<std::uint64_t> hash = 0;
  };

  const AttrValue &at(const AttrSpec &key) const;
  bool hasEntriesOf(const Attrs &other) const;
  void replace(llvm::ArrayRef<Attr> added, const AttrSpec *removed);

  /// Null if there are none. A change makes new entries.
  llvm::IntrusiveRefCntPtr<const Shared> shared_;
};

namespace attr {
// Axes are stored normalized: never negative, and sorted in a list.
inline constexpr AttrKey<std::int64_t> axis{"axis"};
inline constexpr AttrKey<Ints> axes{"axes"};
inline constexpr AttrKey<bool> keepDims{"keep_dims"};
inline constexpr AttrKey<Ints> shape{"shape"};
inline constexpr AttrKey<Ints> perm{"perm"};
inline constexpr AttrKey<Ints> multiples{"multiples"};
inline constexpr AttrKey<Ints> begin{"begin"};
inline constexpr AttrKey<Ints> end{"end"};
inline constexpr AttrKey<Ints> strides{"strides"};
inline constexpr AttrKey<Ints> sizes{"size_splits"};
/// The padding before each axis, then the padding after each.
inline constexpr AttrKey<Ints> pads{"pads"};
inline constexpr AttrKey<double> padValue{"pad_val"};
inline constexpr AttrKey<Literal> value{"value"};
inline constexpr AttrKey<DType> dstType{"dst_type"};
inline constexpr AttrKey<std::int64_t> depth{"depth"};
inline constexpr AttrKey<std::int64_t> numSegments{"num_segments"};
inline constexpr AttrKey<ScatterMode> reduction{"reduction"};
inline constexpr AttrKey<std::int64_t> k{"k"};
inline constexpr AttrKey<bool> smallest{"smallest"};
inline constexpr AttrKey<bool> exclusive{"exclusive"};
inline constexpr AttrKey<bool> reverse{"reverse"};
inline constexpr AttrKey<bool> transposeA{"transpose_a"};
inline constexpr AttrKey<bool> transposeB{"transpose_b"};
/// A hint in AKG kernels for CPUs, which changes no value.
inline constexpr AttrKey<bool> packB{"pack_b"};
inline constexpr AttrKey<Ints> kernelSize{"kernel_size"};
inline constexpr AttrKey<Ints> dilations{"dilations"};
inline constexpr AttrKey<std::int64_t> group{"group"};
inline constexpr AttrKey<bool> ceilMode{"ceil_mode"};
inline constexpr AttrKey<bool> countIncludePad{"count_include_pad"};
inline constexpr AttrKey<double> epsilon{"epsilon"};
inline constexpr AttrKey<double> momentum{"momentum"};
inline constexpr AttrKey<bool> isTraining{"is_training"};
inline constexpr AttrKey<bool> updateStatistics{"update_statistics"};
inline constexpr AttrKey<bool> approximate{"approximate"};
inline constexpr AttrKey<bool> isGrad{"is_grad"};
/// A promise that each row of labels holds one 1 among zeros. It changes no value.
inline constexpr AttrKey<bool> oneHot{"one_hot"};
inline constexpr AttrKey<double> scale{"scale"};
inline constexpr AttrKey<bool> causal{"causal"};
inline constexpr AttrKey<bool> keepsSums{"keeps_sums"};
inline constexpr AttrKey<double> keepProb{"keep_prob"};
inline constexpr AttrKey<std::int64_t> seed{"seed"};
inline constexpr AttrKey<std::int64_t> stream{"stream"};
inline constexpr AttrKey<bool> fakeOutput{"fake_output"};
inline constexpr AttrKey<bool> atomicAdd{"enable_atomic_add"};
inline constexpr AttrKey<bool> once{"once"};
/// Of an AllReduce whose last operand says whether it is due.
inline constexpr AttrKey<bool> conditional{"conditional"};
/// The name that the user gave to a gradient rule.
inline constexpr AttrKey<std::string> rule{"rule"};

// Any op may have these. None changes what it computes.
inline constexpr AttrKey<bool> skip{"skip"};
inline constexpr AttrKey<bool> aggregate{"aggregate"};
inline constexpr AttrKey<std::string> inplaceAlgo{"inplace_algo"};
inline constexpr AttrKey<std::int64_t> inplaceGroup{"inplace_group"};
inline constexpr AttrKey<std::int64_t> inplaceOutputIndex{"inplace_output_index"};
inline constexpr AttrKey<bool> aiCpu{"aicpu"};
/// The result is its first operand's buffer, as it is: a view, not a launch.
inline constexpr AttrKey<bool> nopOp{"nop_op"};
inline constexpr AttrKey<Ints> dynInputSizes{"dyn_input_sizes"};
/// In a fused kernel: the result is handed on through on-chip memory.
inline constexpr AttrKey<bool> stitch{"stitch"};

// Of a Fused node.
/// The pass that made the kernel, for its name: fusion, split, atomic_add or atomic_clean.
inline constexpr AttrKey<std::string> tag{"tag"};
/// Parallel fusion: for each result, the independent part that computes it; blocks for each part.
inline constexpr AttrKey<Ints> parallelParts{"parallel_parts"};
inline constexpr AttrKey<Ints> coreNum{"core_num"};
} // namespace attr

/// The ends of a slice of a tensor of that shape, as Python, MindSpore and AKG spell them: they
/// count a negative end from the back.
Ints pythonEnds(const Attrs &slice, IntsRef shape);

} // namespace gradfuse
