#include "FolderContents.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse {
namespace {

void readKernelFiles(const std::string &folder, const std::vector<KernelEntry> &kernels,
                     std::map<std::string, std::string> &files) {
  for (const KernelEntry &kernel : kernels) {
    if (kernel.op == Op::Fused && !files.contains(kernel.info))
      files[kernel.info] = mapFile(plainOrCompressed(joinPath(folder, kernel.info))).view();
    for (const BlockEntry &block : kernel.blocks)
      readKernelFiles(folder, block.kernels, files);
  }
}

LiteralMap readIfThere(const std::string &path) {
  return pathExists(path) ? readSafetensors(path) : LiteralMap();
}

void readPortsAndConstants(const std::string &folder, FolderContents &contents) {
  const std::string weightsPath = plainOrCompressed(joinPath(folder, folder::weights));
  const std::string constantsPath = plainOrCompressed(joinPath(folder, folder::constants));
  const LiteralMap weights = readIfThere(weightsPath);
  LiteralMap &constants = contents.bundle.constants = readIfThere(constantsPath);
  for (const TensorEntry &entry : contents.bundle.graph.tensors) {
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
      contents.signature.ports.push_back(std::move(port));
    else if (!port.initial)
      fail("{} lacks the constant {}", constantsPath, quote(entry.name));
    else if (!entry.fill)
      constants.at(entry.name) = *port.initial;
  }
}

/// readKernelGraph has checked that every name is defined.
void readOutputsAndWrites(const KernelGraph &graph, Signature &signature) {
  llvm::StringMap<const TensorEntry *> entries;
  for (const TensorEntry &entry : graph.tensors)
    entries[entry.name] = &entry;
  for (const OutputEntry &output : graph.outputs)
    signature.outputs.emplace_back(output.name, entries[output.tensor]->type.plain());

  llvm::StringMap<bool> viewsWeight;
  for (const TensorEntry &entry : graph.tensors) {
    const bool views =
        entry.viewOf ? viewsWeight.lookup(*entry.viewOf) : entry.role == TensorRole::Weight;
    viewsWeight[entry.name] = views;
  }
  for (const RefPair &pair : graph.refPairs)
    signature.trains |= viewsWeight.lookup(pair.origin);
}

} // namespace

FolderContents readFolder(const std::string &folder) {
  FolderContents contents;
  const std::string &path = contents.graphPath =
      plainOrCompressed(joinPath(folder, folder::kernelGraph));
  if (!pathExists(path))
    fail("{} has no {}; give a folder that `gradfuse compile` wrote", folder, folder::kernelGraph);
  const Bytes file = mapFile(path);
  KernelBundle &bundle = contents.bundle;
  bundle.graph = withContext([&] { return path; }, [&] { return readKernelGraph(file.view()); });
  readKernelFiles(folder, bundle.graph.kernels, bundle.kernelFiles);
  readPortsAndConstants(folder, contents);
  readOutputsAndWrites(bundle.graph, contents.signature);
  return contents;
}

} // namespace gradfuse
