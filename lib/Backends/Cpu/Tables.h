// The data that tells the runtime what to do: buffers, ports and instructions. Their C types are in
// Runtime/MODEL_internal.h. Tables keep the C compiler's time independent of the number of
// launches.
#pragma once

#include "Loops/Nest.h"
#include "gradfuse/Backends/Cpu/CodeGen.h"

namespace gradfuse::codegen {

struct Tables {
  /// The definitions of the tables, and of gf_describe.
  std::string text;
  /// Those that the instructions call, by their numbers.
  std::vector<KernelCode> functions;
  /// For each kernel, with a kernel before those of its blocks.
  std::vector<double> flops;
};

Tables writeTables(const Program &program, const CodeGenOptions &options);

} // namespace gradfuse::codegen
