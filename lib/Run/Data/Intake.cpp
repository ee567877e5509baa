#include "Data/Intake.h"

#include "Data/Fit.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

/// A model that ends in squeeze() loses the axis of rows at a batch of 1, and so do its labels.
/// This gives such an input its axis back.
static Port withAxisOfRows(std::size_t index, Port port, const Literal &given,
                           const StepInterface &step, const EntryInterface &own) {
  const auto hasOneRow = [](const auto &input) {
    return input.second.type.rank() > 0 && input.second.type.dim(0) == 1;
  };
  const auto hasMoreAxes = [&](const EntryInterface &other) {
    return other.inputs.contains(index) && other.inputs.at(index).type.rank() > port.type.rank();
  };
  const IntsRef shape = given.type().shape;
  const bool hasMoreRows = port.name == labelsName && !shape.empty() && shape[0] > 1 &&
                           elementCount(shape.drop_front()) == port.type.elements() &&
                           given.type().rank() > port.type.rank();
  if (llvm::any_of(own.inputs, hasOneRow) && shape != IntsRef(port.type.shape) &&
      (hasMoreRows || llvm::any_of(step.entries, hasMoreAxes)))
    port.type.shape.insert(port.type.shape.begin(), 1);
  return port;
}

Intake::Intake(const StepInterface &step, std::size_t entryIndex, const GivenTensors &given,
               const std::optional<Trim> &trim, bool takesFewerRows)
    : entry(entryIndex), length(trim ? trim->lengthOf(step.entries[entry]) : 0) {
  for (const auto &input : step.entries[entry].inputs) {
    const Port &port = input.second;
    const Literal *tensor = given.find(port.name);
    const auto take = [&] {
      const Port wanted = withAxisOfRows(input.first, port, *tensor, step, step.entries[entry]);
      return sourceOf(input.first, wanted, withRowsOf(*tensor, wanted), trim, takesFewerRows);
    };
    if (tensor != nullptr)
      sources.push_back(withContext([&] { return given.fileOf(port.name); }, take));
    else if (port.type.elements() == 0)
      sources.push_back({input.first, Tensor(port.type).literal(), Pace::Repeats});
    else if (port.initial)
      sources.push_back({input.first, *port.initial, Pace::Repeats});
    else
      fail("missing input {}", quote(port.name));
  }
}

Intake::Source Intake::sourceOf(std::size_t index, const Port &port, const Literal &given,
                                const std::optional<Trim> &trim, bool takesFewerRows) {
  const IntsRef wanted = port.type.shape;
  const Shape shape =
      trim ? trim->cutShape(given.type().shape, wanted, length) : given.type().shape;
  if (!shape.empty() && shape[0] > 0) {
    if (wanted.empty() && shape.size() == 1 && shape[0] > 1)
      return {index, given, Pace::ValuePerStep};
    if (!wanted.empty() && wanted[0] > 0 && IntsRef(shape).drop_front() == wanted.drop_front() &&
        (shape[0] > wanted[0] || (shape[0] < wanted[0] && takesFewerRows))) {
      joinDataSet(port, shape[0]);
      return {index, given, Pace::RowsOfBatch, port.type.shape};
    }
  }
  return {index, fitToPort(IntsRef(shape) == wanted ? cutTo(given, shape) : given, port),
          Pace::Repeats};
}

void Intake::joinDataSet(const Port &port, std::int64_t givenRows) {
  if (rows == 0) {
    rows = givenRows;
    batchSize = port.type.dim(0);
    firstDataInput_ = port.name;
  } else if (givenRows != rows || port.type.dim(0) != batchSize) {
    fail("the tensors of a data set must agree, but {} has {} for batches of {}, and {} has {} for "
         "batches of {}",
         quote(firstDataInput_), plural(rows, "row"), batchSize, quote(port.name),
         plural(givenRows, "row"), port.type.dim(0));
  }
}

} // namespace gradfuse
