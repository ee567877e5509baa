#include "Sources.h"

#include "Native/CCompiler.h"
#include "Ranks/Agreement.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse {

std::unique_ptr<Sources> readSources(const RunOptions &options, Ranks &ranks,
                                     const Diagnostics &diagnostics) {
  const std::int64_t launched = Ranks::launched();
  // The others would wait forever for a rank that fails, or that finds it has nothing to share. So
  // a rank joins before it knows, if that can harm no later process.
  const bool joinsAtOnce = launched > 1 && Ranks::isLaunchersChild() && Ranks::canJoin();
  if (joinsAtOnce)
    ranks.join(diagnostics);
  std::unique_ptr<Sources> sources;
  ranks.together([&] { sources = std::make_unique<Sources>(options, ranks, diagnostics); });
  const bool isParallel = sources->subject.isDataParallel();
  requireOneKindOfFolder(isParallel, ranks);

  if (launched > 1 && isParallel) {
    if (!joinsAtOnce)
      ranks.join(diagnostics);
    if (ranks.count() != launched)
      failSystem(
          "the launcher has started {} ranks, but MPI counts {}; use the mpirun that belongs "
          "to {}, or set MPICC",
          launched, ranks.count(), CCompiler::findForMpi(1)->path());
    sources->subject.setRankInput();
  } else if (launched > 1) {
    diagnostics.warn(fmt::format("each of the launcher's {} processes runs {} alone; to have them "
                                 "train together, compile with --data-parallel",
                                 launched, options.path));
    ranks.disband();
  } else if (isParallel && !CCompiler::findForMpi(1)) {
    diagnostics.note(
        fmt::format("this run has one rank, and more would need mpicc; {}", howToGetMpi));
  }
  return sources;
}

} // namespace gradfuse
