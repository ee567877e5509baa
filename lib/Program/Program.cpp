#include "gradfuse/Program/Program.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {

static void appendLaunches(llvm::ArrayRef<KernelEntry> kernels,
                           std::vector<const KernelEntry *> &launches) {
  for (const KernelEntry &kernel : kernels) {
    launches.push_back(&kernel);
    for (const BlockEntry &block : kernel.blocks)
      appendLaunches(block.kernels, launches);
  }
}

std::vector<const KernelEntry *> launchesInOrder(const KernelGraph &graph) {
  std::vector<const KernelEntry *> launches;
  appendLaunches(graph.kernels, launches);
  return launches;
}

bool isDataParallel(const KernelGraph &graph) {
  return llvm::any_of(graph.kernels,
                      [](const KernelEntry &kernel) { return kernel.op == Op::AllReduce; });
}

std::vector<RefPair> writesOfEachStep(const KernelGraph &graph) {
  llvm::StringSet<> writtenOnce;
  for (const KernelEntry &kernel : graph.kernels)
    if (kernel.attrs.get(attr::once))
      writtenOnce.insert(kernel.outputs.begin(), kernel.outputs.end());
  std::vector<RefPair> pairs = graph.refPairs;
  std::erase_if(pairs, [&](const RefPair &pair) { return writtenOnce.contains(pair.output); });
  return pairs;
}

Operation Program::operationOf(const KernelEntry &kernel) const {
  return kernel.op == Op::Fused ? bodies.at(kernel.bodyFile) : Operation{kernel.op, kernel.attrs};
}

} // namespace gradfuse
