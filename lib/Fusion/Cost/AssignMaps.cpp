// Gives each value of a kernel its index map from the kernel's loop nest.
#include "Cost/LoopNest.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::fusion {
namespace {
constexpr const char *unequalCuts = "the two sides divide an axis differently";
} // namespace

std::uint32_t NestAnalysis::slotFor(TensorId tensor) {
  std::uint32_t &index = slotOf_[tensor];
  if (index >= slots_.size() || slots_[index].tensor != tensor) {
    index = slots_.size();
    slots_.emplace_back().tensor = tensor;
  }
  return index;
}

void NestAnalysis::collect(StepsRef steps) {
  members_.reserve(steps.size());
  slots_.reserve(3 * steps.size());
  for (const StepId id : steps) {
    const Step &step = graph_.steps[id];
    const Primitive &primitive = *step.primitive;
    Member &member = members_.emplace_back();
    member.step = &step;
    for (std::size_t index = 0; index < step.reads.size(); ++index) {
      const Read &read = step.reads[index];
      const StepTensor &tensor = graph_.tensors[read.tensor];
      member.operands.push_back(tensor.isInline ? none : slotFor(read.tensor));
      if (tensor.isInline)
        continue;
      Slot &slot = slots_[member.operands.back()];
      ++slot.reads;
      if (slot.computed && read.fenced)
        nest_.refusal = Refusal::flag("the reshape between them may not be clustered");
      if (slot.cropped && !step.is(Walk::Store))
        refuse("padding is cut or added only on the way to memory");
      if (index < primitive.operandMaps.size() || step.is(Walk::Store))
        continue;
      if (slot.computed)
        refuse("the consumer takes its operands from memory");
      slot.scattered = true;
      slot.extraBytes +=
          bytesRead(primitive.node->op, index, tensor.bytes, graph_.tensors[step.result].bytes);
    }
    member.result = slotFor(step.result);
    slots_[member.result].computed = true;
    slots_[member.result].cropped =
        step.is(Walk::Crop) ||
        (step.is(Walk::Store) && member.operands[0] != none && slots_[member.operands[0]].cropped);
    nest_.extent = std::max(nest_.extent, primitive.extent);
  }
}

void NestAnalysis::placeSlot(Slot &slot, const IndexMap &map) {
  if (!slot.placed) {
    slot.placed = true;
    slot.map = map;
  } else if (slot.map != map) {
    if (slot.computed)
      refuse("a value would be read at another position than where it is computed");
    slot.scattered = true;
    slot.extraBytes += bytesOf(slot);
  }
}

void NestAnalysis::placeSlot(Slot &slot, const IndexMap &toMember, const IndexMap &toSlot) {
  // Most tensors are walked in the member's own order.
  if (toSlot.isIdentity() && toSlot.count() == toMember.count())
    placeSlot(slot, toMember);
  else if (const std::optional<IndexMap> map = toMember.then(toSlot))
    placeSlot(slot, *map);
  else
    refuse(unequalCuts);
}

/// `map` leads from the kernel's nest to the member's own.
void NestAnalysis::place(Member &member, const IndexMap &map) {
  const Primitive &primitive = member.primitive();
  member.placed = true;
  for (std::size_t index = 0; index < primitive.operandMaps.size(); ++index) {
    if (member.operands[index] == none)
      continue;
    Slot &slot = slots_[member.operands[index]];
    const IndexMap &operandMap = primitive.operandMaps[index];
    slot.broadcast |= operandMap.count() < primitive.extent;
    placeSlot(slot, map, operandMap);
  }
  // A value keeps its map when its padding changes.
  if (primitive.walk == Walk::Reduce)
    placeSlot(slots_[member.result], map, primitive.resultMap);
  else
    placeSlot(slots_[member.result], map);
}

/// Follows an operand that the member reads one to one.
bool NestAnalysis::placeByOperand(Member &member, bool computed) {
  const Primitive &primitive = member.primitive();
  for (std::size_t index = 0; index < primitive.operandMaps.size(); ++index) {
    if (member.operands[index] == none)
      continue;
    const Slot &slot = slots_[member.operands[index]];
    const IndexMap &operandMap = primitive.operandMaps[index];
    if (!slot.placed || slot.computed != computed || operandMap.count() != primitive.extent)
      continue;
    if (primitive.walk == Walk::Store) {
      member.placed = true;
      placeSlot(slots_[member.result], slot.map);
    } else if (const std::optional<IndexMap> map = slot.map.then(operandMap.inverse())) {
      place(member, *map);
    } else {
      refuse(unequalCuts);
    }
    return true;
  }
  return false;
}

/// Places the member by a value of the kernel that is placed already, if one decides.
bool NestAnalysis::placeByNeighbour(Member &member) {
  if (member.placed)
    return false;
  const Slot &result = slots_[member.result];
  if (!result.placed || member.step->is(Walk::Reduce) || member.step->is(Walk::Crop))
    return placeByOperand(member, true);
  place(member, IndexMap(result.map));
  return true;
}

/// Where no computed value decides, a step follows a shared input, or else the nest itself.
bool NestAnalysis::placeByGuess() {
  const auto isOpenAndLargest = [&](const Member &member) {
    return !member.placed && member.primitive().extent == nest_.extent;
  };
  bool progress = false;
  for (Member &member : members_)
    if (isOpenAndLargest(member))
      progress |= placeByNeighbour(member) || placeByOperand(member, false);
  if (progress)
    return true;

  // A reduction goes first, so that what is broadcast against its result lines up with it.
  auto first = llvm::find_if(members_, [&](const Member &member) {
    return isOpenAndLargest(member) && member.step->is(Walk::Reduce);
  });
  if (first == members_.end())
    first = llvm::find_if(members_, isOpenAndLargest);
  if (first != members_.end()) {
    place(*first, IndexMap::identity(nest_.extent));
    return true;
  }
  return llvm::any_of(
      members_, [&](Member &member) { return !member.placed && placeByOperand(member, false); });
}

void NestAnalysis::placeAll() {
  const auto isPlaced = [](const Member &member) { return member.placed; };
  bool progress = false;
  while (!nest_.refusal && !llvm::all_of(members_, isPlaced)) {
    if (!progress && !placeByGuess())
      return refuse("the two sides have no loop nest in common");
    progress = false;
    for (Member &member : members_)
      progress |= placeByNeighbour(member);
    for (Member &member : llvm::reverse(members_))
      progress |= placeByNeighbour(member);
  }
}

/// The places at which the maps cut the nest must divide one another, to be loops.
void NestAnalysis::checkCuts() {
  llvm::SmallVector<std::int64_t, 16> cuts;
  for (const Slot &slot : slots_)
    for (const IndexMap::Run &run : slot.map.runs())
      for (const std::int64_t cut : {run.stride, run.stride * run.size})
        if (!llvm::is_contained(cuts, cut))
          cuts.push_back(cut);
  llvm::sort(cuts);
  for (std::size_t index = 1; index < cuts.size(); ++index)
    if (cuts[index] % cuts[index - 1] != 0)
      return refuse(unequalCuts);
}

} // namespace gradfuse::fusion
