#include "Data/Feed.h"

#include "Data/Fit.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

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
           const Diagnostics &diagnostics) {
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

Ints Feed::compiledSizes() const {
  Ints sizes;
  for (const Intake &intake : intakes_)
    if (intake.length == intakes_.back().length && !llvm::is_contained(sizes, intake.batchSize))
      sizes.push_back(intake.batchSize);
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

std::optional<std::uint64_t> Feed::fingerprint() const {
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
    text +=
        " " + std::to_string(intake.batchSize) + (trim_ ? "x" + std::to_string(intake.length) : "");
  return stableHash(text);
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
         intakes_[batch.intake].batchSize != std::ssize(batch.rows))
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
          withDType(cutTo(takeRows(data, batch.rows), shape), type.dtype).reshaped(type.shape));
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
  return cutTo(rows() > 0 ? takeRows(given, batch.rows) : given,
               shapeOfBatch(given.type().shape, intakes_[batch.intake]));
}

} // namespace gradfuse
