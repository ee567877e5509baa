// The data that tells the runtime what to do: buffers, ports and instructions. Their C types are in
// Runtime/MODEL_internal.h. Tables keep the C compiler's time independent of the number of
// launches.
#pragma once

#include "CodeGen.h"
#include "Writer/KernelWriter.h"

namespace gradfuse::codegen {

struct Tables {
  /// The definitions of the tables, and of gf_describe.
  std::string text;
  /// The functions that the instructions call, by their numbers.
  std::vector<KernelCode> functions;
  /// For each launch. An If or While comes before the launches of its blocks.
  std::vector<KernelWork> work;
};

Tables writeTables(const Program &program, const CodeGenOptions &options);

} // namespace gradfuse::codegen
