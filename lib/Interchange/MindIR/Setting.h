#pragma once

#include "MindIR/Value.h"

namespace gradfuse::mindir {

/// An attribute of an op, or an input that is known at compile time. Releases spell the same
/// setting in many ways: a list may be a tuple, a tensor or one number, and a choice a word or its
/// index. An accessor without a default refuses a setting that is absent.
class Setting {
public:
  Setting(std::string_view name, Value value) : name_(name), value_(std::move(value)) {}

  /// False if it is absent or None.
  explicit operator bool() const { return !value_.isNone(); }
  const Value &value() const { return value_; }

  std::int64_t integer() const;
  std::int64_t integer(std::int64_t otherwise) const { return *this ? integer() : otherwise; }
  double real() const;
  double real(double otherwise) const { return *this ? real() : otherwise; }
  bool flag(bool otherwise = false) const { return integer(otherwise) != 0; }
  /// Flattened.
  Ints integers() const;
  Ints integersOrNone() const { return *this ? integers() : Ints(); }
  std::vector<double> reals() const;
  /// A list of sizes that the IR allows.
  Shape shape() const;
  std::int64_t axis(std::int64_t rank, std::int64_t otherwise) const {
    return normalizeAxis(integer(otherwise), rank);
  }
  /// A size for each of `count` spatial axes, from a list that may also cover the batch and the
  /// channels, or from one number for all. None may be below `least`, which is also the default.
  Ints perAxis(std::size_t count, std::int64_t least) const;
  /// One of `words`, which are in the order of MindSpore's enum.
  std::string_view choice(llvm::ArrayRef<std::string_view> words, std::string_view otherwise) const;
  DType dtype() const;
  DType dtype(DType otherwise) const { return *this ? dtype() : otherwise; }

private:
  std::vector<Literal> parts() const;
  Literal single() const;

  std::string_view name_;
  Value value_;
};

} // namespace gradfuse::mindir
