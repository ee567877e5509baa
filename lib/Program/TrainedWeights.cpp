#include "TrainedWeights.h"

#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/StagedFolder.h"

#include <llvm/Support/FileSystem.h>

#include <algorithm>

namespace gradfuse {

Metadata markOfFirstWeights() { return {{"gradfuse.weights", "initial"}}; }

static bool canBeWrittenAgain(const std::string &path, const LiteralMap &next) {
  Metadata metadata;
  LiteralMap earlier;
  try {
    earlier = readSafetensors(path, &metadata);
  } catch (const Error &) {
    return false;
  }
  // Release 0.1 wrote no mark.
  return metadata == markOfFirstWeights() ||
         std::equal(earlier.begin(), earlier.end(), next.begin(), next.end(),
                    [](const auto &a, const auto &b) {
                      return a.first == b.first && a.second.compacted() == b.second.compacted();
                    });
}

void keepTrainedWeights(const std::string &folder, const LiteralMap &next,
                        const Diagnostics &diagnostics) {
  const std::string path = joinPath(folder, folder::weights);
  // In any other folder, the commit refuses to replace the file.
  const bool isOutput = pathExists(plainOrCompressed(joinPath(folder, folder::kernelGraph))) ||
                        !StagedFolder::filesIn(folder).empty();
  if (!isOutput || !llvm::sys::fs::is_regular_file(path) || canBeWrittenAgain(path, next))
    return;
  std::string kept = joinPath(folder, "trained.safetensors");
  for (int number = 2; pathExists(kept) && !isSameFile(kept, path); ++number)
    kept = joinPath(folder, fmt::format("trained-{}.safetensors", number));
  if (!pathExists(kept) && llvm::sys::fs::create_hard_link(resolvedPath(path), kept))
    if (const std::error_code error = llvm::sys::fs::copy_file(path, kept))
      failSystem("cannot keep the trained weights of {} in {}: {}", path, kept, error.message());
  diagnostics.warn(fmt::format("{} held other weights than the model's, such as trained ones; they "
                               "are kept in {}, for --load-weights",
                               path, kept));
}

} // namespace gradfuse
