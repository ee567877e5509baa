// List scheduling. A ready node that frees at least what it allocates runs at once; otherwise the
// ready node with the lowest rank does. A few rankings are tried, and the lowest peak wins. A node
// that must wait for the other ranks runs only when no other can.
#include "gradfuse/Plan/Plan.h"

#include "InPlace.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Plan/Storage.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <queue>
#include <set>

namespace gradfuse {

namespace {

struct Task {
  /// Nodes that read this one's results, and nodes that overwrite what it reads or writes.
  llvm::SmallVector<NodeId, 2> consumers, overwriters;
  /// For the end of a write-back: the other users of the new value, which wait for it if they can.
  llvm::SmallVector<NodeId, 0> followers;
  std::uint32_t producerCount = 0, blockerCount = 0, leaderCount = 0;
  /// The temps that the node reads or writes, each once.
  llvm::SmallVector<ValueId, 3> temps;
  std::int64_t allocatedBytes = 0, readBytes = 0;
  bool awaitsRanks = false;
};

struct Temp {
  std::int64_t bytes = 0;
  llvm::SmallVector<NodeId, 2> users;
  bool outlivesGraph = false;
};

/// What any order must respect, and what it costs.
struct Dependences {
  Dependences(const Graph &source, const Storage &storage, const DeviceFacts &device)
      : graph(source), facts(device), tasks(source), temps(source) {
    for (const Node &node : graph.nodes()) {
      for (const ValueId operand : node.operands) {
        if (const Node *producer = graph.producer(operand)) {
          tasks[producer->id].consumers.push_back(node.id);
          ++tasks[node.id].producerCount;
        }
        if (isLaunch(node))
          tasks[node.id].readBytes += touch(storage, node, operand);
      }
      if (!isLaunch(node))
        continue;
      for (const ValueId result : node.results()) {
        const std::int64_t bytes = touch(storage, node, result);
        if (storage.buffer[result] == result)
          tasks[node.id].allocatedBytes += bytes;
      }
    }
    for (const Output &output : graph.outputs)
      temps[storage.buffer[output.value]].outlivesGraph = true;
    if (!graph.aliases.empty())
      followWriteBacks(Uses(graph));
    if (holdsOp(graph, Op::AllReduce))
      findNodesThatAwaitRanks();
  }

  const Graph &graph;
  const DeviceFacts &facts;
  NodeTable<Task> tasks;
  ValueTable<Temp> temps;

private:
  /// A node that another collective needs is left out, or the whole backward pass would be put off.
  void findNodesThatAwaitRanks() {
    NodeTable<bool> leadsToCollective(graph);
    for (const Node &node : llvm::reverse(graph.nodes())) {
      const bool isExchange = isCollective(node.op) && !node.attrs.get(attr::once);
      leadsToCollective[node.id] = isExchange;
      for (const NodeId consumer : tasks[node.id].consumers) {
        leadsToCollective[node.id] |= leadsToCollective[consumer];
        tasks[consumer].awaitsRanks |= isExchange && !leadsToCollective[consumer];
      }
    }
  }

  /// A write-back is a chain of conversions from a ref's result to an alias.
  void followWriteBacks(const Uses &uses) {
    NodeTable<bool> converts(graph);
    for (const Alias &alias : graph.aliases) {
      const Node *last = graph.producer(alias.value);
      llvm::SmallVector<const Node *> chain;
      const Node *source = last;
      for (; source && source->operands.size() == 1 && source->refs().empty() &&
             !converts[source->id];
           source = graph.producer(source->operands[0])) {
        converts[source->id] = true;
        chain.push_back(source);
      }
      if (!source || source->refs().empty())
        continue;
      for (const Node *link : chain) {
        for (const NodeId user : uses.users(link->operands[0])) {
          if (user != link->id) {
            tasks[last->id].followers.push_back(user);
            ++tasks[user].leaderCount;
          }
        }
      }
    }
  }

  /// Returns the bytes of the value's buffer, if that is a temp which the node had not touched.
  std::int64_t touch(const Storage &storage, const Node &node, ValueId value) {
    if (const ValueId next = storage.successor[storage.content[value]]) {
      if (const NodeId writer = graph.producer(next)->id; writer != node.id) {
        tasks[node.id].overwriters.push_back(writer);
        ++tasks[writer].blockerCount;
      }
    }
    const ValueId buffer = storage.buffer[value];
    Temp &temp = temps[buffer];
    if (!storage.isTemp[buffer] || (!temp.users.empty() && temp.users.back() == node.id))
      return 0;
    temp.bytes = facts.allocationBytes(deviceBytes(graph.type(buffer)));
    temp.users.push_back(node.id);
    tasks[node.id].temps.push_back(buffer);
    return temp.bytes;
  }
};

/// Which nodes are put off until just before their first consumer: none, those that read no temp,
/// or also those that allocate more than they read.
enum class Delay { None, Sources, Growing };

NodeTable<std::uint32_t> rankNodes(const Dependences &dependences, Delay delay) {
  NodeTable<std::uint32_t> ranks(dependences.graph);
  for (const Node &node : llvm::reverse(dependences.graph.nodes())) {
    const Task &task = dependences.tasks[node.id];
    const bool waits =
        delay != Delay::None && !task.consumers.empty() &&
        (task.readBytes == 0 || (delay == Delay::Growing && task.allocatedBytes > task.readBytes));
    ranks[node.id] = waits ? UINT32_MAX : node.id.index;
    if (waits)
      for (const NodeId consumer : task.consumers)
        ranks[node.id] = std::min(ranks[node.id], ranks[consumer]);
  }
  return ranks;
}

struct Order : MemoryTrace {
  /// Writers that had to run before some reader of what they overwrite.
  std::vector<NodeId> forced;
};

class ListScheduler {
public:
  ListScheduler(const Dependences &dependences, const NodeTable<std::uint32_t> &ranks)
      : tasks_(dependences.tasks), temps_(dependences.temps), ranks_(ranks),
        progress_(dependences.graph), finishedUsers_(dependences.graph) {
    for (const Node &node : dependences.graph.nodes())
      offer(node.id);
  }

  Order run() && {
    while (!ready_.empty() || !blocked_.empty()) {
      if (ready_.empty()) {
        order_.forced.push_back(*blocked_.begin());
        execute(*blocked_.begin());
        continue;
      }
      const NodeId next = std::get<NodeId>(ready_.top());
      ready_.pop();
      if (!progress_[next].done)
        execute(next);
    }
    return std::move(order_);
  }

private:
  struct Progress {
    std::uint32_t producers = 0, blockers = 0, leaders = 0;
    std::int64_t freedBytes = 0;
    bool done = false;
  };

  /// A node may be offered again, once it would free more.
  void offer(NodeId id) {
    const Task &task = tasks_[id];
    const Progress &progress = progress_[id];
    if (progress.done || progress.producers < task.producerCount)
      return;
    const bool followsWriteBack = progress.leaders < task.leaderCount;
    const bool grows = task.allocatedBytes > progress.freedBytes;
    if (progress.blockers < task.blockerCount)
      blocked_.insert(id);
    else
      ready_.emplace(task.awaitsRanks, followsWriteBack, grows, ranks_[id], id);
  }

  void execute(NodeId id) {
    const Task &task = tasks_[id];
    progress_[id].done = true;
    blocked_.erase(id);
    order_.moments.push_back({id, liveBytes_, task.allocatedBytes});
    liveBytes_ += task.allocatedBytes;
    order_.peakBytes = std::max(order_.peakBytes, liveBytes_);
    for (const ValueId buffer : task.temps)
      release(temps_[buffer], ++finishedUsers_[buffer]);
    for (const NodeId consumer : task.consumers) {
      ++progress_[consumer].producers;
      offer(consumer);
    }
    for (const NodeId writer : task.overwriters) {
      ++progress_[writer].blockers;
      offer(writer);
    }
    for (const NodeId follower : task.followers) {
      ++progress_[follower].leaders;
      offer(follower);
    }
  }

  void release(const Temp &temp, std::size_t finished) {
    if (temp.outlivesGraph)
      return;
    if (finished == temp.users.size()) {
      liveBytes_ -= temp.bytes;
    } else if (finished + 1 == temp.users.size()) {
      const NodeId last =
          *llvm::find_if(temp.users, [&](NodeId user) { return !progress_[user].done; });
      progress_[last].freedBytes += temp.bytes;
      offer(last);
    }
  }

  using Entry = std::tuple<bool, bool, bool, std::uint32_t, NodeId>;

  const NodeTable<Task> &tasks_;
  const ValueTable<Temp> &temps_;
  const NodeTable<std::uint32_t> &ranks_;
  NodeTable<Progress> progress_;
  ValueTable<std::uint32_t> finishedUsers_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready_;
  /// Nodes that have their operands, and wait only for readers of what they overwrite.
  std::set<NodeId> blocked_;
  std::int64_t liveBytes_ = 0;
  Order order_;
};

/// The contents that are still needed after they are overwritten, whatever the order.
Values lostContents(const Graph &graph, const Storage &storage, const Order &order) {
  NodeTable<bool> forced(graph);
  for (const NodeId writer : order.forced)
    forced[writer] = true;
  Values lost;
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (storage.successor[value] && forced[graph.producer(storage.successor[value])->id])
      lost.push_back(value);
  for (const Output &output : graph.outputs)
    if (storage.successor[storage.content[output.value]])
      lost.push_back(storage.content[output.value]);
  return lost;
}

Order lowestOrder(const Graph &graph, const Storage &storage, const DeviceFacts &facts,
                  std::int64_t enoughBytes) {
  const Dependences dependences(graph, storage, facts);
  NodeTable<std::uint32_t> ranks = rankNodes(dependences, Delay::None);
  Order best = ListScheduler(dependences, ranks).run();
  for (const Delay delay : {Delay::Sources, Delay::Growing}) {
    if (best.peakBytes <= enoughBytes || !best.forced.empty())
      break;
    const NodeTable<std::uint32_t> tried = std::exchange(ranks, rankNodes(dependences, delay));
    if (llvm::all_of(graph.nodes(),
                     [&](const Node &node) { return ranks[node.id] == tried[node.id]; }))
      continue;
    if (Order other = ListScheduler(dependences, ranks).run(); other.peakBytes < best.peakBytes)
      best = std::move(other);
  }
  return best;
}

/// Returns no order if the graph had to be changed first; the caller then tries again.
std::optional<Order> chooseOrder(Graph &graph, const DeviceFacts &facts) {
  const Storage storage(graph);
  Order best = lowestOrder(graph, storage, facts, 0);
  if (const Values lost = lostContents(graph, storage, best); !lost.empty()) {
    preserveContents(graph, lost);
    return std::nullopt;
  }
  return best;
}

} // namespace

MemoryTrace traceMemory(const Graph &graph, const DeviceFacts &facts, std::int64_t enoughBytes) {
  Order order = lowestOrder(graph, Storage(graph), facts, enoughBytes);
  return {std::move(order.moments), order.peakBytes};
}

void schedule(Graph &graph, const DeviceFacts &facts) {
  transformBlocks(graph, [&](Graph &block) { schedule(block, facts); });
  legalizeWrites(graph);
  std::optional<Order> order = chooseOrder(graph, facts);
  if (!order)
    order = chooseOrder(graph, facts);
  ensure(order.has_value(), "copies resolve every conflict with an in-place write");

  // Constants and views cost nothing, so they are listed just before their first reader.
  Rewriter rewriter(graph);
  const auto listUpTo = [&](ValueId value) {
    llvm::SmallVector<const Node *> chain;
    while (value && !rewriter.isMapped(value)) {
      chain.push_back(graph.producer(value));
      value = chain.back()->operands.empty() ? ValueId() : chain.back()->operands[0];
    }
    for (const Node *node : llvm::reverse(chain))
      rewriter.keep(*node);
  };
  ValueTable<ValueId> origins(graph);
  for (const Alias &alias : graph.aliases)
    origins[alias.value] = alias.origin;
  for (const MemoryTrace::Moment &moment : order->moments) {
    const Node &node = graph.node(moment.node);
    if (!isLaunch(node))
      continue;
    llvm::for_each(node.operands, listUpTo);
    for (const ValueId result : node.results())
      listUpTo(origins[result]);
    rewriter.keep(node);
  }
  llvm::for_each(graph.outputValues(), listUpTo);
  graph = rewriter.finish();
}

} // namespace gradfuse
