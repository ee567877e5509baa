// One node, as the importer of its op sees it. Arguments have the names of the op's schema.
#pragma once

#include "Torch/Tensor.h"

namespace gradfuse::torch {

class Interpreter;

/// An argument's name, or the position of one that has no default.
struct Key {
  Key(int index) : position(index) {}
  Key(const char *spelling) : name(spelling) {}
  std::size_t position = SIZE_MAX;
  std::string_view name;
};

class Call {
public:
  /// `op` is the name of the op's row, which has no underscore for "in place".
  Call(Interpreter &interpreter, const FxNode &node, std::string_view op, Op mainOp,
       Value::List values);

  std::string_view op() const { return op_; }
  std::string_view overload() const { return node_.overload; }
  std::string_view formerOp() const { return node_.formerOp; }
  /// The IR op that the row names.
  Op mainOp() const { return mainOp_; }
  /// The number in a name such as "conv2d".
  std::int64_t spatialRank() const;
  Interpreter &interpreter() const { return interpreter_; }
  Builder &builder() const;

  /// The results as the file declares them. They spare each op its rules for shapes and promotion.
  std::size_t resultCount() const { return node_.results.size(); }
  Type result(std::size_t index = 0) const;
  /// The type that PyTorch does the arithmetic for the first result in.
  DType workingType() const;

  /// None if the argument is missing.
  const Value &value(Key key) const;
  const Value::List &values() const;
  bool has(Key key) const { return !value(key).isNone(); }
  bool isTensor(Key key) const { return value(key).as<TensorRef>() != nullptr; }

  const TensorRef &reference(Key key) const;
  Expr tensor(Key key) const { return reference(key)->read(); }
  Expr self() const { return tensor(0); }
  /// An entry that is None is null.
  Exprs tensors(Key key) const;
  /// A tensor or a number, in that type. These three give null for None.
  Expr operand(Key key, DType dtype) const;
  Expr inResultType(Key key) const { return operand(key, result().dtype); }
  Expr inWorkingType(Key key) const { return operand(key, workingType()); }
  /// Refuses None.
  Expr input(Key key = 0) const;
  /// What PyTorch promotes two tensors or numbers to.
  DType commonType(Key a, Key b) const;

  double real(Key key) const;
  double real(Key key, double otherwise) const { return has(key) ? real(key) : otherwise; }
  std::int64_t integer(Key key) const { return integerOf(key, value(key)); }
  std::int64_t integer(Key key, std::int64_t otherwise) const {
    return has(key) ? integer(key) : otherwise;
  }
  bool flag(Key key, bool otherwise = false) const { return real(key, otherwise ? 1 : 0) != 0; }
  std::string_view text(Key key, std::string_view otherwise = {}) const;
  /// A single number is a list of one, and None is an empty one.
  Ints integers(Key key) const;
  std::vector<double> reals(Key key) const;
  /// A size for each of `count` axes, from a list of that many, of one, or of none.
  Ints perAxis(Key key, std::size_t count, std::int64_t otherwise) const;
  /// Normalized. PyTorch gives a tensor of rank 0 the axis 0.
  std::int64_t axis(Key key, std::int64_t rank, std::int64_t otherwise = 0) const;

  /// An argument that the importer does not read is refused, unless it says here that it needs
  /// none.
  void ignore(std::initializer_list<Key> keys) const;
  void ignoreRest() const { values(); }
  void requireAllRead() const;

private:
  std::string describe(Key key) const;
  /// A number, or the value of a tensor that is known at compile time.
  Value numberOf(Key key, const Value &given) const;
  std::int64_t integerOf(Key key, const Value &given) const;
  double realOf(Key key, const Value &given) const;
  llvm::ArrayRef<Value> entriesOf(Key key) const;

  Interpreter &interpreter_;
  const FxNode &node_;
  std::string_view op_;
  Op mainOp_;
  Value::List values_;
  mutable llvm::SmallVector<bool, 16> wasRead_;
};

} // namespace gradfuse::torch
