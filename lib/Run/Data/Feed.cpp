#include "Data/Feed.h"

#include "Data/Fit.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cstdlib>
#include <numeric>

namespace gradfuse {
namespace {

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

/// Checks what is the same for all entries: that no input is missing, and the values of each.
void checkGivenInputs(const EntryInterface &entry, const GivenTensors &given,
                      const RunOptions &options) {
  std::vector<std::string> missing;
  for (const Port &port : llvm::make_second_range(entry.inputs)) {
    const Literal *tensor = given.find(port.name);
    const auto check = [&] {
      requireValuesFit(*tensor, port);
      for (std::int64_t i = 0, count = port.classes ? tensor->type().elements() : 0; i < count; ++i)
        checkLabel(port.name, tensor->integerAt(i), *port.classes);
    };
    if (tensor != nullptr)
      withContext([&] { return given.fileOf(port.name); }, check);
    else if (port.type.elements() > 0 && !port.initial)
      missing.push_back(fmt::format("{} ({}{})", quote(port.name), dtypeName(port.type.dtype),
                                    toString(port.type.shape)));
  }
  if (missing.empty())
    return;
  const std::string list = listFirst(missing);
  if (options.inputs.empty())
    fail("missing input {}; pass --inputs FILE.safetensors, or --input NAME=FILE.npy", list);
  std::vector<std::string> present;
  llvm::append_range(present, llvm::make_first_range(given.tensors));
  fail("{}: missing input {}; it has {}", options.inputs, list,
       present.empty() ? "no tensors" : quoteList(present));
}

std::vector<std::size_t> entriesLikeSelected(const StepInterface &step) {
  std::vector<std::size_t> entries;
  for (std::size_t entry = 0; entry < step.entries.size(); ++entry)
    if (step.entries[entry].label.evaluates == step.entries[step.selected].label.evaluates)
      entries.push_back(entry);
  return entries;
}

[[noreturn]] void failWithEntries(const std::string &problem, const StepInterface &step,
                                  const GivenTensors &given) {
  const auto shapesOf = [&](const EntryInterface &entry, bool areGiven) {
    std::vector<std::string> shapes;
    for (const Port &port : llvm::make_second_range(entry.inputs))
      if (const Literal *tensor = given.find(port.name); tensor && port.type.rank() > 0)
        shapes.push_back(fmt::format("{} {}", quote(port.name),
                                     toString((areGiven ? tensor->type() : port.type).shape)));
    return llvm::join(shapes, ", ");
  };
  std::string lines = "\n  given: " + shapesOf(step.entries[step.selected], true);
  for (const std::size_t entry : entriesLikeSelected(step))
    lines += fmt::format("\n  {}: {}", quote(step.entries[entry].label.name()),
                         shapesOf(step.entries[entry], false));
  fail("{}{}", problem, lines);
}

} // namespace

Feed::Feed(const StepInterface &step, const GivenTensors &given, const RunOptions &options,
           const Ranks &ranks, const Diagnostics &diagnostics)
    : ranks_(ranks) {
  checkGivenInputs(step.entries[step.selected], given, options);
  if (!options.trim.empty())
    trim_.emplace(options.trim, step, given);
  findIntakes(step, given,
              !step.trains() &&
                  (options.accuracy || !options.collect.empty() ||
                   (!options.validate.empty() && options.inputs == options.validate)));
  chooseIntakes(step, given);
  if (trim_)
    trim_->review(step, given, diagnostics);
  if (options.shuffle)
    order_.shuffleSeed = options.seed;
  if (rows() == 0)
    return;
  const Ints compiled = compiledSizes();
  sizes_ = sizesOfBatches(rows(), compiled);
  if (const std::int64_t left = droppedRows(); left > 0 && !step.trains())
    sizes_.push_back(*llvm::lower_bound(compiled, left));
  if (sizes_.empty())
    fail("{} with {} each need {} for a step, but the data has {}", plural(ranks.count(), "rank"),
         plural(compiled.front() / ranks.count(), "row"), compiled.front(), rows());
  for (std::int64_t row = 0; trim_ && row < rows(); ++row)
    order_.lengths.push_back(lengthOfRow(row));
}

void Feed::findIntakes(const StepInterface &step, const GivenTensors &given, bool takesFewerRows) {
  const std::vector<std::size_t> entries = entriesLikeSelected(step);
  for (const std::size_t entry : entries) {
    try {
      intakes_.emplace_back(step, entry, given, trim_, takesFewerRows);
    } catch (const Error &) {
      if (entries.size() == 1)
        throw;
    }
  }
  if (intakes_.empty())
    failWithEntries("no entry takes inputs of these shapes; compile one that does with --dim, or "
                    "cut padded rows with --trim",
                    step, given);
}

void Feed::chooseIntakes(const StepInterface &step, const GivenTensors &given) {
  llvm::stable_sort(intakes_, [](const Intake &a, const Intake &b) {
    return std::pair(a.length, a.batchSize) < std::pair(b.length, b.batchSize);
  });
  if (trim_ && !trim_->neededLengths().empty()) {
    const IntsRef needed = trim_->neededLengths();
    const auto *longest = std::max_element(needed.begin(), needed.end());
    if (*longest > intakes_.back().length)
      failWithEntries(
          fmt::format("row {} has {}, and no entry has a length from that to {}, at which "
                      "the rows are stored; nothing is ever padded",
                      longest - needed.begin(), plural(*longest, "position"), trim_->givenLength()),
          step, given);
    std::erase_if(intakes_,
                  [&](const Intake &each) { return each.rows == 0 && each.length < *longest; });
  }
  // Ranks share out the rows if any entry lets them.
  const auto isShared = [&](const Intake &each) {
    return each.rows >= each.batchSize * ranks_.count() && each.rows > 0;
  };
  if (ranks_.count() > 1 && llvm::any_of(intakes_, isShared))
    std::erase_if(intakes_, [](const Intake &each) { return each.rows == 0; });
  // An entry that takes the inputs whole makes them one batch, and no data set.
  const auto whole = llvm::find_if(intakes_, [](const Intake &each) { return each.rows == 0; });
  if (whole != intakes_.end())
    intakes_ = {*whole};
  else if (trim_ && std::ssize(trim_->neededLengths()) != rows())
    fail("--trim needs a mask with the data set's {}, but it has {}", plural(rows(), "row"),
         trim_->neededLengths().size());
}

std::int64_t Feed::lengthOfRow(std::int64_t row) const {
  return llvm::find_if(
             intakes_,
             [&](const Intake &each) { return each.length >= trim_->neededLengths()[row]; })
      ->length;
}

Ints Feed::compiledSizesOn(std::int64_t ranks) const {
  Ints sizes;
  for (const Intake &intake : intakes_)
    if (intake.length == intakes_.back().length &&
        !llvm::is_contained(sizes, intake.batchSize * ranks))
      sizes.push_back(intake.batchSize * ranks);
  return sizes;
}

std::int64_t Feed::droppedRows() const {
  return std::max<std::int64_t>(rows() - std::reduce(sizes_.begin(), sizes_.end()), 0);
}

std::int64_t Feed::stepsPerEpoch() const {
  if (rows() > 0)
    return std::ssize(sizes_);
  std::int64_t steps = 1;
  for (const Intake::Source &source : intakes_.front().sources)
    if (source.pace == Intake::Pace::ValuePerStep)
      steps = std::max(steps, source.data.type().dim(0));
  return steps;
}

std::optional<std::uint64_t> Feed::fingerprintOn(std::int64_t ranks) const {
  // Sorted, because the order of the ports may differ between compilations.
  std::vector<std::string> hashes;
  for (const Intake::Source &source : intakes_.front().sources)
    if (source.pace == (rows() > 0 ? Intake::Pace::RowsOfBatch : Intake::Pace::ValuePerStep))
      hashes.push_back(std::to_string(stableHash(source.data.bytes().view())));
  if (hashes.empty())
    return std::nullopt;
  llvm::sort(hashes);
  std::string text = llvm::join(hashes, " ") + " in batches of";
  for (const Intake &intake : intakes_)
    text += " " + std::to_string(intake.batchSize * ranks) +
            (trim_ ? "x" + std::to_string(intake.length) : "");
  return stableHash(text);
}

std::optional<DataPosition> Feed::top() const {
  const std::optional<std::uint64_t> fingerprint = fingerprintOn(ranks_.count());
  return fingerprint ? std::optional(DataPosition{*fingerprint, 0, ranks_.count()}) : std::nullopt;
}

std::optional<DataPosition> Feed::resume(const DataPosition &saved,
                                         const Diagnostics &diagnostics) const {
  std::optional<DataPosition> position = top();
  if (position && position->fingerprint == saved.fingerprint) {
    position->step = saved.step;
    return position;
  }
  if (saved.ranks == ranks_.count() || fingerprintOn(saved.ranks) != saved.fingerprint)
    return std::nullopt;
  // On another number of ranks the batches have another size, so the rows count.
  const Ints earlier = sizesOfBatches(rows(), compiledSizesOn(saved.ranks));
  if (earlier.empty())
    return std::nullopt;
  const auto [epoch, batches] = std::div(saved.step, std::ssize(earlier));
  std::int64_t rowsAhead = std::reduce(earlier.begin(), earlier.begin() + batches);
  position->step = epoch * stepsPerEpoch();
  // Batches of one length are shuffled whole, so another size of them has no row in its old place.
  const bool keepsOrder = !order_.shuffleSeed || order_.lengths.empty();
  for (const std::int64_t size : sizes_) {
    if (!keepsOrder || rowsAhead < size)
      break;
    rowsAhead -= size;
    ++position->step;
  }
  diagnostics.note(fmt::format(
      "the checkpoint comes from {}, so the batches change from {} to {} rows{}",
      plural(saved.ranks, "rank"), earlier.front(), sizes_.front(),
      rowsAhead > 0 ? fmt::format("; the epoch repeats {}", plural(rowsAhead, "row")) : ""));
  return position;
}

llvm::ArrayRef<std::int64_t> Feed::ownRows(const Batch &batch) const {
  const std::size_t size = batch.rows.size() / ranks_.count();
  return llvm::ArrayRef(batch.rows).slice(ranks_.rank() * size, size);
}

Batch Feed::batchOf(std::int64_t step) {
  if (rows() == 0)
    return {};
  if (const std::int64_t epoch = step / stepsPerEpoch(); epoch != orderedEpoch_) {
    batches_ = batchesOfEpoch(epoch, rows(), sizes_, order_);
    orderedEpoch_ = epoch;
  }
  Batch batch{batches_[step % stepsPerEpoch()]};
  batch.realRows = batch.rows.size();
  if ((step + 1) % stepsPerEpoch() == 0)
    batch.realRows -= std::max<std::int64_t>(std::reduce(sizes_.begin(), sizes_.end()) - rows(), 0);
  std::int64_t length = 0;
  for (const std::int64_t row : batch.rows)
    length = trim_ ? std::max(length, order_.lengths[row]) : 0;
  while (intakes_[batch.intake].length < length ||
         intakes_[batch.intake].batchSize * ranks_.count() != std::ssize(batch.rows))
    ++batch.intake;
  return batch;
}

void Feed::load(const Batch &batch, std::int64_t step, Executable &executable) const {
  executable.select(intakes_[batch.intake].entry);
  for (const auto &[port, data, pace, shape] : intakes_[batch.intake].sources) {
    const Type &type = executable.ports[port].type;
    if (pace == Intake::Pace::Repeats)
      executable.set(port, data.reshaped(type.shape));
    else if (pace == Intake::Pace::RowsOfBatch)
      executable.set(
          port,
          withDType(cutTo(takeRows(data, ownRows(batch)), shape), type.dtype).reshaped(type.shape));
    else
      executable.set(
          port, withDType(takeRows(data, {step % data.type().dim(0)}), type.dtype).reshaped({}));
  }
}

Shape Feed::shapeOfBatch(const Shape &given, const Intake &intake) const {
  Shape shape = trim_ ? trim_->cutShape(given, {0, intake.length}, intake.length) : given;
  if (rows() > 0)
    shape[0] = intake.batchSize;
  return shape;
}

Literal Feed::take(const Literal &given, const Batch &batch) const {
  return cutTo(rows() > 0 ? takeRows(given, ownRows(batch)) : given,
               shapeOfBatch(given.type().shape, intakes_[batch.intake]));
}

} // namespace gradfuse
