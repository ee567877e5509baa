#include "gradfuse/Program/Profile.h"

#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <nlohmann/json.hpp>

namespace gradfuse {

/// A kernel's name holds the hash of its body, and its bytes follow from its shapes.
static std::string fingerprintOf(const KernelGraph &graph) {
  std::string text(mathLibraryName(graph.library));
  for (const KernelEntry *kernel : launchesInOrder(graph))
    text += fmt::format(" {} {}", kernel->name, kernel->bytesMoved);
  return std::to_string(stableHash(text));
}

void writeProfile(const std::string &folder, const KernelGraph &graph,
                  llvm::ArrayRef<double> seconds) {
  const Json profile{{"kernels", fingerprintOf(graph)}, {"seconds", seconds.vec()}};
  writeFile(joinPath(folder, folder::profile), profile.dump() + "\n");
}

std::vector<double> readProfile(const FolderReader &reader, const KernelGraph &graph) {
  std::vector<double> seconds;
  const auto read = [&](const Json &profile) {
    if (profile.at("kernels") != fingerprintOf(graph))
      return;
    profile.at("seconds").get_to(seconds);
    if (seconds.size() != launchesInOrder(graph).size() ||
        llvm::any_of(seconds, [](double time) { return time < 0; }))
      fail("it does not hold a time for each kernel; run with --profile again");
  };
  if (pathExists(reader.pathOf(folder::profile)))
    reader.read(folder::profile, [&](std::string_view text) { readJson(text, read); });
  return seconds;
}

} // namespace gradfuse
