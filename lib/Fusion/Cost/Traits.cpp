// Describes a placed kernel in the terms in which a back end says what its code generator takes.
#include "Cost/LoopNest.h"

#include <llvm/ADT/IntEqClasses.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

Shape withoutOnes(Shape shape) {
  llvm::erase_value(shape, 1);
  return shape;
}

bool reduceAlike(const Primitive &a, const Primitive &b) {
  return a.operandTypes[0]->shape == b.operandTypes[0]->shape && a.type->shape == b.type->shape &&
         a.node->attrs.get(attr::axes) == b.node->attrs.get(attr::axes);
}

KernelTraits::Rows rowsOf(const Primitive &reduction) {
  KernelTraits::Rows rows{.count = reduction.type->elements(), .adjacent = 1};
  rows.length = reduction.extent / rows.count;
  for (const IndexMap::Run &run : reduction.resultMap.runs())
    if (run.stride == 1)
      rows.adjacent = run.size;
  rows.keptAxes = static_cast<int>(withoutOnes(reduction.type->shape).size());
  rows.reducedAxes = static_cast<int>(reduction.node->attrs.get(attr::axes).size());
  rows.areContiguous = reduction.resultMap == IndexMap::ofAxes({rows.count, rows.length}, {0});
  return rows;
}

int &counterOf(const Primitive &primitive, KernelTraits &traits) {
  if (primitive.is(Op::Transpose) || primitive.is(Op::TransData))
    return primitive.is(Op::Transpose) ? traits.transposes : traits.transData;
  switch (primitive.walk) {
  case Walk::Map:
    return traits.elementwise;
  case Walk::Reduce:
    return traits.reductions;
  case Walk::Product:
    return traits.products;
  default:
    return traits.fetches;
  }
}

/// Whether the body will get a BroadcastTo before this Select, which takes one number as it is.
bool needsBroadcast(const Primitive &select, llvm::ArrayRef<std::uint32_t> slots) {
  const auto isSmaller = [&](std::size_t index) {
    return select.operandTypes[index]->shape != select.type->shape;
  };
  return llvm::count(slots, none) > 1 || isSmaller(0) || (isSmaller(1) && slots[1] != none) ||
         (isSmaller(2) && slots[2] != none);
}

} // namespace

void NestAnalysis::countPrimitives(KernelTraits &traits) const {
  const Primitive *firstReduction = nullptr;
  llvm::SmallVector<Op, 64> makers(slots_.size(), Op::Constant);
  llvm::SmallVector<bool, 64> isFinal(slots_.size(), false);
  for (const Member &member : members_) {
    const Primitive &primitive = member.primitive();
    const Slot &result = slots_[member.result];
    const Op maker = member.operands[0] == none ? Op::Constant : makers[member.operands[0]];
    makers[member.result] = primitive.onlyCopies() ? maker : primitive.node->op;
    traits.overwrites |= primitive.walk == Walk::Store;
    if (result.stored && result.ready == 0)
      ++(result.map.count() < nest_.extent ? traits.smallerResults : traits.wholeResults);
    isFinal[member.result] = result.stored && result.map.count() == nest_.extent;
    for (const std::uint32_t operand : member.operands)
      if (operand != none)
        isFinal[operand] = false;
    if (primitive.onlyCopies())
      continue;

    ++counterOf(primitive, traits);
    traits.chain.emplace_back(primitive.node->op, maker);
    if (primitive.walk == Walk::Product) {
      traits.multipliesUnlikeRanks |=
          primitive.operandTypes[0]->rank() != primitive.operandTypes[1]->rank();
      traits.transposesFirstFactor |= primitive.node->attrs.get(attr::transposeA);
    }
    traits.computesBool |= primitive.type->dtype == DType::Bool && !primitive.is(Op::BroadcastTo);
    if (primitive.is(Op::Select) && needsBroadcast(primitive, member.operands))
      traits.chain.emplace_back(Op::BroadcastTo, Op::Constant);
    traits.usesReduction |= result.ready > (primitive.walk == Walk::Reduce ? 1 : 0);
    // OneHot's other operands are its on and off values, which must be numbers.
    const std::size_t fetched = primitive.is(Op::OneHot) ? 1 : member.operands.size();
    traits.fetchesNumber |=
        primitive.walk == Walk::Fetch &&
        llvm::is_contained(llvm::ArrayRef<std::uint32_t>(member.operands).take_front(fetched),
                           none);
    if (primitive.walk != Walk::Reduce)
      continue;
    if (firstReduction == nullptr) {
      firstReduction = &primitive;
      traits.rows = rowsOf(primitive);
    }
    traits.reducesDifferently |=
        primitive.extent != nest_.extent || !reduceAlike(*firstReduction, primitive);
  }
  traits.finalResults = static_cast<int>(llvm::count(isFinal, true));
}

void NestAnalysis::compareShapes(KernelTraits &traits) const {
  llvm::SmallVector<const Shape *, 32> shapes(slots_.size());
  for (const Member &member : members_) {
    const Primitive &primitive = member.primitive();
    const bool copies = primitive.onlyCopies();
    for (std::size_t index = 0; !copies && index < member.operands.size(); ++index) {
      if (member.operands[index] == none)
        continue;
      const Shape &read = primitive.operandTypes[index]->shape;
      const bool isMapped = index < primitive.operandMaps.size();
      if (const std::int64_t count =
              isMapped ? primitive.operandMaps[index].count() : primitive.extent;
          count < primitive.extent) {
        traits.broadcasts |= count > 1;
        traits.broadcastsDeepScalar |= count == 1 && read.size() > 1;
      }
      const Shape *&known = shapes[member.operands[index]];
      if (!known)
        known = &read;
      else if (*known != read)
        (withoutOnes(*known) == withoutOnes(read) ? traits.squeezes : traits.reshapes) = true;
      traits.scatters |= isMapped && slots_[member.operands[index]].scattered;
    }
    const bool passesOn = copies && member.operands[0] != none;
    shapes[member.result] = passesOn ? shapes[member.operands[0]] : &primitive.type->shape;
  }
}

bool NestAnalysis::isDisconnected() const {
  llvm::IntEqClasses groups(slots_.size());
  for (const Member &member : members_)
    for (const std::uint32_t operand : member.operands)
      if (operand != none && slots_[operand].computed)
        groups.join(operand, member.result);
  return llvm::any_of(members_, [&](const Member &member) {
    return groups.findLeader(member.result) != groups.findLeader(members_.front().result);
  });
}

/// AKG computes an assigned value straight into its target's buffer, and orders the results only by
/// what they read of one another. A value that is not stored is computed anew for each result.
bool NestAnalysis::readsOverwritten() const {
  const auto overwrites = [&](const Member &member) {
    return member.step->is(Walk::Store) && !slots_[member.operands[1]].computed;
  };
  if (llvm::none_of(members_, overwrites))
    return false;
  llvm::SmallVector<bool, 64> inMemory;
  for (const Slot &slot : slots_)
    inMemory.push_back(slot.stored);
  for (const Member &store : llvm::make_filter_range(members_, overwrites))
    if (const std::uint32_t value = store.operands[0]; value != none && slots_[value].computed)
      inMemory[value] |=
          graph_.tensors[slots_[value].tensor].type->shape == store.primitive().type->shape;

  const auto valuesRead = [](const Member &member) {
    return llvm::ArrayRef<std::uint32_t>(member.operands)
        .drop_back(member.step->is(Walk::Store) ? 1 : 0);
  };
  for (const Member &store : llvm::make_filter_range(members_, overwrites)) {
    llvm::SmallVector<bool, 64> precedesWrite(slots_.size()), readsOld(slots_.size());
    precedesWrite[store.result] = readsOld[store.operands[1]] = true;
    for (const Member &member : llvm::reverse(members_))
      for (const std::uint32_t operand : valuesRead(member))
        if (operand != none)
          precedesWrite[operand] |= precedesWrite[member.result];
    for (const Member &member : members_) {
      const bool reads = llvm::any_of(
          valuesRead(member), [&](std::uint32_t slot) { return slot != none && readsOld[slot]; });
      if (reads && inMemory[member.result] && !precedesWrite[member.result])
        return true;
      readsOld[member.result] = reads && !inMemory[member.result];
    }
  }
  return false;
}

void NestAnalysis::askRules() {
  if (rules_ == nullptr || rules_->objectionTo == nullptr)
    return;
  KernelTraits traits{.readsOverwritten = readsOverwritten()};
  // The other traits need a loop nest.
  if (!nest_.refusal) {
    traits.stitched = nest_.stitched;
    traits.disconnected = isDisconnected();
    countPrimitives(traits);
    compareShapes(traits);
  }
  nest_.objection = rules_->objectionTo(traits);
}

} // namespace gradfuse::fusion
