// Divides a placed kernel into rows and passes, and counts its traffic.
#include "Cost/LoopNest.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace gradfuse::fusion {
namespace {

/// Passes are bits of one word.
constexpr int maxPasses = 63;
/// Bounds the memory of a graph whose kernels never repeat.
constexpr std::size_t mostKnownWords = 1 << 18;

std::uint64_t passBit(int pass) { return std::uint64_t{1} << pass; }

} // namespace

double occupancyOf(const IndexMap &rows, const DeviceFacts &facts) {
  // Rows that lie side by side in memory go to one core, as the lanes of a vector.
  std::int64_t lanes = 1;
  for (const IndexMap::Run &run : rows.runs())
    if (run.stride == 1)
      lanes = std::min(run.size, blockSize);
  // Half of the cores saturate the memory.
  const auto busyCores = static_cast<double>(ceilDiv(rows.count(), lanes));
  return std::min(1.0, 2 * busyCores / static_cast<double>(facts.cores));
}

void NestAnalysis::refuse(const char *detail) {
  if (!nest_.refusal)
    nest_.refusal = Refusal::pattern(detail);
}

void NestAnalysis::findPasses() {
  for (const Member &member : members_) {
    int &ready = slots_[member.result].ready;
    for (const std::uint32_t operand : member.operands)
      if (operand != none)
        ready = std::max(ready, slots_[operand].ready);
    ready += member.step->is(Walk::Reduce) ? 1 : 0;
    if (ready > maxPasses)
      return refuse("too many reductions would follow one another");
  }
  for (const Member &member : llvm::reverse(members_)) {
    const bool converts = member.step->is(Walk::Crop) || member.primitive().is(Op::Cast) ||
                          member.primitive().is(Op::TensorMove);
    if (!converts || slots_[member.result].feeds)
      for (const std::uint32_t operand : member.operands)
        if (operand != none)
          slots_[operand].feeds = true;
  }
  nest_.stitched =
      llvm::any_of(slots_, [](const Slot &slot) { return slot.ready > 0 && slot.broadcast; });
}

void NestAnalysis::findRows() {
  llvm::SmallVector<const Slot *, 8> reduced;
  for (const Member &member : members_)
    if (member.step->is(Walk::Reduce))
      reduced.push_back(&slots_[member.result]);

  const IndexMap *outerLoops = nullptr;
  for (const Slot *slot : reduced) {
    if (slot->feeds && (rows_ == nullptr || slot->map.count() < rows_->count()))
      rows_ = &slot->map;
    if (outerLoops == nullptr || slot->map.count() > outerLoops->count())
      outerLoops = &slot->map;
  }
  if (rows_)
    outerLoops = rows_;
  // A reduction across the outer loops keeps partial results on each core until the end.
  std::int64_t partialBytes = 0;
  for (const Slot *slot : reduced) {
    if (slot->map.covers(*outerLoops))
      continue;
    partialBytes += bytesOf(*slot);
    if (slot->feeds || partialBytes > facts_.onChipBytes)
      return refuse("the reductions run over different axes");
  }
}

void NestAnalysis::checkProducts() {
  const auto count = [&](Walk walk) {
    return llvm::count_if(members_, [&](const Member &member) { return member.step->is(walk); });
  };
  for (const Member &member : members_)
    if (member.step->is(Walk::Product) && (member.primitive().extent != nest_.extent ||
                                           count(Walk::Product) > 1 || count(Walk::Reduce) > 0))
      return refuse("only elementwise ops can follow a matrix product");
}

/// An element that is overwritten must belong to one iteration or one row, and no other reads it.
void NestAnalysis::checkStores() {
  for (const Member &member : members_) {
    if (!member.step->is(Walk::Store))
      continue;
    const Slot &written = slots_[member.result];
    const TensorId buffer = graph_.tensors[written.tensor].buffer;
    const bool isRow = rows_ != nullptr && written.map.covers(*rows_);
    if (written.map.count() != nest_.extent && !isRow)
      return refuse("several iterations would overwrite one element");
    for (const Slot &slot : slots_) {
      if (&slot == &written || graph_.tensors[slot.tensor].buffer != buffer)
        continue;
      const bool isSafe = slot.computed ? slot.tensor == buffer
                                        : !slot.scattered && !slot.broadcast &&
                                              (!slot.placed || slot.map == written.map);
      if (!isSafe)
        return refuse("an overwritten tensor would be used at another position");
    }
  }
}

/// A pass computes again what it needs, back to the inputs and to the values that are at hand:
/// those of a whole row, and those that an earlier pass stored or fetched.
void NestAnalysis::markPasses() {
  for (const Member &member : llvm::reverse(members_)) {
    Slot &result = slots_[member.result];
    const bool reduces = member.step->is(Walk::Reduce);
    const bool fetches = member.step->is(Walk::Fetch);
    if (result.stored)
      result.passes |= passBit(result.ready);
    std::uint64_t passes = result.passes;
    if (reduces || result.stored || (rows_ != nullptr && rows_->covers(result.map)))
      passes = passBit(result.ready - (reduces ? 1 : 0));
    else if (!fetches)
      result.passes = 0;
    for (std::size_t index = 0; index < member.primitive().operandMaps.size(); ++index)
      if (member.operands[index] != none)
        slots_[member.operands[index]].passes |= passes;
  }
}

std::int64_t NestAnalysis::rowBytesOf(const Slot &slot) const {
  return bytesOf(slot) / slot.map.sharedCount(*rows_);
}

void NestAnalysis::countBytes() {
  std::int64_t room = facts_.onChipBytes;
  std::int64_t longestRow = 0;
  for (const Slot &slot : slots_) {
    const std::int64_t bytes = bytesOf(slot);
    if (slot.computed) {
      nest_.bytes += slot.stored ? bytes : 0;
    } else {
      const std::int64_t read = (slot.placed ? bytes : 0) + slot.extraBytes;
      nest_.bytes += bytes <= facts_.onChipBytes ? std::min(read, bytes) : read;
    }
    if (rows_ == nullptr || slot.passes == 0 || rows_->covers(slot.map))
      continue;

    const std::int64_t rowBytes = rowBytesOf(slot);
    const std::int64_t sharers = rows_->count() / slot.map.sharedCount(*rows_);
    const std::int64_t visits = std::popcount(slot.passes) * sharers;
    longestRow = std::max(longestRow, rowBytes);
    if (visits == 1)
      continue;
    if (rowBytes <= room) {
      room -= rowBytes;
      continue;
    }
    nest_.bytes += (visits - 1) * bytes;
    if (!slot.computed)
      nest_.reread.push_back(slotOf_[slot.tensor]);
  }
  if (longestRow > facts_.onChipBytes)
    nest_.occupancy = occupancyOf(*rows_, facts_);
}

void NestAnalysis::analyzeCollected() {
  for (const auto phase :
       {&NestAnalysis::placeAll, &NestAnalysis::checkCuts, &NestAnalysis::findPasses,
        &NestAnalysis::findRows, &NestAnalysis::checkProducts, &NestAnalysis::checkStores,
        &NestAnalysis::markPasses, &NestAnalysis::countBytes})
    if (!nest_.refusal)
      (this->*phase)();
  askRules();
}

void NestAnalysis::describeForm() {
  form_.clear();
  form_.reserve(4 * members_.size() + slots_.size());
  form_.push_back(members_.size());
  for (const Member &member : members_) {
    form_.push_back(reinterpret_cast<std::uintptr_t>(&member.primitive()));
    for (const std::uint32_t operand : member.operands)
      form_.push_back(operand);
  }
  for (const Slot &slot : slots_)
    form_.push_back(2 * bytesOf(slot) + (slot.stored ? 1 : 0));
}

void NestAnalysis::analyzeOrRecall() {
  if (knownWords_ > mostKnownWords) {
    known_ = {};
    knownIndex_ = HashIndex();
    knownWords_ = 0;
  }
  describeForm();
  const std::uint32_t number = knownIndex_.findOrAdd(
      std::accumulate(form_.begin(), form_.end(), std::uint64_t{0}, mixHash), known_.size(),
      [&](std::uint32_t other) { return known_[other].first == form_; });
  if (number < known_.size()) {
    nest_ = known_[number].second;
    return;
  }
  analyzeCollected();
  known_.append(form_, nest_);
  knownWords_ += form_.size();
}

LoopNest NestAnalysis::analyze(StepsRef steps, IsStored isStored) {
  slots_.clear();
  members_.clear();
  rows_ = nullptr;
  nest_ = {};
  collect(steps);
  if (nest_.refusal)
    return nest_;
  bool stores = false;
  for (const Member &member : members_) {
    Slot &result = slots_[member.result];
    stores |= member.step->is(Walk::Store);
    result.stored = isStored(result.tensor, result.reads) ||
                    (member.step->is(Walk::Store) && !slots_[member.operands[1]].computed);
  }
  if (stores)
    analyzeCollected();
  else
    analyzeOrRecall();
  for (TensorId &input : nest_.reread)
    input = slots_[input].tensor;
  return nest_;
}

} // namespace gradfuse::fusion
