#pragma once

#include "Loops/Nest.h"
#include "Lower/Lower.h"
#include "gradfuse/Plan/Plan.h"

#include <unordered_map>

namespace gradfuse::codegen {

/// The C functions of a kernel graph. Equal launches share one.
class Functions {
public:
  explicit Functions(const KernelBundle &bundle) : bundle_(bundle) {}

  /// The number of the function for the kernel. Takes the operation of `launch` from the kernel.
  std::size_t numberOf(const KernelEntry &kernel, Launch launch);
  const std::vector<KernelCode> &all() const { return functions_; }

private:
  Operation decode(const std::string &info) const;

  const KernelBundle &bundle_;
  std::vector<KernelCode> functions_;
  /// By all that tells launches apart; the attributes only by their hash.
  std::unordered_map<std::string, std::vector<std::pair<Attrs, std::size_t>>> known_;
};

} // namespace gradfuse::codegen
