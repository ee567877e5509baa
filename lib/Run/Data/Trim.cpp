#include "Data/Trim.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

Trim::Trim(const std::string &mask, const StepInterface &step, const GivenTensors &given)
    : name_(mask) {
  std::vector<std::string> inputs;
  const Port *port = nullptr;
  for (const auto &[index, input] : step.entries[step.selected].inputs) {
    inputs.push_back(input.name);
    if (input.name == mask)
      std::tie(port_, port) = std::pair(index, &input);
  }
  if (port == nullptr)
    fail("--trim: the step has no input {}; it has {}", quote(mask), quoteList(inputs));
  if (given.find(mask) == nullptr)
    fail("--trim needs {} among the given inputs", quote(mask));
  mask_ = *given.find(mask);
  if (port->type.rank() != 2 || mask_.type().rank() != 2)
    fail("--trim needs a mask of [rows, positions], but {} is {}", quote(mask),
         toString(port->type.rank() != 2 ? port->type : mask_.type()));
  givenLength_ = mask_.type().dim(1);
  neededLengths_.resize(mask_.type().dim(0));
  for (std::int64_t at = 0; at < mask_.type().elements(); ++at) {
    const double value = mask_.doubleAt(at);
    if (!(value >= 0))
      fail("--trim needs a mask that is 0 for padding and positive elsewhere, but {} holds {}",
           quote(mask), value);
    if (value > 0)
      neededLengths_[at / givenLength_] = at % givenLength_ + 1;
  }
}

std::int64_t Trim::lengthOf(const EntryInterface &entry) const {
  const auto found = entry.inputs.find(port_);
  return found != entry.inputs.end() && found->second.type.rank() == 2 ? found->second.type.dim(1)
                                                                       : givenLength_;
}

Shape Trim::cutShape(IntsRef given, IntsRef wanted, std::int64_t length) const {
  Shape shape(given.begin(), given.end());
  for (std::size_t axis = 1; axis < std::min(shape.size(), wanted.size()); ++axis)
    if (shape[axis] == givenLength_ && wanted[axis] == length && length < givenLength_)
      shape[axis] = length;
  return shape;
}

void Trim::review(const StepInterface &step, const GivenTensors &given,
                  const Diagnostics &diagnostics) const {
  const Literal *labels = given.find(labelsName);
  const auto hasMasksLength = [&](const EntryInterface &entry) {
    return llvm::any_of(llvm::make_second_range(entry.inputs), [&](const Port &port) {
      return port.name == labelsName && port.type.rank() > 1 && port.type.dim(1) == lengthOf(entry);
    });
  };
  const bool labelsPositions =
      labels != nullptr && llvm::all_of(step.entries, hasMasksLength) &&
      IntsRef(labels->type().shape).take_front(2) == IntsRef(mask_.type().shape);
  const bool hasClasses =
      labelsPositions && isInteger(labels->type().dtype) && labels->type().rank() == 2;
  std::int64_t paddedInFront = 0, labelled = 0;
  for (std::int64_t row = 0; row < std::ssize(neededLengths_); ++row) {
    const std::int64_t start = row * givenLength_, needed = neededLengths_[row];
    paddedInFront += needed > 0 && mask_.doubleAt(start) == 0 ? 1 : 0;
    for (std::int64_t at = needed; labelsPositions && at < givenLength_; ++at)
      labelled += !hasClasses || labels->integerAt(start + at) != ignoredLabel ? 1 : 0;
  }
  if (paddedInFront > 0)
    diagnostics.warn(
        fmt::format("--trim cuts only the ends of rows, but {} has padding at the start "
                    "of {}; pad on the right",
                    quote(name_), plural(paddedInFront, "row")));
  if (labelled > 0)
    diagnostics.warn(
        fmt::format("the loss counts {} of '{}' in the padding, less those that --trim cuts off{}",
                    plural(labelled, "position"), labelsName,
                    hasClasses ? fmt::format("; set them to {}", ignoredLabel) : ""));
}

Literal cutTo(const Literal &tensor, const Shape &shape) {
  Shape current = tensor.type().shape;
  if (current == shape)
    return tensor;
  if (tensor.isSplat())
    return {tensor.type().dtype, shape, tensor.bytes()};
  std::string bytes(tensor.bytes().view());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::size_t inner =
        elementCount(IntsRef(current).drop_front(axis + 1)) * byteWidth(tensor.type().dtype);
    std::string kept;
    for (std::size_t start = 0; start < bytes.size(); start += current[axis] * inner)
      kept.append(bytes, start, shape[axis] * inner);
    bytes = std::move(kept);
  }
  return {tensor.type().dtype, shape, Bytes(std::move(bytes))};
}

} // namespace gradfuse
