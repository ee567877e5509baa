#include "Lanes.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::cuda {
namespace {

using codegen::Instruction;
using ByLane = std::array<std::int64_t, laneCount>;

/// An instruction waits for all that are further back than this, without looking at them.
constexpr std::int64_t horizon = 96;
/// Instructions that need more scratch memory share a lane, so that the arena holds it once.
constexpr std::int64_t mostScratchOfAnyLane = 16 << 20;

struct Range {
  std::size_t buffer;
  std::int64_t begin, end;
  bool isWritten;
};
using Ranges = llvm::SmallVector<Range, 4>;

Ranges rangesOf(const Instruction &instruction) {
  Ranges ranges;
  for (const codegen::Argument &each : instruction.arguments)
    ranges.push_back({each.place.buffer, each.place.offset, each.end(), each.isWritten});
  return ranges;
}

bool conflict(const Ranges &first, const Ranges &second) {
  for (const Range &a : first)
    for (const Range &b : second)
      if (a.buffer == b.buffer && (a.isWritten || b.isWritten) && a.begin < b.end &&
          b.begin < a.end)
        return true;
  return false;
}

class LaneAssigner {
public:
  /// Adds the next instruction. It continues the lane that it would wait for longest, or else takes
  /// the one that has rested longest.
  Order add(Ranges ranges, bool needsFirstLane) {
    const ByLane needed = latestConflicts(ranges);
    std::size_t lane = 0;
    const auto rankOf = [&](std::size_t each) {
      const std::int64_t last = members_[each].empty() ? -1 : members_[each].back();
      return last >= 0 && last == needed[each] ? last : -2 - last;
    };
    for (std::size_t other = 1; other < laneCount && !needsFirstLane; ++other)
      lane = rankOf(other) > rankOf(lane) ? other : lane;

    Order order{lane};
    for (std::size_t other = 0; other < laneCount; ++other) {
      const bool isNew = other != lane && needed[other] + 1 > seen_[lane][other];
      order.awaited[other] = isNew ? needed[other] : -1;
      seen_[lane][other] = std::max(seen_[lane][other], needed[other] + 1);
    }
    members_[lane].push_back(std::ssize(ranges_));
    ranges_.push_back(std::move(ranges));
    return order;
  }

private:
  ByLane latestConflicts(const Ranges &ranges) const {
    ByLane latest{};
    for (std::size_t lane = 0; lane < laneCount; ++lane) {
      const auto found = llvm::find_if(llvm::reverse(members_[lane]), [&](std::int64_t earlier) {
        return earlier + horizon < std::ssize(ranges_) || conflict(ranges_[earlier], ranges);
      });
      latest[lane] = found == members_[lane].rend() ? -1 : *found;
    }
    return latest;
  }

  std::vector<Ranges> ranges_;
  std::array<std::vector<std::int64_t>, laneCount> members_;
  /// For each lane, the instruction after the last that it has waited for in each other.
  std::array<ByLane, laneCount> seen_{};
};

} // namespace

Lanes assignLanes(const codegen::Step &step) {
  const auto jumps = [](const Instruction &each) {
    return each.action >= Instruction::Action::Jump;
  };
  const bool isGraph = llvm::all_of(step.entries, [&](const codegen::EntryCode &entry) {
    return llvm::none_of(entry.instructions, jumps);
  });
  Lanes lanes;
  for (const codegen::EntryCode &entry : step.entries) {
    LaneAssigner assigner;
    for (const Instruction &instruction : entry.instructions) {
      const std::int64_t scratch = instruction.action == Instruction::Action::Call
                                       ? step.functions[instruction.operand].scratchBytes
                                       : 0;
      if (isGraph)
        lanes.orders.push_back(assigner.add(rangesOf(instruction), scratch > mostScratchOfAnyLane));
      std::int64_t &room = lanes.scratchBytes[isGraph ? lanes.orders.back().lane : 0];
      room = std::max(room, scratch);
    }
  }
  return lanes;
}

} // namespace gradfuse::cuda
