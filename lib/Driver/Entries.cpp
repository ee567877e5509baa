#include "gradfuse/Driver/Entries.h"

#include "gradfuse/Support/Error.h"

namespace gradfuse {

std::vector<std::map<std::string, std::int64_t>> combinationsOfDims(const CompileOptions &options) {
  double entries = options.withEval ? 2 : 1;
  for (const auto &list : options.dimLists)
    entries *= static_cast<double>(list.second.size());
  if (entries > mostEntries)
    fail("the lists of --dim{} give {:.0f} entries, and the most is {}",
         options.withEval ? ", with --with-eval," : "", entries, mostEntries);

  std::vector combinations{options.import.dims};
  for (const auto &[name, sizes] : options.dimLists)
    for (const auto &earlier : std::exchange(combinations, {}))
      for (const std::int64_t size : sizes)
        combinations.emplace_back(earlier)[name] = size;
  return combinations;
}

CompileOptions forEvaluation(CompileOptions options) {
  TrainingOptions &training = options.training;
  training.grad = GradSet::None;
  training.wrt.clear();
  training.freeze.clear();
  training.optimizer = {};
  training.accumulate.reset();
  training.dataParallel = false;
  training.trainMode = false;
  training.evalMode = true;
  return options;
}

} // namespace gradfuse
