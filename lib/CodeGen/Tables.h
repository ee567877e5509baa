// The data that tells the runtime what to do: buffers, ports and instructions. Their C types are in
// Runtime/MODEL_internal.h. Tables keep the C compiler's time independent of the number of
// launches.
#pragma once

#include "Functions.h"

namespace gradfuse::codegen {

struct Tables {
  /// The definitions of the tables, and of gf_describe.
  std::string text;
  /// For each kernel, with a kernel before those of its blocks.
  std::vector<double> flops;
};

/// `prefix` is the model's name. Adds the functions that the instructions call.
Tables writeTables(const KernelBundle &bundle, std::string_view prefix, Functions &functions);

} // namespace gradfuse::codegen
