// AKG's composite kernel JSON, in both directions.
//
// A kernel is a graph in the form that the body of a Fused node has: primitives on lowered types.
#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Whether the JSON has words for the operation's lowered operand types and sizes.
bool canDescribeToAkg(const Operation &operation, llvm::ArrayRef<Type> operands);

/// Whether the operation is one of AKG's primitives, outside blocked formats. Each back end narrows
/// this to what its process builds.
bool isAkgPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands);

/// Whether the lowered type is a matrix in blocks. A rank-1 tensor may have the label without them.
bool isNzMatrix(const Type &type);

struct AkgKernel {
  /// Equal kernels have equal names. The file is NAME.info.
  std::string name;
  std::string json;
};

/// Writes a Fused operation. The body's parameters, in order, are the kernel's inputs, and its
/// outputs the kernel's. Constants in the body must be uniform. If all parameters and outputs have
/// names of their own, those are the `tensor_name`s.
AkgKernel writeAkgKernel(const Operation &fused, TargetKind target);

/// Wraps kernels in a `multi_graph` envelope.
std::string writeAkgEnvelope(llvm::ArrayRef<AkgKernel> kernels);

/// Reads a kernel, or each one of an envelope, as a Fused operation. The body's header has the
/// kernel's name and target, and its parameters and outputs have their `tensor_name`s. Each
/// write to an input is a result with `fake_output`; those that the kernel does not list come last.
std::vector<Operation> readAkgKernels(std::string_view json);

/// A top-level graph of one Fused node from readAkgKernels, whose inputs and outputs are named as
/// the kernel's. An input that the kernel overwrites is an output too; a fake output is not.
Graph graphOfKernel(const Operation &fused);

/// One graph of an envelope's kernels, each from graphOfKernel. An input is the output of the same
/// name, if another kernel has one. Where names clash, the kernels are taken to be unrelated, and
/// the tensors of the Nth are named "N/NAME".
Graph joinKernels(llvm::ArrayRef<Graph> kernels);

} // namespace gradfuse
