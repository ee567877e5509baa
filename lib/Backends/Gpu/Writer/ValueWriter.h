// The CUDA for the values and writes of a nest, at the place where a thread is.
//
// A value that changes within a vector is an array with an element for each `lane`. The counter of
// the vector loop is that of the first lane.
#pragma once

#include "gradfuse/Backends/Source/CodeText.h"
#include "gradfuse/Loops/Grids.h"

#include <map>

namespace gradfuse::cuda {

/// For each value of a nest, whether it is in the set.
using ValueSet = std::vector<bool>;

/// An `id` is a position among the nest's values, and an `index` one among its writes.
class ValueWriter {
public:
  ValueWriter(const loops::Grid &grid, std::size_t number, std::string_view indexType,
              codegen::CodeText &code);

  /// The values that change along one of these loops, and those that do not.
  ValueSet varyingAlong(llvm::ArrayRef<std::size_t> loops) const;
  static ValueSet allBut(ValueSet values);

  /// These declare the counters from the variables `row` and `column`.
  void enterRow();
  void enterColumn();
  /// Declares and computes the values. Their operands must be among them, or computed before.
  void compute(const ValueSet &values);

  /// Writes the write's value to memory and to its HeldValue, or adds it to its total.
  void write(std::size_t index);
  /// Declares the write's total.
  void startTotal(std::size_t index);
  /// Stores the write's value or total.
  void store(std::size_t index);

  /// The C for a value in the current lane.
  std::string valueText(std::size_t id) const;
  /// The variable that holds the write's total.
  std::string totalName(std::size_t index) const;
  /// The C that joins two terms of the write.
  std::string combined(std::size_t index, const std::string &a, const std::string &b) const;
  /// A lambda in CUDA that does the same to its two parameters.
  std::string combiner(std::size_t index) const;
  std::string position(const loops::Access &access, const loops::Indices &indices) const;
  std::string loadText(std::size_t id) const;
  DType dtypeOf(std::size_t index) const;

  const loops::GridNest &gridNest;
  const loops::Nest &nest;
  /// The lanes of a vector; one if the nest has no vector loop.
  const std::int64_t width;
  /// The C that stands for a load, where that is not in memory.
  std::map<std::size_t, std::string> substitutes;

private:
  std::string formulaOf(std::size_t id) const;
  /// The C for what the write's total holds of the current lane.
  std::string totalText(std::size_t index) const;
  std::string heldText(std::size_t held) const;
  bool isFromRegisters(std::size_t id) const { return grid_.isFromRegisters(number_, id); }
  /// Whether the lanes of the access are neighbours that begin at a multiple of the width.
  bool movesWholeVectors(const loops::Access &access, const loops::Indices &indices) const;
  void forEachLane(llvm::function_ref<void()> body);

  const loops::Grid &grid_;
  std::size_t number_;
  std::string_view indexType_;
  codegen::CodeText &code_;
  ValueSet hasLanes_;
  /// The C for the current lane, which outside a loop over the lanes is the first.
  std::string_view lane_ = "0";
};

} // namespace gradfuse::cuda
