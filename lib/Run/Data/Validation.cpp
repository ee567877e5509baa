#include "Data/Validation.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

RunOptions optionsOfValidation(RunOptions options) {
  options.inputs = options.validate;
  options.npyInputs.clear();
  options.shuffle = false;
  return options;
}

} // namespace

StepInterface evaluationOf(StepInterface step, std::string_view flag) {
  const auto found = llvm::find_if(step.entries, [](auto &each) { return each.label.evaluates; });
  if (found == step.entries.end())
    fail("{} needs an entry that evaluates, and this step only trains; compile with --with-eval",
         flag);
  step.describe(found - step.entries.begin());
  return step;
}

Validation::Validation(const StepInterface &step, const RunOptions &options, const Ranks &ranks,
                       const Diagnostics &diagnostics)
    : options_(optionsOfValidation(options)), given_(options_, diagnostics) {
  const StepInterface evaluation = evaluationOf(step, "--validate");
  if (!evaluation.lossOutput() && !options.accuracy)
    fail("--validate has nothing to score: give --metric, or compile with --loss");
  given_.adoptUnnamedInput(evaluation, diagnostics);
  withContext([] { return "--validate"; },
              [&] {
                feed_.emplace(evaluation, given_, options_, ranks, diagnostics);
                if (options.accuracy)
                  accuracy_.emplace(evaluation, *feed_, given_.tensors, options.collect);
              });
}

LossTotal Validation::run(const Batch &batch, std::int64_t step, Executable &executable) const {
  feed_->load(batch, step, executable);
  executable.step();
  return executable.lossOutput() ? totalOfLoss(executable, batch, feed_->ranks()) : LossTotal();
}

ValidationScore Validation::score(Executable &executable) {
  const std::size_t selected = executable.selected;
  // Evaluation writes only what is small, such as the counter of random draws.
  std::map<std::size_t, Literal> overwritten;
  for (const Intake &intake : feed_->intakes())
    for (const std::size_t port : executable.entries[intake.entry].written)
      overwritten.emplace(port, executable.get(port));

  LossTotal total;
  for (std::int64_t step = 0; step < feed_->stepsPerEpoch(); ++step) {
    Batch batch = feed_->batchOf(step);
    // A partial batch is filled with one of its rows, whose share a batch of that row alone gives.
    const auto fillers = static_cast<double>(batch.rows.size() - batch.realRows);
    if (fillers > 0) {
      Batch alone = batch;
      alone.rows.assign(batch.rows.size(), batch.rows.front());
      const auto [sum, terms, isSum] = run(alone, step, executable);
      const auto rows = static_cast<double>(alone.rows.size());
      total = {total.sum - sum / rows * fillers, total.terms - terms / rows * fillers};
      batch.rows.resize(batch.realRows);
      batch.rows.resize(alone.rows.size(), alone.rows.front());
    }
    const auto [sum, terms, isSum] = run(batch, step, executable);
    total = {total.sum + sum, total.terms + terms, isSum};
    if (accuracy_)
      accuracy_->add(executable, batch);
  }

  ValidationScore score;
  if (executable.lossOutput())
    score.loss = total.loss();
  if (accuracy_)
    score.accuracy = accuracy_->result();
  for (const auto &[port, value] : overwritten)
    executable.set(port, value);
  executable.select(selected);
  return score;
}

} // namespace gradfuse
