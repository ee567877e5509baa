#include "gradfuse/Program/Program.h"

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

Operation Program::operationOf(const KernelEntry &kernel) const {
  return kernel.op == Op::Fused ? bodies.at(kernel.bodyFile) : Operation{kernel.op, kernel.attrs};
}

} // namespace gradfuse
