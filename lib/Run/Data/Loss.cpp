#include "Data/Loss.h"

#include "gradfuse/Training/Training.h"

#include <array>

namespace gradfuse {

static double ownTerms(const Executable &executable, const Batch &batch, const Ranks &ranks) {
  for (const auto &[index, port] : executable.entries[executable.selected].inputs) {
    if (port.name != labelsName)
      continue;
    const Literal labels = executable.get(index);
    double terms = 0;
    for (std::int64_t at = 0; at < port.type.elements(); ++at)
      if (!port.classes || (labels.integerAt(at) != ignoredLabel &&
                            !(port.isShifted && at % port.type.dim(-1) == 0)))
        ++terms;
    return terms;
  }
  return static_cast<double>(std::max<std::int64_t>(std::ssize(batch.rows) / ranks.count(), 1));
}

std::int64_t termsOfLoss(const Executable &executable, const Batch &batch, const Ranks &ranks) {
  double terms = ownTerms(executable, batch, ranks);
  ranks.sum(terms);
  return static_cast<std::int64_t>(terms);
}

LossTotal totalOfLoss(const Executable &executable, const Batch &batch, const Ranks &ranks) {
  const std::optional<std::size_t> counted = executable.findOutput(lossTermsName);
  const double terms =
      counted ? executable.output(*counted).doubleAt(0) : ownTerms(executable, batch, ranks);
  const double value = executable.output(*executable.lossOutput()).doubleAt(0);
  std::array<double, 2> total{};
  if (terms != 0)
    total = {terms < 0 ? value : value * terms, std::max(terms, 0.0)};
  // Without a data set, every rank has the whole batch.
  if (!batch.rows.empty())
    ranks.sum(total);
  return {total[0], total[1], terms < 0};
}

Literal outputOrJointLoss(const Executable &executable, std::size_t output, const Batch &batch,
                          const Ranks &ranks) {
  if (ranks.count() == 1 || output != executable.lossOutput() ||
      !executable.entries[executable.selected].label.evaluates)
    return executable.output(output);
  const Type &type = executable.outputs[output].second;
  return Literal::splat(type.dtype, type.shape, totalOfLoss(executable, batch, ranks).loss());
}

} // namespace gradfuse
