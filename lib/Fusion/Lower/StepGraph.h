// The graph as fusion sees it: primitives and library calls that read and write buffers.
// Views do not appear. A view and its operand are one tensor, which each reader shapes as it likes.
#pragma once

#include "Lower/Recipe.h"
#include "Policy/Policy.h"

#include <unordered_map>

namespace gradfuse::fusion {

using StepId = std::uint32_t;
using TensorId = std::uint32_t;
/// Steps of one kernel, ascending, which is a topological order.
using Steps = llvm::SmallVector<StepId, 4>;
using StepsRef = llvm::ArrayRef<StepId>;
inline constexpr std::uint32_t none = UINT32_MAX;

struct Read {
  TensorId tensor = none;
  /// The source graph's value, which may be a view; null between the steps of one source node.
  ValueId source{};
  /// Whether the read goes through a view that may not be clustered.
  bool fenced = false;
};

struct Step {
  /// What the step computes; null for a library call.
  const Primitive *primitive = nullptr;
  const Node *source = nullptr;
  llvm::SmallVector<Read, 2> reads{};
  /// The tensor that the primitive or the product writes; none for any other library call.
  TensorId result = none;
  /// How many ops the step may add to a body, with the reshapes around it.
  int weight = 1;
  /// The step must run after the readers of what it overwrites, and before the steps that
  /// overwrite what it reads.
  llvm::SmallVector<StepId, 0> after{}, before{};
  /// For a library call that may take a prologue or an epilogue, its form in such a kernel.
  const Primitive *product = nullptr;

  const Primitive &form() const { return primitive != nullptr ? *primitive : *product; }
  bool is(Walk walk) const { return primitive != nullptr && primitive->walk == walk; }
  /// What a Store overwrites.
  TensorId target() const { return reads[1].tensor; }
};

struct StepTensor {
  const Type *type = nullptr;
  std::int64_t bytes = 0;
  StepId producer = none;
  /// The source graph's value, which is no view; null inside an expansion.
  ValueId source{};
  const Literal *constant = nullptr;
  /// A finite constant whose elements are all equal, which kernels hold as a number.
  bool isInline = false;
  /// Whether the tensor must reach memory even if no step reads it.
  bool escapes = false;
  /// The tensor that first had its buffer: itself, unless it is written in place.
  TensorId buffer = none;
  StepId overwriter = none;
  /// The steps that read the tensor, once for each read.
  llvm::SmallVector<StepId, 2> readers{};

  /// The number of elements, padding included.
  std::int64_t elements() const {
    return bytes / static_cast<std::int64_t>(byteWidth(type->dtype));
  }
};

/// The live steps that one source node became.
struct Unit {
  Steps steps{};
  /// Why the node stays a library call, if it does.
  Refusal refusal{};
  /// Whether the node is a single op. Alone in a kernel, it would gain nothing over the library.
  bool isSingleOp = false;
};

class StepGraph {
public:
  TensorId addTensor(const Type &type, StepId producer = none, ValueId source = {});
  /// Equal constants of equal type are one tensor.
  TensorId addConstant(const Literal &value, const Type &type, ValueId source = {});
  StepId addStep(Step step);
  /// Adds a step for each primitive, and returns the tensor of each output.
  llvm::SmallVector<TensorId> addRecipe(const Recipe &recipe, llvm::ArrayRef<Read> operands,
                                        const Node &source);
  TensorId addStore(const Primitive &store, TensorId value, Read target, const Node &source);
  void addOrder(StepId first, StepId second);

  StableVector<Step> steps;
  StableVector<StepTensor> tensors;
  /// The unit of each source node, by its index. Constants, views and dead nodes have no steps.
  std::vector<Unit> units;
  /// The tensor of each source value, by its index.
  std::vector<TensorId> tensorOf;
  StableVector<Recipe> recipes;
  /// What Step::product points to. Its node and types are those of the source graph.
  StableVector<Primitive> products;

private:
  Read beforeBroadcast(const Read &read) const;

  std::unordered_multimap<std::uint64_t, TensorId> constants_;
};

/// Expands and lowers what the policy lists. The result points into `graph`.
StepGraph expandToSteps(const Graph &graph, const Policy &policy);

} // namespace gradfuse::fusion
