#include "Data/Destinations.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/StagedFolder.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <cerrno>
#include <sys/stat.h>
#include <unistd.h>

namespace gradfuse {
namespace {

struct Destination {
  std::string_view flag;
  std::string path;
  /// The least that will be written.
  std::int64_t bytes = 0;
};

/// Such as /dev/null, which keeps nothing that could be lost.
bool isCharacterDevice(const std::string &path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode);
}

void requireWritable(const Destination &destination) {
  const std::string &path = destination.path;
  if (isFolder(path) || !isFolder(parentPath(path)))
    fail("cannot write {}: name a file in a folder that exists", path);
  if (::access(path.c_str(), W_OK) != 0 && errno != ENOENT)
    fail("cannot write {}: {}", path, lastSystemError());
  // To open a pipe for a trial would end its reader's input.
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return;
  try {
    OutputFile(path).requireRoom(destination.bytes);
  } catch (const Error &error) {
    fail("{}", error.what());
  }
}

std::vector<Destination> destinationsOf(const RunOptions &options, const StepInterface &step) {
  std::int64_t outputs = 0, weights = 0, state = 0, trained = 0;
  for (const auto &output : step.outputs)
    outputs += deviceBytes(output.second);
  for (const Port &port : step.ports) {
    if (port.role != Role::Input)
      (port.role == Role::Weight ? weights : state) += deviceBytes(port.type);
    if (port.isTrained())
      trained += deviceBytes(port.type);
  }
  std::vector<Destination> all{{"--outputs", options.outputs, outputs},
                               {"--save-weights", options.saveWeights, weights + state},
                               {"--save-trained", options.saveTrained, trained},
                               {"--save-model", options.saveModel, weights}};
  llvm::erase_if(all, [](const Destination &destination) {
    return destination.path.empty() || isCharacterDevice(destination.path);
  });
  return all;
}

} // namespace

void checkDestinations(const RunOptions &options, const StepInterface &step,
                       const StartingState &start, std::vector<std::string> read) {
  if (!options.saveTrained.empty() && !step.trains())
    fail("--save-trained has nothing to write: {} trains no weight; compile with --optimizer",
         options.path);
  const std::string folderWeights = joinPath(options.path, folder::weights);
  if (isFolder(options.path)) {
    llvm::append_range(read, StagedFolder::filesIn(options.path));
    llvm::erase_value(read, folderWeights);
    for (const std::string_view name : {folder::kernelGraph, folder::constants, folder::source})
      read.push_back(plainOrCompressed(joinPath(options.path, name)));
  }
  const std::vector<Destination> destinations = destinationsOf(options, step);
  for (const Destination &destination : destinations) {
    const auto refuseIfSame = [&](const std::string &other, std::string_view which) {
      if (!other.empty() && other != "-" && pathExists(other) &&
          isSameFile(destination.path, other))
        fail("{} {} would replace {}, {}; name another file", destination.flag, destination.path,
             other, which);
    };
    constexpr std::string_view isRead = "which this run reads";
    for (const std::string &path : read)
      refuseIfSame(path, isRead);
    const bool isCheckpoint = destination.flag == "--save-weights";
    if (!isCheckpoint)
      refuseIfSame(folderWeights, isRead);
    const bool isTrainedOnly = destination.flag == "--save-trained";
    for (const LoadedCheckpoint &loaded : start.checkpoints) {
      for (const std::string &path : loaded.paths) {
        if ((!isCheckpoint && !isTrainedOnly) || !loaded.isSafetensors)
          refuseIfSame(path, isRead);
        else if (!loaded.unused.empty())
          refuseIfSame(path, fmt::format("and lose {}, which this step does not have",
                                         quoteList(loaded.unused, 3)));
        else if (isTrainedOnly && !loaded.untrained.empty())
          refuseIfSame(path, fmt::format("and lose {}, which this step does not train",
                                         quoteList(loaded.untrained, 3)));
      }
    }
    for (const Destination &other : destinations) {
      if (&other < &destination && isSameFile(other.path, destination.path))
        fail("{} and {} name the same file", other.flag, destination.flag);
      if (other.flag == "--save-model" && isSameFile(other.path + ".data", destination.path))
        fail("{} {} is where a large model keeps its weights; name another file", destination.flag,
             destination.path);
    }
    requireWritable(destination);
  }
}

} // namespace gradfuse
