#include "Data/Scores.h"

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

Collector::Collector(const StepInterface &step, const Feed &feed,
                     llvm::ArrayRef<std::string> globs) {
  const llvm::StringSet<> weightGradients = weightGradientsOf(step);
  std::vector<std::string> names;
  for (const auto &[name, type] : step.outputs) {
    if (matchesAnyGlob(globs, name) && (feed.rows() > 0 || type.rank() == 0)) {
      const bool byRow =
          type.rank() > 0 && type.dim(0) == feed.batchSize() && !weightGradients.contains(name);
      const Shape piece(type.shape.begin() + (byRow ? 1 : 0), type.shape.end());
      series_.push_back({names.size(), name, {type.dtype, piece}, byRow});
    }
    names.push_back(name);
  }
  for (const std::string &glob : globs)
    if (llvm::none_of(names, [&](const std::string &name) { return matchesGlob(glob, name); }))
      fail("--collect={} matches no output; there are {}", glob, quoteList(names));
}

void Collector::add(const Executable &executable, const Batch &batch) {
  for (Series &series : series_) {
    const Literal value = executable.output(series.output);
    const std::string_view bytes = value.bytes().view();
    if (!series.byRow) {
      series.pieces.emplace(series.pieces.size(), bytes);
      continue;
    }
    const std::size_t rowBytes = bytes.size() / batch.rows.size();
    for (std::size_t i = 0; i < batch.realRows; ++i)
      series.pieces[batch.rows[i]] = bytes.substr(i * rowBytes, rowBytes);
  }
}

void Collector::finish(LiteralMap &results) const {
  for (const Series &series : series_) {
    std::string bytes;
    for (const auto &piece : series.pieces)
      bytes += piece.second;
    Shape shape = series.type.shape;
    shape.insert(shape.begin(), std::ssize(series.pieces));
    results.insert_or_assign(series.name,
                             Literal(series.type.dtype, shape, Bytes(std::move(bytes))));
  }
}

Accuracy::Accuracy(const StepInterface &step, const Feed &feed, const LiteralMap &given,
                   llvm::ArrayRef<std::string> collected) {
  const auto found = given.find(labelsName);
  if (found == given.end())
    fail("--metric=accuracy needs the tensor '{}' among the inputs", labelsName);
  labels_ = found->second;
  Shape shape = labels_.type().shape;
  if (feed.rows() > 0) {
    if (shape.empty() || shape[0] != feed.rows())
      fail("'{}' must have the data set's {}, but has the shape {}", labelsName,
           plural(feed.rows(), "row"), toString(shape));
    shape[0] = feed.batchSize();
  }
  tallies_.resize(std::max<std::int64_t>(feed.rows(), 1));
  for (const bool onlyCollected : {true, false})
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      const auto &[name, type] = step.outputs[i];
      if ((!onlyCollected || matchesAnyGlob(collected, name)) && !name.ends_with(".grad") &&
          name != lossName && isFloat(type.dtype) && adopt(i, type, shape))
        return;
    }
  fail("--metric=accuracy finds no output that fits '{}' of the shape {}: it needs that shape with "
       "an axis of classes added",
       labelsName, toString(shape));
}

bool Accuracy::adopt(std::size_t output, const Type &type, const Shape &labels) {
  output_ = output;
  for (std::int64_t axis = type.rank() - 1; axis >= 0; --axis) {
    Shape rest = type.shape;
    rest.erase(rest.begin() + axis);
    Shape kept = type.shape;
    kept[axis] = 1;
    if (type.dim(axis) > 0 && (rest == labels || kept == labels)) {
      classes_ = type.dim(axis);
      inner_ = elementCount(IntsRef(rest).drop_front(axis));
      return true;
    }
  }
  Shape column = type.shape;
  column.push_back(1);
  return type.shape == labels || column == labels;
}

std::optional<bool> Accuracy::isRight(const Literal &logits, const Literal &labels,
                                      std::int64_t at) const {
  if (labels.integerAt(at) == ignoredLabel)
    return std::nullopt;
  if (classes_ == 1)
    return !std::isnan(logits.doubleAt(at)) &&
           (logits.doubleAt(at) > 0) == (labels.doubleAt(at) > 0.5);

  const std::int64_t label = labels.integerAt(at);
  checkLabel(labelsName, label, classes_);
  const auto logit = [&](std::int64_t index) {
    return logits.doubleAt((at / inner_ * classes_ + index) * inner_ + at % inner_);
  };
  // The first of equal logits is the prediction, and NaN is never right.
  for (std::int64_t other = 0; other < classes_; ++other)
    if (other < label ? !(logit(other) < logit(label)) : !(logit(other) <= logit(label)))
      return false;
  return true;
}

void Accuracy::add(const Executable &executable, const Batch &batch) {
  const bool whole = batch.rows.empty();
  const Literal logits = executable.output(output_);
  const Literal labels = whole ? labels_ : takeRows(labels_, batch.rows);
  const std::int64_t perRow = labels.type().elements() / (whole ? 1 : std::ssize(batch.rows));
  for (std::size_t i = 0; i < (whole ? 1 : batch.realRows); ++i) {
    Tally &tally = tallies_[whole ? 0 : batch.rows[i]] = {};
    for (std::int64_t j = 0; j < perRow; ++j)
      if (const std::optional<bool> right = isRight(logits, labels, i * perRow + j)) {
        tally.right += *right;
        ++tally.counted;
      }
  }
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
