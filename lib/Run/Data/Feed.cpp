#include "Data/Feed.h"

#include "Data/Fit.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <numeric>
#include <random>

namespace gradfuse {
namespace {

/// The standard fixes the generator's numbers, but not those of std::shuffle.
void shuffleRows(std::vector<std::int64_t> &rows, std::int64_t seed, std::int64_t epoch) {
  std::seed_seq words{seed, seed >> 32, epoch, epoch >> 32};
  std::mt19937_64 generator(words);
  for (std::size_t left = rows.size(); left > 1; --left)
    std::swap(rows[left - 1], rows[generator() % left]);
}

} // namespace

Literal takeRows(const Literal &tensor, llvm::ArrayRef<std::int64_t> rows) {
  Shape shape = tensor.type().shape;
  const std::size_t rowBytes = tensor.bytes().size() / shape[0];
  shape[0] = static_cast<std::int64_t>(rows.size());
  if (tensor.isSplat())
    return {tensor.type().dtype, shape, tensor.bytes()};
  std::string bytes;
  bytes.reserve(rows.size() * rowBytes);
  for (const std::int64_t row : rows)
    bytes += tensor.bytes().view().substr(row * rowBytes, rowBytes);
  return {tensor.type().dtype, shape, Bytes(std::move(bytes))};
}

Feed::Feed(const StepInterface &step, const GivenTensors &given, const RunOptions &options)
    : dropsRemainder_(step.trains()) {
  if (options.shuffle)
    shuffleSeed_ = options.seed;
  const bool scoresRows = !step.trains() && (options.accuracy || !options.collect.empty());
  std::vector<std::string> missing;
  for (std::size_t index = 0; index < step.ports.size(); ++index) {
    const Port &port = step.ports[index];
    if (port.role != Role::Input)
      continue;
    if (const Literal *tensor = given.find(port.name))
      sources_.push_back(withContext(
          [&] { return given.fileOf(port.name); },
          [&] { return sourceOf(index, port, withRowsOf(*tensor, port), scoresRows); }));
    else if (port.type.elements() == 0)
      sources_.push_back({index, Tensor(port.type).literal(), Pace::Repeats});
    else if (port.initial)
      sources_.push_back({index, *port.initial, Pace::Repeats});
    else
      missing.push_back(fmt::format("{} ({}{})", quote(port.name), dtypeName(port.type.dtype),
                                    toString(port.type.shape)));
  }
  if (missing.empty())
    return;
  const std::string more =
      missing.size() > 5 ? fmt::format(" and {} more", missing.size() - 5) : "";
  const std::string list =
      llvm::join(llvm::ArrayRef<std::string>(missing).take_front(5), ", ") + more;
  if (options.inputs.empty())
    fail("missing input {}; pass --inputs FILE.safetensors, or --input NAME=FILE.npy", list);
  std::vector<std::string> present;
  llvm::append_range(present, llvm::make_first_range(given.tensors));
  fail("{}: missing input {}; it has {}", options.inputs, list,
       present.empty() ? "no tensors" : quoteList(present));
}

Feed::Source Feed::sourceOf(std::size_t index, const Port &port, const Literal &given,
                            bool scoresRows) {
  requireValuesFit(given, port);
  if (port.classes)
    for (std::int64_t i = 0, count = given.type().elements(); i < count; ++i)
      checkLabel(port.name, given.integerAt(i), *port.classes);
  const IntsRef shape = given.type().shape;
  const IntsRef wanted = port.type.shape;
  if (!shape.empty() && shape[0] > 0) {
    if (wanted.empty() && shape.size() == 1 && shape[0] > 1)
      return {index, given, Pace::ValuePerStep};
    if (!wanted.empty() && wanted[0] > 0 && shape.drop_front() == wanted.drop_front() &&
        (shape[0] > wanted[0] || (shape[0] < wanted[0] && scoresRows))) {
      joinDataSet(port, shape[0]);
      return {index, given, Pace::RowsOfBatch};
    }
  }
  return {index, fitToPort(given, port), Pace::Repeats};
}

void Feed::joinDataSet(const Port &port, std::int64_t rows) {
  if (rows_ == 0) {
    rows_ = rows;
    batchSize_ = port.type.dim(0);
    firstDataInput_ = port.name;
  } else if (rows != rows_ || port.type.dim(0) != batchSize_) {
    fail("the tensors of a data set must agree, but {} has {} for batches of {}, and {} has {} for "
         "batches of {}",
         quote(firstDataInput_), plural(rows_, "row"), batchSize_, quote(port.name),
         plural(rows, "row"), port.type.dim(0));
  }
}

std::int64_t Feed::stepsPerEpoch() const {
  if (rows_ > 0)
    return dropsRemainder_ ? rows_ / batchSize_ : ceilDiv(rows_, batchSize_);
  std::int64_t steps = 1;
  for (const Source &source : sources_)
    if (source.pace == Pace::ValuePerStep)
      steps = std::max(steps, source.data.type().dim(0));
  return steps;
}

std::optional<std::uint64_t> Feed::fingerprint() const {
  // Sorted, because the order of the ports may differ between compilations.
  std::vector<std::string> hashes;
  for (const Source &source : sources_)
    if (source.pace == (rows_ > 0 ? Pace::RowsOfBatch : Pace::ValuePerStep))
      hashes.push_back(std::to_string(stableHash(source.data.bytes().view())));
  if (hashes.empty())
    return std::nullopt;
  llvm::sort(hashes);
  return stableHash(llvm::join(hashes, " ") + " in batches of " + std::to_string(batchSize_));
}

Batch Feed::batchOf(std::int64_t step) {
  Batch batch;
  if (rows_ == 0)
    return batch;
  if (const std::int64_t epoch = step / stepsPerEpoch(); epoch != orderedEpoch_) {
    order_.resize(rows_);
    std::iota(order_.begin(), order_.end(), 0);
    if (shuffleSeed_)
      shuffleRows(order_, *shuffleSeed_, epoch);
    orderedEpoch_ = epoch;
  }
  const std::int64_t first = step % stepsPerEpoch() * batchSize_;
  for (std::int64_t i = 0; i < batchSize_; ++i)
    batch.rows.push_back(order_[(first + i) % rows_]);
  batch.realRows = std::min(batchSize_, rows_ - first);
  return batch;
}

Batch Feed::load(std::int64_t step, Executable &executable) {
  Batch batch = batchOf(step);
  for (const auto &[port, data, pace] : sources_) {
    const DType dtype = executable.ports[port].type.dtype;
    if (pace == Pace::Repeats)
      executable.set(port, data);
    else if (pace == Pace::RowsOfBatch)
      executable.set(port, withDType(takeRows(data, batch.rows), dtype));
    else
      executable.set(port,
                     withDType(takeRows(data, {step % data.type().dim(0)}), dtype).reshaped({}));
  }
  return batch;
}

} // namespace gradfuse
