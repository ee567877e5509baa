// Gives products and convolutions their epilogues and prologues, once the other kernels stand.
//
// Steps only ever move to a later kernel in one fixed order, so no cycle can arise.
#include "Cluster/Kernels.h"

#include "gradfuse/IR/DeviceShape.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

/// A smaller matrix stays in the cache on its way from one kernel to the next.
constexpr std::int64_t fewestJoinedElements = 1 << 15;
/// A prologue runs in each product that reads its result, and there several times.
constexpr std::size_t mostPrologueSteps = 24, mostCheapSteps = 8, mostPrologueReaders = 3;
/// Rows of at least this length, after a reduction, are the gradient of a vocabulary's logits.
constexpr std::int64_t shortestVocabulary = 2048;

class ProductJoiner {
public:
  explicit ProductJoiner(Kernels &kernels)
      : kernels_(kernels), graph_(kernels.graph), order_(kernels.order()),
        position_(kernels.all.size()) {
    for (std::uint32_t position = 0; position < order_.size(); ++position)
      position_[order_[position]] = position;
  }

  void run() {
    findLoaders();
    for (const KernelId id : order_)
      if (kernels_.isLibraryCall(id) && graph_.steps[kernels_.all[id].steps.front()].product)
        joinEpilogue(id);
    findLoaders();
    for (TensorId tensor = 0; tensor < graph_.tensors.size(); ++tensor)
      joinPrologue(tensor);
  }

private:
  void findLoaders() {
    loaders_.assign(graph_.tensors.size(), {});
    for (const KernelId id : order_)
      for (const TensorId input : kernels_.inputsOf(kernels_.all[id].steps))
        loaders_[input].push_back(id);
  }

  bool reads(StepId step, TensorId tensor) const {
    return llvm::any_of(graph_.steps[step].reads,
                        [&](const Read &read) { return read.tensor == tensor; });
  }

  /// Whether the steps can run in that kernel: their inputs exist by then, and are not overwritten
  /// until afterwards.
  bool canMove(StepsRef steps, KernelId id) const {
    const std::uint32_t span = kernels_.spanOf(kernels_.all[id]);
    return kernels_.all[id].weight + kernels_.weightOf(steps) <= maxKernelOps &&
           llvm::all_of(steps, [&](StepId step) { return kernels_.spanOf(step) == span; }) &&
           llvm::all_of(kernels_.inputsOf(steps), [&](TensorId input) {
             const KernelId home = kernels_.homeOf(input);
             const StepId overwriter = graph_.tensors[input].overwriter;
             return (home == none || position_[home] < position_[id]) &&
                    (overwriter == none || position_[kernels_.home[overwriter]] > position_[id]);
           });
  }

  void addSteps(KernelId id, StepsRef steps) {
    Kernel &kernel = kernels_.all[id];
    kernel.steps = unionOf(kernel.steps, steps);
    kernel.weight = kernels_.weightOf(kernel.steps);
  }

  static bool keepsLastAxis(const Primitive &primitive) {
    return !primitive.is(Op::Transpose) ||
           primitive.node->attrs.get(attr::perm).back() == primitive.type->rank() - 1;
  }

  /// Whether the step can work on one tile of the product's result after another.
  bool suitsEpilogue(StepId id, const Step &product) const {
    const Step &step = graph_.steps[id];
    const std::int64_t elements = product.product->extent;
    const std::int64_t columns = deviceShape(*product.product->type).back();
    if (step.primitive == nullptr || step.primitive->extent > elements)
      return false;
    if (step.is(Walk::Reduce))
      return step.primitive->resultMap == IndexMap::ofAxes({elements / columns, columns}, {1});
    return step.is(Walk::Store) || (step.is(Walk::Map) && keepsLastAxis(*step.primitive));
  }

  /// The product moves into the first kernel that reads its result.
  void joinEpilogue(KernelId id) {
    const StepId stepId = kernels_.all[id].steps.front();
    const Step &product = graph_.steps[stepId];
    if (product.product->extent < fewestJoinedElements || loaders_[product.result].empty() ||
        graph_.tensors[product.result].overwriter != none)
      return;
    const KernelId reader = loaders_[product.result].front();
    Kernel &kernel = kernels_.all[reader];
    if (!llvm::all_of(kernel.steps, [&](StepId step) { return suitsEpilogue(step, product); }) ||
        !canMove(stepId, reader))
      return;
    addSteps(reader, stepId);
    kernel.kept = kernel.nest.stitched ? product.result : none;
    kernels_.home[stepId] = reader;
    kernels_.all[id].steps.clear();
  }

  /// The steps that give a tensor from one other of its size, and from small ones.
  struct Prologue {
    Steps steps{};
    TensorId source = none;
    bool isCheap = true, followsReduction = false;
  };

  bool isStoredAtHome(TensorId tensor) const {
    const KernelId home = kernels_.homeOf(tensor);
    return home == none || kernels_.computes(kernels_.all[home].steps, tensor);
  }

  std::optional<Prologue> prologueOf(TensorId tensor) const {
    const std::int64_t elements = graph_.tensors[tensor].elements();
    const Steps &own = kernels_.all[kernels_.homeOf(tensor)].steps;
    Prologue prologue{{graph_.tensors[tensor].producer}};
    for (std::size_t next = 0; next < prologue.steps.size(); ++next) {
      const Step &step = graph_.steps[prologue.steps[next]];
      const bool isMap = step.is(Walk::Map) && keepsLastAxis(*step.primitive);
      if (next == mostPrologueSteps ||
          !(isMap || (step.primitive && step.primitive->is(Op::OneHot))))
        return std::nullopt;
      prologue.isCheap &= isCheap(step.primitive->node->op) || step.primitive->is(Op::Transpose);
      for (const Read &read : step.reads) {
        const StepTensor &input = graph_.tensors[read.tensor];
        const bool isLarge = input.elements() > elements / 8;
        const bool isComputed = kernels_.computes(own, read.tensor);
        if (isComputed && (isLarge || !isStoredAtHome(read.tensor))) {
          if (!llvm::is_contained(prologue.steps, input.producer))
            prologue.steps.push_back(input.producer);
        } else if (isLarge && !input.isInline) {
          if (prologue.source != none && prologue.source != read.tensor)
            return std::nullopt;
          prologue.source = read.tensor;
        } else {
          prologue.followsReduction |= isComputed && graph_.steps[input.producer].is(Walk::Reduce);
        }
      }
    }
    llvm::sort(prologue.steps);
    return prologue.source != none ? std::optional(prologue) : std::nullopt;
  }

  /// A prologue must not keep more in memory than it saves.
  bool pays(const Prologue &prologue, const StepTensor &result) const {
    const StepTensor &source = graph_.tensors[prologue.source];
    if (prologue.followsReduction)
      return result.type->rank() > 0 && result.type->dim(-1) >= shortestVocabulary;
    const bool isReplaced = loaders_[prologue.source].size() == 1 && source.bytes <= result.bytes;
    return prologue.isCheap && prologue.steps.size() <= mostCheapSteps &&
           (source.producer == none || source.escapes || isReplaced);
  }

  /// If only products read the tensor, each of them computes it for itself.
  void joinPrologue(TensorId id) {
    const StepTensor &tensor = graph_.tensors[id];
    const auto &loaders = loaders_[id];
    const auto onlyMultiplies = [&](KernelId loader) {
      return llvm::all_of(kernels_.all[loader].steps, [&](StepId step) {
        return !reads(step, id) || graph_.steps[step].product != nullptr;
      });
    };
    if (tensor.producer == none || tensor.escapes || tensor.overwriter != none ||
        tensor.elements() < fewestJoinedElements || loaders.empty() ||
        loaders.size() > mostPrologueReaders || !llvm::all_of(loaders, onlyMultiplies))
      return;
    const std::optional<Prologue> prologue = prologueOf(id);
    if (!prologue || !pays(*prologue, tensor) ||
        !llvm::all_of(loaders, [&](KernelId loader) { return canMove(prologue->steps, loader); }))
      return;
    for (const KernelId loader : loaders)
      addSteps(loader, prologue->steps);
  }

  Kernels &kernels_;
  const StepGraph &graph_;
  std::vector<KernelId> order_;
  std::vector<std::uint32_t> position_;
  /// The kernels that read each tensor from memory, in order.
  std::vector<llvm::SmallVector<KernelId, 2>> loaders_;
};

} // namespace

void joinProducts(Kernels &kernels) {
  if (kernels.graph.products.size() > 0)
    ProductJoiner(kernels).run();
}

} // namespace gradfuse::fusion
