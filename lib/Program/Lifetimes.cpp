// Finds when each temp is in use. The arena is planned from this, and `inspect` shows it.
#include "gradfuse/Program/Program.h"

#include "gradfuse/Program/Aliases.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

class LifetimeWalk {
public:
  explicit LifetimeWalk(const KernelGraph &graph) : graph_(graph), aliases_(graph) {
    lifetimes_.reserve(graph.tensors.size());
    for (std::size_t tensor = 0; tensor < graph.tensors.size(); ++tensor)
      lifetimes_.push_back({tensor, unused, unused});
  }

  std::vector<TempLifetime> walk() && {
    visit(graph_.kernels);
    ++position_;
    for (const OutputEntry &output : graph_.outputs)
      use(output.tensor);
    llvm::erase_if(lifetimes_, [&](const TempLifetime &lifetime) {
      return lifetime.first == unused || graph_.tensors[lifetime.tensor].role != TensorRole::Temp;
    });
    return std::move(lifetimes_);
  }

private:
  static constexpr std::int64_t unused = -1;

  void visit(llvm::ArrayRef<KernelEntry> kernels) {
    for (const KernelEntry &kernel : kernels) {
      ++position_;
      use(kernel.outputs);
      if (!kernel.blocks.empty())
        visitBlocks(kernel);
      use(kernel.inputs);
    }
  }

  /// An If or While copies between its own tensors and its blocks' parameters and results, so all
  /// of these live until its last block has ended.
  void visitBlocks(const KernelEntry &kernel) {
    for (const BlockEntry &block : kernel.blocks)
      use(block.parameters);
    for (const BlockEntry &block : kernel.blocks)
      visit(block.kernels);
    for (const BlockEntry &block : kernel.blocks) {
      use(block.parameters);
      use(block.results);
    }
    use(kernel.outputs);
  }

  /// Keeps the tensors' buffers alive up to the current launch.
  void use(llvm::ArrayRef<std::string> names) {
    for (const std::string &name : names) {
      TempLifetime &lifetime = lifetimes_[aliases_.ownerOf(aliases_.positionOf(name))];
      if (lifetime.first == unused)
        lifetime.first = position_;
      lifetime.last = position_;
    }
  }

  const KernelGraph &graph_;
  Aliases aliases_;
  std::vector<TempLifetime> lifetimes_;
  std::int64_t position_ = -1;
};

} // namespace

std::vector<TempLifetime> tempLifetimes(const KernelGraph &graph) {
  return LifetimeWalk(graph).walk();
}

} // namespace gradfuse
