#pragma once

#include "Loops/Nest.h"
#include "Lower/Lower.h"
#include "gradfuse/Program/Program.h"

#include <unordered_map>

namespace gradfuse::codegen {

/// The C functions of a kernel graph. Equal launches share one.
class Functions {
public:
  explicit Functions(const Program &program) : program_(program) {}

  /// The number of the function that runs the kernel on such tensors.
  std::size_t numberOf(const KernelEntry &kernel, Signature signature);
  /// The code of each, by its number. Zero threads means one for each core.
  std::vector<KernelCode> write(unsigned threads) const;

private:
  struct Launch {
    const KernelEntry *kernel;
    Signature signature;
    bool operator==(const Launch &other) const;
  };
  struct LaunchHash {
    std::size_t operator()(const Launch &launch) const;
  };

  Operation operationOf(const KernelEntry &kernel) const;

  const Program &program_;
  std::unordered_map<Launch, std::size_t, LaunchHash> numbers_;
};

} // namespace gradfuse::codegen
