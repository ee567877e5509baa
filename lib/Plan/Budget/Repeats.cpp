// Writes a replay out as a graph.
#include "Budget/Timeline.h"

#include "InPlace.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Plan/Plan.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::budget {
namespace {

class RepeatWriter {
public:
  RepeatWriter(const Timeline &timeline, const Replay &replay)
      : timeline_(timeline), replay_(replay), graph_(timeline.graph), rewriter_(graph_),
        repeated_(graph_), snapshots_(graph_), snapshotReads_(graph_),
        snapshotsBefore_(timeline.launches.size()) {
    for (const Replay::Event event : replay.events)
      for (const ValueId operand : timeline.launches[event.step].operands)
        if (sourceOf(operand, event.slot) == Timeline::Source::Snapshot &&
            snapshotReads_[operand]++ == 0)
          snapshotsBefore_[timeline.contents[operand].overwriter].push_back(operand);
  }

  Graph write() {
    auto event = replay_.events.begin();
    for (const Node &node : graph_.nodes()) {
      if (!isLaunch(node)) {
        rewriter_.keep(node);
        continue;
      }
      for (; event->isRepeat(); ++event)
        repeat(*timeline_.launches[event->step].node, event->slot);
      for (const ValueId content : snapshotsBefore_[event->step])
        snapshots_[content] = moveCopy(rewriter_.at(node), rewriter_[content]);
      rewriter_.keep(node, node, operandsIn(event->slot, node));
      ++event;
    }
    Graph result = rewriter_.finish();
    removeDeadNodes(result);
    return result;
  }

private:
  Timeline::Source sourceOf(ValueId content, Step slot) const {
    return timeline_.sourceOf(content, slot, replay_.cuts);
  }

  /// What the views that lead to `value` show of `content`, which replaces their own.
  ValueId viewLike(ValueId value, ValueId content) {
    llvm::SmallVector<const Node *> views;
    for (; value != timeline_.storage.content[value]; value = views.back()->operands[0])
      views.push_back(graph_.producer(value));
    for (const Node *view : llvm::reverse(views))
      content = rewriter_.repeat(*view, content).result();
    return content;
  }

  Values operandsIn(Step slot, const Node &node) {
    Values operands;
    for (const ValueId operand : node.operands) {
      const ValueId content = timeline_.storage.content[operand];
      switch (sourceOf(content, slot)) {
      case Timeline::Source::Original:
        operands.push_back(rewriter_[operand]);
        break;
      case Timeline::Source::Repeat:
        operands.push_back(viewLike(operand, repeated_[content]));
        break;
      case Timeline::Source::Snapshot:
        operands.push_back(viewLike(operand, snapshots_[content]));
        break;
      }
    }
    return operands;
  }

  void repeat(const Node &node, Step slot) {
    Values operands = operandsIn(slot, node);
    const Refs refs = node.refs();
    for (const Ref ref : refs)
      if (snapshotReads_[timeline_.storage.content[node.operands[ref.operand]]] > 1)
        operands[ref.operand] = moveCopy(rewriter_.at(node), operands[ref.operand]);
    const Node &copy = rewriter_.repeat(node, operands);
    for (const Ref ref : refs)
      rewriter_.target().aliases.push_back({copy.result(ref.result), operands[ref.operand]});
    for (std::size_t index = 0; index < node.resultCount; ++index)
      repeated_[node.result(index)] = copy.result(index);
  }

  const Timeline &timeline_;
  const Replay &replay_;
  const Graph &graph_;
  Rewriter rewriter_;
  /// For a content, its stand-ins in the new graph.
  ValueTable<ValueId> repeated_, snapshots_;
  ValueTable<int> snapshotReads_;
  /// For each step, the contents that it overwrites and that a repeat still needs.
  std::vector<Values> snapshotsBefore_;
};

} // namespace

Graph graphOf(const Timeline &timeline, const Replay &replay) {
  return RepeatWriter(timeline, replay).write();
}

} // namespace gradfuse::budget
