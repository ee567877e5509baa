#include "gradfuse/Program/Aliases.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {

static void checkFitsBuffer(const TensorEntry &tensor, const TensorEntry &base) {
  if (deviceBytes(tensor.type) != deviceBytes(base.type) || tensor.type.dtype != base.type.dtype)
    fail("tensor {} is {}, so it cannot lie in the buffer of {}, which is {}", quote(tensor.name),
         toString(tensor.type), quote(base.name), toString(base.type));
}

Aliases::Aliases(const KernelGraph &graph)
    : positions_(static_cast<unsigned>(graph.tensors.size())) {
  llvm::DenseMap<llvm::StringRef, const std::string *> origins;
  for (const RefPair &pair : graph.refPairs)
    if (!origins.try_emplace(pair.output, &pair.origin).second)
      fail("tensor {} is the output of two ref pairs", quote(pair.output));

  owners_.reserve(graph.tensors.size());
  for (const TensorEntry &tensor : graph.tensors) {
    const std::size_t position = owners_.size();
    std::size_t owner = position;
    if (const std::string *name = tensor.viewOf ? &*tensor.viewOf : origins.lookup(tensor.name)) {
      const std::size_t base = positionOf(*name);
      checkFitsBuffer(tensor, graph.tensors[base]);
      owner = owners_[base];
    }
    owners_.push_back(owner);
    positions_[tensor.name] = position;
  }
}

std::size_t Aliases::positionOf(llvm::StringRef name) const {
  const auto found = positions_.find(name);
  if (found == positions_.end())
    fail("tensor {} is used before it is defined", quote(name));
  return found->second;
}

} // namespace gradfuse
