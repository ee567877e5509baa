#include "CodeGen.h"

#include "Facts.h"
#include "Library/Library.h"
#include "Writer/KernelWriter.h"
#include "gradfuse/Backends/Source/Files.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::codegen {

/// The build makes this of Runtime/.
llvm::ArrayRef<RuntimeFile> runtimeOfCpu();

namespace {

/// The line that fixes the floats in a vector. Without --cpu the C compiler's target decides.
std::string lanesLineOf(const SourceOptions &options) {
  using Choice = std::pair<std::string_view, int>;
  if (!options.cpu)
    return "";
  for (const auto &[name, lanes] : {Choice{"generic", 4}, {"avx2", 8}, {"avx512", 16}, {"neon", 4}})
    if (name == *options.cpu)
      return fmt::format("#define GF_LANES {}\n", lanes);
  fail("unknown --cpu {}; use generic, avx2, avx512 or neon", quote(*options.cpu));
}

Step stepInC(const Program &program, unsigned threads) {
  const MathLibrary library = program.graph().library;
  const auto write = [library](loops::LoweredKernel kernel) {
    return writeKernel(std::move(kernel), library);
  };
  return makeStep(program, {loweringFor(library), write}, threads);
}

/// Lets a product keep its b packed if that comes only from weights which no launch writes.
/// Products with the same b share the copy, also across entries.
void packFrozenWeights(const Program &program, Step &step) {
  llvm::DenseSet<std::size_t> written;
  for (std::size_t entry = 0; entry < program.entries.size(); ++entry)
    for (const RefPair &pair : writesOfEachStep(program.entries[entry].graph))
      written.insert(step.places.ofEntry(entry)[pair.origin].buffer);
  std::map<std::pair<std::string_view, std::vector<std::size_t>>, std::size_t> copies;
  const auto pack = [&](Instruction &call) {
    const KernelCode &function = step.functions[call.operand];
    std::vector<std::size_t> buffers;
    for (const std::size_t argument : function.packedArguments) {
      const Place &place = call.arguments[argument].place;
      if (place.owner->role != TensorRole::Weight || written.contains(place.buffer))
        return;
      buffers.push_back(place.buffer);
    }
    const auto [copy, isNew] = copies.try_emplace({function.packedForm, buffers}, copies.size());
    if (isNew)
      step.packedBytes.push_back(function.packedBytes);
    call.packed = copy->second;
  };
  for (EntryCode &entry : step.entries)
    for (Instruction &instruction : entry.instructions)
      if (instruction.action == Instruction::Action::Call &&
          step.functions[instruction.operand].packedBytes > 0)
        pack(instruction);
}

std::map<std::string, std::string> generateC(const Program &program, const SourceOptions &options) {
  Step step = stepInC(program, options.threads);
  if (program.graph().packsFrozenWeights)
    packFrozenWeights(program, step);
  ArenaParts arena{cpuFacts.allocationBytes(step.places.arenaEnd()), 0};
  for (const KernelCode &function : step.functions)
    arena.scratchBytes = std::max(arena.scratchBytes, function.scratchBytes);
  std::int64_t packedBytes = 0;
  for (const std::int64_t bytes : step.packedBytes)
    packedBytes += bytes;
  if (options.onScratch)
    options.onScratch(arena.scratchBytes + packedBytes);
  return sourceFiles(
      program, step, options,
      {.runtime = runtimeOfCpu(),
       .replacements = {{"/* CPU_CHOICE */\n", lanesLineOf(options)},
                        {"CPU_NAME", options.cpu.value_or("")},
                        {"LIBRARY_NAME", std::string(mathLibraryName(program.graph().library))}},
       .kernelFiles = 4,
       .kernelHeader = "_vectors.h",
       .kernelSuffix = ".c",
       .arena = arena});
}

} // namespace

const SourceWriter cWriter{
    .language = SourceLanguage::C,
    .checkOptions = [](const SourceOptions &options) { lanesLineOf(options); },
    .write = generateC,
    .kernelWork = [](const Program &program,
                     std::size_t entry) { return stepInC(program, 1).entries[entry].work; }};

} // namespace gradfuse::codegen
