// A scheduled graph as the search for a budget sees it.
//
//   step      a launch of the graph, by its position
//   content   a value that is no view, as in Storage.h
//   cut       the last step up to which a content is kept. Later readers get it from a repeat.
//   repeat    the second run of a step, just before the first step that needs one of its results.
//             No step runs a third time, so the time at most doubles.
//   slot      a step together with the repeats before it
//   snapshot  a copy of a content that is overwritten before a repeat reads it, such as the counter
//             of dropout. A repeat that writes in place overwrites only a snapshot.
#pragma once

#include "gradfuse/Plan/Storage.h"
#include "gradfuse/Target/DeviceFacts.h"

namespace gradfuse::budget {

using Step = std::uint32_t;
inline constexpr Step never = UINT32_MAX;

/// For each content, its cut or `never`.
using Cuts = ValueTable<Step>;

struct Timeline {
  Timeline(const Graph &source, const DeviceFacts &facts);

  struct Launch {
    const Node *node;
    /// Contents.
    Values operands, results;
    double seconds;
    /// What the blocks of an If or While need while it runs.
    std::int64_t blockBytes;
  };

  struct Content {
    std::int64_t bytes = 0;
    Step producer = never, overwriter = never;
    /// Whether it is a temp that has its buffer to itself, and that a repeat can give.
    bool canBeCut = false;
  };

  /// Where a launch finds a content.
  enum class Source : std::uint8_t { Original, Repeat, Snapshot };
  Source sourceOf(ValueId content, Step slot, const Cuts &cuts) const {
    return slot > cuts[content]                  ? Source::Repeat
           : slot > contents[content].overwriter ? Source::Snapshot
                                                 : Source::Original;
  }

  const Graph &graph;
  Storage storage;
  std::vector<Launch> launches;
  ValueTable<Content> contents;
};

/// The launches that some cuts lead to, and their memory.
struct Replay {
  /// Drops the cuts after which nothing reads the content.
  Replay(const Timeline &timeline, Cuts wanted);

  struct Event {
    Step step, slot;
    bool isRepeat() const { return step != slot; }
  };

  Cuts cuts;
  /// For each step, the slot of its repeat or `never`.
  std::vector<Step> repeats;
  /// In execution order.
  std::vector<Event> events;
  /// For each slot, the most bytes that are live in it.
  std::vector<std::int64_t> liveBytes;
  std::int64_t peakBytes = 0;

private:
  void placeRepeats(const Timeline &timeline);
  void measure(const Timeline &timeline);
};

/// The graph that runs the replay's events.
Graph graphOf(const Timeline &timeline, const Replay &replay);

} // namespace gradfuse::budget
