#include "Data/Scores.h"

#include "Data/Fit.h"
#include "Data/Loss.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>

namespace gradfuse {
namespace {

bool matchesAnyGlob(llvm::ArrayRef<std::string> globs, std::string_view name) {
  return llvm::any_of(globs, [&](const std::string &glob) { return matchesGlob(glob, name); });
}

/// The names of the weights' gradients. They sum over the batch, whatever their first dim happens
/// to be.
llvm::StringSet<> weightGradientsOf(const StepInterface &step) {
  llvm::StringSet<> names;
  for (const Port &port : step.ports)
    if (port.role == Role::Weight)
      names.insert(port.name + ".grad");
  return names;
}

} // namespace

Collector::Collector(const StepInterface &step, const Feed &feed, llvm::ArrayRef<std::string> globs)
    : ranks_(feed.ranks()) {
  const llvm::StringSet<> weightGradients = weightGradientsOf(step);
  std::vector<std::string> names;
  for (std::size_t output = 0; output < step.outputs.size(); ++output) {
    const auto &[name, type] = step.outputs[output];
    if (!step.hasOutput(output))
      continue;
    if (matchesAnyGlob(globs, name) && (feed.rows() > 0 || type.rank() == 0))
      series_.push_back(seriesOf(output, step, feed, weightGradients.contains(name)));
    names.push_back(name);
  }
  for (const std::string &glob : globs)
    if (llvm::none_of(names, [&](const std::string &name) { return matchesGlob(glob, name); }))
      fail("--collect={} matches no output; there are {}", glob, quoteList(names));
}

Collector::Series Collector::seriesOf(std::size_t output, const StepInterface &step,
                                      const Feed &feed, bool sumsRows) {
  const auto typeIn = [&](const Intake &intake) {
    Type type = step.entries[intake.entry].outputs[output].value_or(Type{DType::Bool, {0}});
    // At a batch of 1, a model may squeeze the axis of rows away.
    const auto &largest = step.entries[feed.intakes().back().entry].outputs[output];
    if (intake.batchSize == 1 && largest && type.rank() < largest->rank())
      type.shape.insert(type.shape.begin(), 1);
    return type;
  };
  const bool byRow = !sumsRows && llvm::all_of(feed.intakes(), [&](const Intake &intake) {
    return typeIn(intake).rank() > 0 && typeIn(intake).dim(0) == intake.batchSize;
  });
  const auto pieceIn = [&](const Intake &intake) {
    const Type type = typeIn(intake);
    return Type{type.dtype, Shape(type.shape.begin() + (byRow ? 1 : 0), type.shape.end())};
  };
  Series series{output, step.outputs[output].first, pieceIn(feed.intakes().front()), byRow};
  for (const Intake &intake : feed.intakes())
    if (pieceIn(intake) != series.type)
      fail("--collect cannot stack {}, which is {} in one entry and {} in another{}",
           quote(series.name), toString(typeIn(feed.intakes().front())), toString(typeIn(intake)),
           intake.length > 0 ? "; leave --trim out" : "");
  return series;
}

void Collector::add(const Executable &executable, const Batch &batch) {
  for (Series &series : series_) {
    if (!series.byRow) {
      const Literal value = outputOrJointLoss(executable, series.output, batch, ranks_);
      series.pieces.emplace(series.pieces.size(), value.bytes().view());
      continue;
    }
    const std::string bytes = ranks_.gather(executable.output(series.output).bytes().view());
    const std::size_t rowBytes = bytes.size() / batch.rows.size();
    for (std::size_t i = 0; i < batch.realRows; ++i)
      series.pieces[batch.rows[i]] = bytes.substr(i * rowBytes, rowBytes);
  }
}

LiteralMap Collector::results(const Executable &executable, const Batch &last) const {
  const llvm::StringSet<> weightGradients = weightGradientsOf(executable);
  LiteralMap results;
  for (std::size_t output = 0; output < executable.outputs.size(); ++output) {
    if (!executable.hasOutput(output))
      continue;
    const std::string &name = executable.outputs[output].first;
    Literal value = outputOrJointLoss(executable, output, last, ranks_);
    if (Shape shape = value.type().shape;
        ranks_.count() > 1 && !shape.empty() && !last.rows.empty() &&
        shape[0] * ranks_.count() == std::ssize(last.rows) && output != executable.lossOutput() &&
        !weightGradients.contains(name)) {
      shape[0] = std::ssize(last.rows);
      value = {value.type().dtype, shape, Bytes(ranks_.gather(value.bytes().view()))};
    }
    results.emplace(name, value);
  }
  for (const Series &series : series_) {
    std::string bytes;
    for (const auto &piece : series.pieces)
      bytes += piece.second;
    Shape shape = series.type.shape;
    shape.insert(shape.begin(), std::ssize(series.pieces));
    results.insert_or_assign(series.name,
                             Literal(series.type.dtype, shape, Bytes(std::move(bytes))));
  }
  return results;
}

Accuracy::Accuracy(const StepInterface &step, const Feed &feed, const LiteralMap &given,
                   llvm::ArrayRef<std::string> collected)
    : feed_(feed) {
  const auto found = given.find(labelsName);
  if (found == given.end())
    fail("--metric=accuracy needs the tensor '{}' among the inputs", labelsName);
  labels_ = found->second;
  for (const auto &input : step.entries[feed.intakes().back().entry].inputs)
    if (input.second.name == labelsName && labels_.type().rank() > input.second.type.rank())
      labels_ = withRowsOf(labels_, input.second);
  const Shape &shape = labels_.type().shape;
  if (feed.rows() > 0 && (shape.empty() || shape[0] != feed.rows()))
    fail("'{}' must have the data set's {}, but has the shape {}", labelsName,
         plural(feed.rows(), "row"), toString(shape));
  isShifted_ =
      !shape.empty() && llvm::any_of(step.ports, [](auto &port) { return port.isShifted; });
  tallies_.resize(std::max<std::int64_t>(feed.rows(), 1));
  for (const Intake &intake : feed.intakes())
    logits_.push_back(
        findLogits(step, step.entries[intake.entry], feed.shapeOfBatch(shape, intake), collected));
}

Accuracy::Logits Accuracy::findLogits(const StepInterface &step, const EntryInterface &entry,
                                      const Shape &labels, llvm::ArrayRef<std::string> collected) {
  for (const bool onlyCollected : {true, false})
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      const std::string &name = step.outputs[i].first;
      const std::optional<Type> &type = entry.outputs[i];
      if (type && (!onlyCollected || matchesAnyGlob(collected, name)) && !name.ends_with(".grad") &&
          name != lossName && isFloat(type->dtype))
        if (const std::optional<Logits> logits = asLogits(i, *type, labels))
          return *logits;
    }
  fail("--metric=accuracy finds no output that fits '{}' of the shape {}: it needs that shape with "
       "an axis of classes added{}",
       labelsName, toString(labels),
       step.outputs.size() == 1 && step.lossOutput() ? "; compile without --loss-only" : "");
}

std::optional<Accuracy::Logits> Accuracy::asLogits(std::size_t output, const Type &type,
                                                   const Shape &labels) {
  for (std::int64_t axis = type.rank() - 1; axis >= 0; --axis) {
    Shape rest = type.shape;
    rest.erase(rest.begin() + axis);
    Shape kept = type.shape;
    kept[axis] = 1;
    if (type.dim(axis) > 0 && (rest == labels || kept == labels))
      return Logits{output, type.dim(axis), elementCount(IntsRef(rest).drop_front(axis))};
  }
  Shape column = type.shape;
  column.push_back(1);
  return type.shape == labels || column == labels || (type.rank() == 0 && elementCount(labels) == 1)
             ? std::optional(Logits{output})
             : std::nullopt;
}

std::optional<bool> Accuracy::Logits::isRight(const Literal &values, std::int64_t at,
                                              const Literal &labels, std::int64_t labelAt) const {
  const std::int64_t label = labels.integerAt(labelAt);
  if (label == ignoredLabel)
    return std::nullopt;
  if (classes == 1)
    return !std::isnan(values.doubleAt(at)) &&
           (values.doubleAt(at) > 0) == (labels.doubleAt(labelAt) > 0.5);

  checkLabel(labelsName, label, classes);
  const auto logit = [&](std::int64_t index) {
    return values.doubleAt((at / inner * classes + index) * inner + at % inner);
  };
  // The first of equal logits is the prediction, and NaN is never right.
  for (std::int64_t other = 0; other < classes; ++other)
    if (other < label ? !(logit(other) < logit(label)) : !(logit(other) <= logit(label)))
      return false;
  return true;
}

void Accuracy::add(const Executable &executable, const Batch &batch) {
  const bool whole = batch.rows.empty();
  const Logits &logits = logits_[batch.intake];
  const Literal values = executable.output(logits.output), labels = feed_.take(labels_, batch);
  std::vector<Tally> own(whole ? 1 : feed_.ownRows(batch).size());
  const std::int64_t perRow = labels.type().elements() / std::ssize(own);
  for (std::int64_t i = 0; i < std::ssize(own); ++i) {
    Tally &tally = own[i];
    for (std::int64_t at = i * perRow; at < (i + 1) * perRow; ++at) {
      if (isShifted_ && (at + 1) % labels.type().dim(-1) == 0)
        continue;
      if (const std::optional<bool> right =
              logits.isRight(values, at, labels, at + (isShifted_ ? 1 : 0))) {
        tally.right += *right;
        ++tally.counted;
      }
    }
  }
  const std::vector<Tally> all = whole ? own : feed_.ranks().gatherAll<Tally>(own);
  for (std::size_t i = 0; i < (whole ? 1 : batch.realRows); ++i)
    tallies_[whole ? 0 : batch.rows[i]] = all[i];
}

double Accuracy::result() const {
  Tally total;
  for (const Tally &tally : tallies_) {
    total.right += tally.right;
    total.counted += tally.counted;
  }
  if (total.counted == 0)
    fail("--metric=accuracy has nothing to score: every label is {}", ignoredLabel);
  return static_cast<double>(total.right) / static_cast<double>(total.counted);
}

} // namespace gradfuse
