// AKG's composite kernel JSON, in both directions.
//
// A kernel is a graph in the form that the body of a Fused node has: primitives on lowered types.
#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Whether AKG has this primitive on the target, with these attributes and lowered operand types.
bool isAkgPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands, TargetKind target);

struct AkgKernel {
  /// Equal kernels have equal names. The file is NAME.info.
  std::string name;
  std::string json;
};

/// Writes a Fused operation. The body's parameters, in order, are the kernel's inputs, and its
/// outputs the kernel's. Constants in the body have one finite element each.
AkgKernel writeAkgKernel(const Operation &fused, TargetKind target);

/// Wraps kernels in a `multi_graph` envelope.
std::string writeAkgEnvelope(llvm::ArrayRef<AkgKernel> kernels);

/// Reads a kernel, or each one of an envelope, as a Fused operation. The body's header has the
/// kernel's name and target, and its parameters and outputs have their `tensor_name`s.
std::vector<Operation> readAkgKernels(std::string_view json);

/// A top-level graph of one Fused node from readAkgKernels, whose inputs and outputs are named as
/// the kernel's. An input that the kernel overwrites is an output too; a fake output is not.
Graph graphOfKernel(const Operation &fused);

} // namespace gradfuse
