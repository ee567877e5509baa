#include "FolderContents.h"

#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse {
namespace {

Operation readBody(const std::string &folder, const std::string &info) {
  const Bytes file = mapFile(plainOrCompressed(joinPath(folder, info)));
  const auto kernels =
      withContext([&] { return info; }, [&] { return readAkgKernels(file.view()); });
  if (kernels.size() != 1)
    fail("{} must hold one kernel, but holds {}", info, kernels.size());
  return kernels.front();
}

LiteralMap readIfThere(const std::string &path) {
  return pathExists(path) ? readSafetensors(path) : LiteralMap();
}

void readPortsAndConstants(const std::string &folder, FolderContents &contents) {
  const std::string weightsPath = plainOrCompressed(joinPath(folder, folder::weights));
  const std::string constantsPath = plainOrCompressed(joinPath(folder, folder::constants));
  const LiteralMap weights = readIfThere(weightsPath);
  LiteralMap &constants = contents.program.constants = readIfThere(constantsPath);
  for (const TensorEntry &entry : contents.program.graph().tensors) {
    if (entry.role == TensorRole::Temp || entry.role == TensorRole::Output || entry.viewOf)
      continue;
    Port port{.name = entry.name, .type = entry.type.plain(), .classes = entry.classes};
    if (entry.role == TensorRole::Weight || entry.role == TensorRole::State)
      port.role = entry.role == TensorRole::Weight ? Role::Weight : Role::State;
    if (entry.fill)
      port.initial = Literal(port.type.dtype, port.type.shape, entry.fill->bytes());
    else if (port.role == Role::Input)
      port.initial = findInFile(port, constants, constantsPath);
    else
      port.initial = findInFile(port, weights, weightsPath);

    if (entry.role != TensorRole::Constant)
      contents.interface.ports.push_back(std::move(port));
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

  llvm::StringMap<bool> viewsWeight;
  for (const TensorEntry &entry : graph.tensors) {
    const bool views =
        entry.viewOf ? viewsWeight.lookup(*entry.viewOf) : entry.role == TensorRole::Weight;
    viewsWeight[entry.name] = views;
  }
  for (const RefPair &pair : graph.refPairs)
    interface.trains |= viewsWeight.lookup(pair.origin);
}

} // namespace

FolderContents readFolder(const std::string &folder) {
  FolderContents contents;
  const std::string &path = contents.graphPath =
      plainOrCompressed(joinPath(folder, folder::kernelGraph));
  if (!pathExists(path))
    fail("{} has no {}; give a folder that `gradfuse compile` wrote", folder, folder::kernelGraph);
  const Bytes file = mapFile(path);
  Program &program = contents.program;
  program.entries.emplace_back().graph =
      withContext([&] { return path; }, [&] { return readKernelGraph(file.view()); });
  for (const KernelEntry *kernel : launchesInOrder(program.graph()))
    if (kernel->op == Op::Fused && !program.bodies.contains(kernel->info))
      program.bodies[kernel->info] = readBody(folder, kernel->info);
  readPortsAndConstants(folder, contents);
  readOutputsAndWrites(program.graph(), contents.interface);
  return contents;
}

} // namespace gradfuse
