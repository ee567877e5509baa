#include "Budget/Timeline.h"

#include "Budget/LaunchTime.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Plan/Plan.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::budget {
namespace {

std::int64_t bytesOfBlocks(const Node &node, const DeviceFacts &facts) {
  std::int64_t parameters = 0, temps = 0;
  for (const Region &block : node.regions) {
    for (const ValueId parameter : block->parameterValues())
      parameters += facts.allocationBytes(deviceBytes(block->type(parameter)));
    temps = std::max(temps, traceMemory(*block, facts).peakBytes);
  }
  return parameters + temps;
}

/// The bytes that are live at each event, from the first and the last use of each buffer.
class LiveBytes {
public:
  LiveBytes(const Timeline &timeline, std::size_t events)
      : timeline_(timeline), changes_(events + 1),
        ends_(3, ValueTable<std::uint32_t>(timeline.graph)) {}

  /// Events must come in order, except that a buffer may be said to begin at an earlier one.
  void use(Timeline::Source source, ValueId content, std::uint32_t first, std::uint32_t last) {
    if (source == Timeline::Source::Original) {
      content = timeline_.storage.buffer[content];
      if (!timeline_.storage.isTemp[content])
        return;
    }
    std::uint32_t &end = ends_[static_cast<std::size_t>(source)][content];
    add(timeline_.contents[content].bytes, end == 0 ? first : end, last + 1);
    end = last + 1;
  }

  void add(std::int64_t bytes, std::uint32_t begin, std::uint32_t end) {
    changes_[begin] += bytes;
    changes_[end] -= bytes;
  }

  std::int64_t changeAt(std::uint32_t event) const { return changes_[event]; }

private:
  const Timeline &timeline_;
  std::vector<std::int64_t> changes_;
  /// For each source and buffer, the event after its latest use.
  std::vector<ValueTable<std::uint32_t>> ends_;
};

} // namespace

Timeline::Timeline(const Graph &source, const DeviceFacts &facts)
    : graph(source), storage(source), contents(source) {
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    contents[value].bytes = facts.allocationBytes(deviceBytes(graph.type(value)));
  for (const Node &node : graph.nodes()) {
    if (!isLaunch(node))
      continue;
    const bool hasBlocks = node.op == Op::If || node.op == Op::While;
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(storage.content[operand]);
    for (const ValueId result : node.results()) {
      contents[result].producer = launches.size();
      contents[result].canBeCut =
          storage.isTemp[result] && !storage.successor[result] && !hasBlocks;
    }
    launches.push_back({&node, operands, node.results(), secondsOf(graph, node, facts),
                        hasBlocks ? bytesOfBlocks(node, facts) : 0});
  }
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (const ValueId next = storage.successor[value])
      contents[value].overwriter = contents[next].producer;
  for (const Output &output : graph.outputs)
    contents[storage.content[output.value]].canBeCut = false;
}

Replay::Replay(const Timeline &timeline, Cuts wanted)
    : cuts(std::move(wanted)), repeats(timeline.launches.size(), never),
      liveBytes(timeline.launches.size()) {
  placeRepeats(timeline);
  measure(timeline);
}

void Replay::placeRepeats(const Timeline &timeline) {
  ValueTable<Step> firstLateRead(timeline.graph, never);
  std::vector<Event> repeated;
  for (auto step = static_cast<Step>(repeats.size()); step-- > 0;) {
    const Timeline::Launch &launch = timeline.launches[step];
    for (const ValueId result : launch.results) {
      repeats[step] = std::min(repeats[step], firstLateRead[result]);
      if (firstLateRead[result] == never)
        cuts[result] = never;
    }
    for (const Step slot : {step, repeats[step]})
      for (const ValueId operand : launch.operands)
        if (slot > cuts[operand])
          firstLateRead[operand] = std::min(firstLateRead[operand], slot);
    if (repeats[step] != never)
      repeated.push_back({step, repeats[step]});
  }
  llvm::sort(repeated, [](Event a, Event b) {
    return std::pair(a.slot, a.step) < std::pair(b.slot, b.step);
  });
  auto next = repeated.begin();
  for (Step slot = 0; slot < repeats.size(); ++slot) {
    for (; next != repeated.end() && next->slot == slot; ++next)
      events.push_back(*next);
    events.push_back({slot, slot});
  }
}

void Replay::measure(const Timeline &timeline) {
  using enum Timeline::Source;
  const auto count = static_cast<std::uint32_t>(events.size());
  LiveBytes live(timeline, count);
  std::vector<std::uint32_t> eventOfStep(repeats.size());
  for (std::uint32_t at = 0; at < count; ++at) {
    const Event event = events[at];
    const Timeline::Launch &launch = timeline.launches[event.step];
    if (!event.isRepeat())
      eventOfStep[event.step] = at;
    for (const ValueId operand : launch.operands) {
      const Timeline::Source source = timeline.sourceOf(operand, event.slot, cuts);
      live.use(source, operand,
               source == Snapshot ? eventOfStep[timeline.contents[operand].overwriter] : at, at);
    }
    for (const ValueId result : launch.results)
      live.use(event.isRepeat() ? Repeat : Original, result, at, at);
    live.add(launch.blockBytes, at, at + 1);
  }
  if (count > 0)
    for (const Output &output : timeline.graph.outputs)
      live.use(Original, output.value, count - 1, count - 1);

  std::int64_t bytes = 0;
  for (std::uint32_t at = 0; at < count; ++at) {
    bytes += live.changeAt(at);
    liveBytes[events[at].slot] = std::max(liveBytes[events[at].slot], bytes);
    peakBytes = std::max(peakBytes, bytes);
  }
}

} // namespace gradfuse::budget
