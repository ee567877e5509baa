// What a name in a MindIR graph stands for. MindIR is a small functional language, and all but its
// tensors exists only while importing.
#pragma once

#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Limits.h"

namespace gradfuse::mindir {

struct ModelGraph;
struct Compound;

/// A weight or input itself, as opposed to what it holds at some time.
struct Variable {
  /// The parameter of the top-level graph.
  Expr parameter;
};

/// Orders reads and writes of variables. A Load with it sees the writes up to `time`.
struct Monad {
  std::int64_t time = 0;
};

/// Names a tensor's memory for Buffers. Zero is none.
using BufferId = std::uint32_t;

enum class CompoundKind : std::uint8_t {
  Tuple,   ///< Or a list.
  Partial, ///< A function, then its first arguments.
  Choice,  ///< A condition that depends on data, then the function for true and the one for false.
  /// What Unique gives has no static shape, and serves only to look rows up. Both hold its input.
  Distinct,    ///< Then a row for each of its elements. It stands for those of the distinct ones.
  Occurrences, ///< Where each of its elements is among the distinct ones.
};

class Value {
public:
  /// Python's None.
  Value() = default;
  /// A tensor known at compile time is a Literal, and any other an Expr. A null Expr is None.
  Value(Expr tensor) {
    if (tensor)
      content_ = tensor;
  }
  template <class T> static Value of(T content) {
    Value value;
    value.content_.emplace<T>(std::move(content));
    return value;
  }
  /// Refuses one that nests too deep, or that holds too much in all.
  static Value compound(CompoundKind kind, std::vector<Value> items);
  static Value tuple(std::vector<Value> items);
  static Value tuple(std::initializer_list<Value> items) { return tuple(std::vector(items)); }
  static Value tuple(llvm::ArrayRef<Expr> tensors);
  static Value tupleOfIntegers(IntsRef numbers);
  /// One element, as a Python number.
  static Value numberAt(const Literal &literal, std::int64_t index);

  /// Null if it holds something else.
  template <class T> const T *as() const { return std::get_if<T>(&content_); }
  const Compound *as(CompoundKind kind) const;
  bool isNone() const { return as<std::monostate>() != nullptr; }
  bool isNumber() const { return as<bool>() || as<std::int64_t>() || as<double>(); }
  bool isTensor() const { return as<Literal>() || as<Expr>() || as<Variable>(); }
  bool dependsOnUnique() const {
    return as(CompoundKind::Distinct) || as(CompoundKind::Occurrences);
  }
  /// Refuses what is no tuple.
  llvm::ArrayRef<Value> items() const;
  /// A number as a bool, int64 or float64 scalar; nothing for what is not known or no number.
  std::optional<Literal> literal() const;

  BufferId buffer() const { return buffer_; }
  Value inBuffer(BufferId buffer) const {
    Value value = *this;
    value.buffer_ = buffer;
    return value;
  }

private:
  const Compound *compoundOrNull() const;

  std::variant<std::monostate, bool, std::int64_t, double, std::string_view, DType, Literal, Expr,
               Variable, Monad, const ModelGraph *, std::shared_ptr<const Compound>>
      content_;
  BufferId buffer_ = 0;
};

struct Compound {
  CompoundKind kind;
  std::vector<Value> items;
  int depth = 1;
  /// Its items, their items and so on, with each use of a shared one counted.
  std::int64_t size = 0;
};

/// What is left of a value once all its tuples are opened, in order.
std::vector<Value> leavesOf(const Value &value);
/// The same tuples around other leaves.
Value mapLeaves(const Value &value, llvm::function_ref<Value(const Value &)> replace);

} // namespace gradfuse::mindir
