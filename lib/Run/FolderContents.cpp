#include "FolderContents.h"

#include "Data/Fit.h"
#include "gradfuse/Driver/Adapters.h"
#include "gradfuse/Program/Aliases.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace {

/// Weights and state get their first values from `weights`.
void readPortsAndConstants(const FolderReader &reader, const KernelGraph &graph,
                           const LiteralMap &weights, LiteralMap &constants,
                           StepInterface &interface) {
  const std::string weightsPath = reader.pathOf(folder::weights);
  const std::string constantsPath = reader.pathOf(folder::constants);
  for (const TensorEntry &entry : graph.tensors) {
    if (entry.role == TensorRole::Temp || entry.role == TensorRole::Output || entry.viewOf)
      continue;
    Port port{.name = entry.name,
              .type = entry.type.plain(),
              .classes = entry.classes,
              .otherNames = entry.otherNames,
              .isShifted = entry.isShifted};
    if (entry.role == TensorRole::Weight || entry.role == TensorRole::State)
      port.role = entry.role == TensorRole::Weight ? Role::Weight : Role::State;
    if (entry.fill)
      port.initial = Literal(port.type.dtype, port.type.shape, entry.fill->bytes());
    else if (port.role == Role::Input)
      port.initial = findInFile(port, constants, constantsPath);
    else
      port.initial = findInFile(port, weights, weightsPath);

    if (entry.role != TensorRole::Constant)
      interface.ports.push_back(std::move(port));
    else if (!port.initial)
      fail("{} lacks the constant {}", constantsPath, quote(entry.name));
    else if (!entry.fill)
      constants.at(entry.name) = *port.initial;
  }
}

/// readKernelGraph has checked that every name is defined.
void readOutputsAndWrites(const KernelGraph &graph, StepInterface &interface) {
  llvm::StringMap<const TensorEntry *> entries;
  for (const TensorEntry &entry : graph.tensors)
    entries[entry.name] = &entry;
  for (const OutputEntry &output : graph.outputs)
    interface.outputs.emplace_back(output.name, entries[output.tensor]->type.plain());

  const Aliases aliases(graph);
  llvm::StringSet<> written;
  for (const RefPair &pair : writesOfEachStep(graph))
    written.insert(graph.tensors[aliases.ownerOf(aliases.positionOf(pair.origin))].name);
  for (Port &port : interface.ports)
    port.isWritten = written.contains(port.name);
}

/// A folder runs without its report, which is therefore read only if it may tell something.
std::optional<double> readAdapterScale(const FolderReader &reader, const StepInterface &interface) {
  const auto isAdapter = [](const Port &port) { return port.name.ends_with(adapterSuffixA); };
  if (llvm::none_of(interface.ports, isAdapter) || !pathExists(reader.pathOf(folder::report)))
    return std::nullopt;
  const std::vector<Adapter> adapters = readAdapters(reader.folder());
  return adapters.empty() ? std::nullopt : std::optional(adapters.front().scale);
}

} // namespace

const std::string &tensorOfOutput(const Program &program, std::size_t entry, std::size_t index) {
  const OutputEntry &first = program.graph().outputs[index];
  const auto isSame = [&](const OutputEntry &output) { return output.name == first.name; };
  return entry == 0 ? first.tensor
                    : llvm::find_if(program.entries[entry].graph.outputs, isSame)->tensor;
}

FolderContents readFolder(const FolderReader &reader) {
  FolderContents contents{reader.pathOf(folder::kernelGraph), reader.readProgram(), {}};
  LiteralMap weights = reader.readTensors(folder::weights);
  for (const EntryPoint &entry : contents.program.entries) {
    StepInterface own;
    readPortsAndConstants(reader, entry.graph, std::exchange(weights, {}),
                          contents.program.constants, own);
    readOutputsAndWrites(entry.graph, own);
    own.usesBatchStatistics = entry.graph.usesBatchStatistics;
    if (contents.interface.entries.empty())
      contents.interface = own;
    contents.interface.addEntry(entry.label, own);
  }
  contents.interface.adapterScale = readAdapterScale(reader, contents.interface);
  return contents;
}

} // namespace gradfuse
