// --trim: cuts the padding off the end of each batch.
#pragma once

#include "Data/Given.h"

namespace gradfuse {

class Trim {
public:
  /// Reads the mask, which must be an input of [rows, positions].
  Trim(const std::string &mask, const StepInterface &step, const GivenTensors &given);

  /// The length of the data's rows, and of an entry's.
  std::int64_t givenLength() const { return givenLength_; }
  std::int64_t lengthOf(const EntryInterface &entry) const;
  /// For each row, the position after the last one that the mask keeps.
  IntsRef neededLengths() const { return neededLengths_; }

  /// The shape that an entry of this length gets of a tensor. An axis is cut if it is as long as
  /// the mask's rows both in the data and in `wanted`.
  Shape cutShape(IntsRef given, IntsRef wanted, std::int64_t length) const;
  /// Warns of padding that cannot be cut, and of labels that would be.
  void review(const StepInterface &step, const GivenTensors &given,
              const Diagnostics &diagnostics) const;

private:
  std::string name_;
  std::size_t port_ = 0;
  Literal mask_;
  std::int64_t givenLength_ = 0;
  Ints neededLengths_;
};

/// The first elements along each axis.
Literal cutTo(const Literal &tensor, const Shape &shape);

} // namespace gradfuse
