#include "CodeGen.h"

#include "Facts.h"
#include "Lanes.h"
#include "Library/Library.h"
#include "Writer/KernelWriter.h"
#include "gradfuse/Backends/Source/Files.h"
#include "gradfuse/Program/Memory.h"

#include <fmt/format.h>

namespace gradfuse::codegen {
/// The build makes this of Runtime/.
llvm::ArrayRef<RuntimeFile> runtimeOfGpu();
} // namespace gradfuse::codegen

namespace gradfuse::cuda {
namespace {

codegen::Step stepInCuda(const Program &program, unsigned threads) {
  return codegen::makeStep(program, {library, writeKernel}, threads);
}

/// The definition of gf_describe_schedule. It adds the lanes' scratch memory to the arena.
std::string scheduleText(const Lanes &lanes, codegen::ArenaParts &arena) {
  std::string orders;
  for (const auto &[lane, awaited] : lanes.orders)
    orders += fmt::format("\n      {{{}, {{{}}}}},", lane, fmt::join(awaited, ", "));
  Ints offsets;
  for (const std::int64_t bytes : lanes.scratchBytes) {
    offsets.push_back(arena.scratchBytes);
    arena.scratchBytes += bytes;
  }
  return fmt::format("\ngf_schedule gf_describe_schedule(void) {{\n"
                     "  static const gf_order {};\n  return (gf_schedule){{orders, {{{}}}}};\n}}\n",
                     orders.empty() ? "*const orders = NULL" : "orders[] = {" + orders + "}",
                     fmt::join(offsets, ", "));
}

std::map<std::string, std::string> generateCuda(const Program &program,
                                                const SourceOptions &options) {
  const codegen::Step step = stepInCuda(program, options.threads);
  codegen::SourceParts parts{.runtime = codegen::runtimeOfGpu(),
                             .kernelFiles = 8,
                             .kernelHeader = "_attention.cuh",
                             .kernelSuffix = ".cu",
                             .arena = {nativeFacts.allocationBytes(step.places.arenaEnd()), 0}};
  parts.moreTables = scheduleText(assignLanes(step), parts.arena);
  // The next batch arrives in a second buffer while the step runs.
  if (options.onScratch)
    options.onScratch(parts.arena.scratchBytes + memoryUseOf(program.entries, 0).inputs);
  return sourceFiles(program, step, options, parts);
}

} // namespace

const SourceWriter cudaWriter{
    .language = SourceLanguage::Cuda,
    .checkOptions = [](const SourceOptions &) {},
    .write = generateCuda,
    .kernelWork = [](const Program &program,
                     std::size_t entry) { return stepInCuda(program, 1).entries[entry].work; }};

} // namespace gradfuse::cuda
