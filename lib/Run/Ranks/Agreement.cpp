#include "Ranks/Agreement.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

std::string digestOfTensors(const LiteralMap &tensors) {
  std::string digest;
  for (const auto &[name, value] : tensors) {
    digest +=
        fmt::format("{} {} {}\n", name, toString(value.type()), stableHash(value.bytes().view()));
    releasePages(value.bytes());
  }
  return digest;
}

std::string digestOfFolder(const FolderContents &folder) {
  LiteralMap weights;
  for (const Port &port : folder.interface.ports)
    if (port.role != Role::Input && port.initial)
      weights.emplace(port.name, *port.initial);
  std::string digest = digestOfTensors(weights) + digestOfTensors(folder.program.constants);
  // The names of the kernels' files hold hashes of their bodies.
  for (const EntryPoint &entry : folder.program.entries)
    digest += writeKernelGraph(entry.graph);
  return digest;
}

/// Only rank 0 writes, so the paths may differ, but not which files there are.
std::string digestOfFlags(const RunOptions &options) {
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {} {}", options.steps.value_or(0),
                     options.epochs.value_or(0), options.saveEvery.value_or(0),
                     options.lrSchedule ? static_cast<int>(*options.lrSchedule) : -1,
                     options.warmup.value_or(-1), options.shuffle, options.seed, options.accuracy,
                     options.evaluates, options.trim, fmt::join(options.collect, " "),
                     options.outputs.empty(), options.saveWeights.empty(),
                     options.saveTrained.empty(), options.saveModel.empty());
}

std::string digestOfProgress(const StartingState &start) {
  const DataPosition data = start.position.value_or(DataPosition());
  const SchedulePosition schedule = start.schedule.value_or(SchedulePosition());
  return fmt::format("{} {} {} {} {} {}", data.fingerprint, data.step, data.ranks, schedule.flags,
                     schedule.step, schedule.steps);
}

/// The first rank whose digest is not that of rank 0, or zero.
std::int64_t firstDissenter(std::string_view digest, const Ranks &ranks) {
  const std::vector<std::uint64_t> hashes = ranks.gatherAll<std::uint64_t>(stableHash(digest));
  const auto other = llvm::find_if(hashes, [&](std::uint64_t hash) { return hash != hashes[0]; });
  return other == hashes.end() ? 0 : other - hashes.begin();
}

void requireSame(std::string_view digest, std::string_view what, std::string_view remedy,
                 Ranks &ranks) {
  if (const std::int64_t other = firstDissenter(digest, ranks); other > 0)
    ranks.together([&] { fail("ranks 0 and {} disagree on {}; {}", other, what, remedy); });
}

} // namespace

void requireAgreement(const RankSetup &setup, bool trains, Ranks &ranks,
                      const Diagnostics &diagnostics) {
  requireSame(digestOfFolder(setup.folder), "the folder",
              "compile it once, and give each machine a copy", ranks);
  constexpr std::string_view sameFile = "each rank needs the whole file, and takes its own rows";
  requireSame(digestOfTensors(setup.given.tensors), "the data", sameFile, ranks);
  requireSame(setup.validated != nullptr ? digestOfTensors(setup.validated->tensors) : "",
              "the data of --validate", sameFile, ranks);
  requireSame(digestOfFlags(setup.options), "the flags", "give each rank the same command", ranks);
  constexpr std::string_view sameCheckpoint = "give each rank the same --load-weights";
  requireSame(digestOfProgress(setup.start), "how far the checkpoint has come", sameCheckpoint,
              ranks);
  const std::string weights =
      setup.options.loadWeights.empty() ? "" : digestOfTensors(setup.start.values);
  if (!trains)
    requireSame(weights, "the weights", sameCheckpoint, ranks);
  else if (const std::int64_t other = firstDissenter(weights, ranks); other > 0)
    diagnostics.warn(fmt::format(
        "ranks 0 and {} have different --load-weights; all start from those of rank 0", other));
}

void requireOneKindOfFolder(bool isDataParallel, Ranks &ranks) {
  requireSame(isDataParallel ? "together" : "alone", "the folder",
              "only one of them has one that was compiled with --data-parallel", ranks);
}

void requireOneEngine(Engine engine, Ranks &ranks) {
  requireSame(engine == Engine::Native ? "native" : "reference", "the engine",
              "run the folder alone on each machine, to see what one of them lacks", ranks);
}

} // namespace gradfuse
