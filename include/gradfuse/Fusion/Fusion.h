// The fuse stage groups ops into kernels. Its folders follow its phases: Lower/ breaks each node
// into primitives, Cluster/ groups them while Cost/ says that it pays, and Outline/ writes the
// groups back as Fused nodes. Policy/ reads the flags that steer them.
//
// Glossary:
//   primitive     An op that a code generator knows, such as Add or ReduceSum, on device shapes.
//   recipe        The primitives that one kind of node lowers to. Equal nodes share a recipe.
//   walk          The way a primitive runs through memory: element by element, reducing, fetching.
//   step          One use of a primitive in the graph, or one library call.
//   unit          The steps that one node of the source graph became.
//   kernel        The steps that run as one loop nest.
//   launch        One start of work on the device: a kernel, or several that run side by side.
//   home          The kernel that stores a step's result. Others may compute that step again.
//   span          A stretch of the unfused execution order that no kernel may reach beyond. There
//                 is only one, unless that would raise the peak of memory.
//   index map     For each iteration of a loop nest, the element of a tensor that it touches.
//   row           The iterations that share one result of a reduction.
//   pass          One run over a row. A row takes one more after each reduction that it reads.
//   stitching     Broadcasting a reduction's result again inside the kernel, as Softmax does.
//   prologue      Steps that a product's kernel runs to get an operand, a tile at a time.
//   epilogue      Steps that it runs on each tile of the result.
//   frame         The device axes on which the values of an op in a blocked format are laid out.
//   body          The graph inside a Fused node. It has one part for each kernel of the launch.
//   traits        The facts about a kernel by which a back end says whether its generator takes it.
//   policy        What the level, the flags and the back end's FusionRules allow.
#pragma once

#include "gradfuse/IR/NodeKinds.h"
#include "gradfuse/IR/Pass.h"
#include "gradfuse/Target/Backend.h"

namespace gradfuse {

struct FusionOptions {
  /// 0 to 3, from -O.
  int level = 2;
  /// MindSpore's flag string.
  std::string graphKernelFlags;
  bool explain = false;
  /// The pipeline sets these two.
  const Backend *backend = nullptr;
  /// Whether the library that the user chose runs prologues and epilogues.
  bool callsTakeTiles = true;
};

struct FusionReport {
  /// Under `explain`: a line for each edge that was left unfused.
  std::vector<std::string> unfusedEdges;
};

using FusionContext = PassContext<FusionOptions, FusionReport>;

llvm::ArrayRef<Pass<FusionContext>> fusePasses();

/// Under a vendor's library: rewrites or expands each op that the vendor has no operator for, and
/// takes apart each fused kernel that AKG would fail on.
void expandForLibrary(Graph &graph, const FusionOptions &options);

/// Counts the bytes that the launches of a graph read and write. Data that does not fit on chip
/// counts each time that it is read.
class TrafficCounter {
public:
  TrafficCounter(const Graph &graph, const DeviceFacts &target)
      : graph_(graph), target_(target), kinds_(graph) {}

  std::int64_t bytesMoved(const Node &node);

private:
  struct Cost {
    /// Of a fused kernel that is one loop nest.
    std::optional<std::int64_t> total;
    /// Of any other, beyond reading each operand and writing each result once.
    std::int64_t reread = 0;
  };

  const Graph &graph_;
  const DeviceFacts &target_;
  KindCache<Cost> kinds_;
};

/// The gravest objection to a finished kernel.
struct KernelVerdict {
  Objection::Severity severity = Objection::Severity::None;
  std::string reason{};

  bool isKnownToFail() const { return severity >= Objection::Severity::Refused; }
  /// Whether a compilation at that -O level keeps the kernel from AKG. -O0 leaves a given kernel as
  /// it is, unless it is known to fail.
  bool rejectsAt(int level) const {
    return severity > (level == 0 ? Objection::Severity::Unreliable : Objection::Severity::None);
  }
};

/// Holds a Fused node to the rules of one of AKG's processes.
KernelVerdict judgeKernel(const Node &fused, const FusionRules &rules, const DeviceFacts &facts);

/// Whether the op can become part of a fused kernel under those rules, at the default level.
bool isFusible(Op op, const FusionRules &rules);

} // namespace gradfuse
