#include "gradfuse/Program/FolderReader.h"

#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Interchange/Akg.h"

namespace gradfuse {

FolderReader::FolderReader(std::string folder)
    : folder_(std::move(folder)),
      lock_(std::make_shared<FolderLock>(folder_, /*isExclusive=*/false)) {
  if (!pathExists(pathOf(folder::kernelGraph)))
    fail("{} is no compiled folder: it has no {}; make one with `gradfuse compile MODEL -o DIR`",
         folder_, folder::kernelGraph);
}

std::string FolderReader::pathOf(std::string_view name) const {
  return plainOrCompressed(joinPath(folder_, name));
}

Program FolderReader::readProgram() const {
  Program program;
  program.entries = readEntries();
  for (const EntryPoint &entry : program.entries)
    for (const KernelEntry *kernel : launchesInOrder(entry.graph))
      if (kernel->op == Op::Fused && !program.bodies.contains(kernel->bodyFile))
        program.bodies.emplace(kernel->bodyFile, readBody(kernel->bodyFile));
  program.constants = readTensors(folder::constants);
  return program;
}

std::vector<EntryPoint> FolderReader::readEntries() const {
  std::vector<EntryPoint> entries;
  std::vector<EntryLabel> labels;
  do {
    const std::size_t index = entries.size();
    read(folder::ofEntry(index, folder::kernelGraph), [&](std::string_view json) {
      EntryPoint &entry = entries.emplace_back();
      entry.graph = readKernelGraph(json, index == 0 ? &labels : nullptr);
      entry.lifetimes = tempLifetimes(entry.graph);
      entry.label = labels.empty() ? EntryLabel{onlyEvaluates(entry.graph)} : labels[index];
      if (index > 0)
        requireSharedInterface(entries.front(), entry);
    });
  } while (entries.size() < labels.size());
  return entries;
}

static Operation parseNativeBody(std::string_view text) {
  const Graph graph = parseGraph(text);
  if (graph.nodes().size() != 1 || graph.nodes()[0].op != Op::Fused ||
      graph.nodes()[0].operands != graph.parameterValues())
    fail("the file must hold one Fused node, which reads the graph's parameters in order");
  return graph.nodes()[0];
}

Operation FolderReader::readBody(const std::string &file) const {
  if (isNativeBody(file))
    return read(file, parseNativeBody);
  return read(file, [](std::string_view json) {
    std::vector<Operation> kernels = readAkgKernels(json);
    if (kernels.size() != 1)
      fail("the file must hold one kernel, but holds {}", kernels.size());
    return std::move(kernels.front());
  });
}

LiteralMap FolderReader::readTensors(std::string_view name) const {
  const std::string path = pathOf(name);
  return pathExists(path) ? readSafetensors(path) : LiteralMap();
}

} // namespace gradfuse
