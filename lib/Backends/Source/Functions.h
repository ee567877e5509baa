#pragma once

#include "gradfuse/Backends/Source/KernelCode.h"
#include "gradfuse/Loops/Loops.h"
#include "gradfuse/Program/Program.h"

#include <unordered_map>

namespace gradfuse::codegen {

/// The C functions of a program. Launches of one kernel on tensors of the same types share one.
class Functions {
public:
  Functions(const Program &program, const KernelPrinter &printer)
      : program_(program), printer_(printer) {}

  /// The number of the function that runs the kernel on such tensors.
  std::size_t numberOf(const KernelEntry &kernel, loops::LaunchTensors tensors);
  /// Writes the code of each function, by its number. Zero threads means the default.
  std::vector<KernelCode> write(unsigned threads) const;

private:
  /// All that a function's code depends on.
  struct FunctionKey {
    const KernelEntry *kernel;
    loops::LaunchTensors tensors;
    bool operator==(const FunctionKey &other) const;
  };
  struct FunctionKeyHash {
    std::size_t operator()(const FunctionKey &key) const;
  };

  KernelCode writeFunction(const FunctionKey &key) const;

  const Program &program_;
  const KernelPrinter &printer_;
  std::unordered_map<FunctionKey, std::size_t, FunctionKeyHash> numbers_;
};

} // namespace gradfuse::codegen
