// Decides whether a set of steps is one loop nest, and what that nest moves.
//
// The nest runs over the largest step. Every value gets an index map from it, and a value that is
// computed in the kernel must be read where it is computed. Reductions whose results the kernel
// reads divide the nest into rows, and each row into passes: one more pass after each of them.
// Other reductions only accumulate on the side.
#pragma once

#include "Lower/StepGraph.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse::fusion {

struct LoopNest {
  /// Why the steps are not one loop nest. If this is set, the other members mean nothing.
  Refusal refusal{};
  /// The number of iterations.
  std::int64_t extent = 0;
  /// The bytes that the nest reads from memory and writes to it.
  std::int64_t bytes = 0;
  /// The part of the memory bandwidth that its rows can use.
  double occupancy = 1;
  /// The inputs that are read from memory more than once.
  llvm::SmallVector<TensorId, 2> reread{};
  /// Whether a reduction's result is broadcast again.
  bool stitched = false;
  /// What the code generator has against the steps. Alone, it leaves the members above valid.
  Objection objection{};

  double seconds(const DeviceFacts &facts) const {
    return facts.launchSeconds + static_cast<double>(bytes) / (facts.bytesPerSecond * occupancy);
  }
};

/// The part of the bandwidth that a kernel can use if no two cores share one of those rows.
double occupancyOf(const IndexMap &rows, const DeviceFacts &facts);

/// Whether a result goes to memory, given how often the kernel itself reads it.
using IsStored = llvm::function_ref<bool(TensorId tensor, std::size_t readsInside)>;

/// Keeps its tables between calls, so that one call takes time in the size of the kernel only, and
/// little if it has seen a kernel of that form.
class NestAnalysis {
public:
  /// Without `rules`, no nest meets an objection.
  NestAnalysis(const StepGraph &graph, const DeviceFacts &facts, const FusionRules *rules)
      : graph_(graph), facts_(facts), rules_(rules), slotOf_(graph.tensors.size(), none) {}

  LoopNest analyze(StepsRef steps, IsStored isStored);

private:
  /// A tensor that the kernel touches.
  struct Slot {
    TensorId tensor = none;
    bool computed = false;
    bool cropped = false;
    bool stored = false;
    bool placed = false;
    /// An input that is read under several maps, or by a rule of its own.
    bool scattered = false;
    bool broadcast = false;
    /// Whether the kernel computes on with the value, beyond converting it for memory.
    bool feeds = false;
    /// The first pass in which it is known, and a bit for each pass that needs it.
    int ready = 0;
    std::uint64_t passes = 0;
    std::size_t reads = 0;
    /// The bytes of an input that are read besides those that its map covers.
    std::int64_t extraBytes = 0;
    IndexMap map{};
  };
  struct Member {
    const Step *step = nullptr;
    /// The slot of each read; none for an inline constant.
    llvm::SmallVector<std::uint32_t, 3> operands{};
    std::uint32_t result = none;
    bool placed = false;

    const Primitive &primitive() const { return *step->primitive; }
  };

  // AssignMaps.cpp
  void collect(StepsRef steps);
  std::uint32_t slotFor(TensorId tensor);
  void placeAll();
  void place(Member &member, const IndexMap &map);
  void placeSlot(Slot &slot, const IndexMap &map);
  void placeSlot(Slot &slot, const IndexMap &toMember, const IndexMap &toSlot);
  bool placeByOperand(Member &member, bool computed);
  bool placeByNeighbour(Member &member);
  bool placeByGuess();
  void checkCuts();

  // Traits.cpp
  void askRules();
  void countPrimitives(KernelTraits &traits) const;
  void compareShapes(KernelTraits &traits) const;
  bool isDisconnected() const;
  bool readsOverwritten() const;

  // LoopNest.cpp
  void analyzeCollected();
  void describeForm();
  void analyzeOrRecall();
  void findPasses();
  void findRows();
  void checkProducts();
  void checkStores();
  void markPasses();
  void countBytes();
  std::int64_t bytesOf(const Slot &slot) const { return graph_.tensors[slot.tensor].bytes; }
  std::int64_t rowBytesOf(const Slot &slot) const;
  void refuse(const char *detail);

  const StepGraph &graph_;
  const DeviceFacts &facts_;
  const FusionRules *rules_;
  std::vector<std::uint32_t> slotOf_;
  std::vector<Slot> slots_;
  std::vector<Member> members_;
  /// The map of a value that has one element for each row.
  const IndexMap *rows_ = nullptr;
  LoopNest nest_;

  /// All that the analysis of a kernel without a Store depends on.
  using Form = std::vector<std::uint64_t>;
  Form form_;
  /// The forms that have been analyzed. Their nests name slots in place of tensors.
  StableVector<std::pair<Form, LoopNest>> known_;
  HashIndex knownIndex_;
  std::size_t knownWords_ = 0;
};

} // namespace gradfuse::fusion
