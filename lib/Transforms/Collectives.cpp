#include "gradfuse/Transforms/Collectives.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>

namespace gradfuse {
namespace {

using Bucket = std::vector<const Node *>;

/// How far a node lies from the parameters, along the longest path.
struct Distance {
  /// Collectives with the same count here cannot depend on one another.
  std::uint32_t collectives = 0;
  std::uint32_t nodes = 0;
  auto operator<=>(const Distance &) const = default;
};

NodeTable<Distance> distancesIn(const Graph &graph) {
  NodeTable<Distance> distances(graph);
  for (const Node &node : graph.nodes())
    for (const ValueId operand : node.operands)
      if (const Node *producer = graph.producer(operand)) {
        const Distance before = distances[producer->id];
        Distance &own = distances[node.id];
        own = {std::max(own.collectives, before.collectives + (isCollective(producer->op) ? 1 : 0)),
               std::max(own.nodes, before.nodes + 1)};
      }
  return distances;
}

/// PyTorch's DDP takes 25 MiB. A small model gets smaller buckets, so that some still overlap.
std::int64_t defaultBucketBytes(const Graph &graph) {
  std::int64_t total = 0;
  for (const Node &node : graph.nodes())
    if (node.op == Op::AllReduce)
      total += deviceBytes(graph.type(node.result()));
  return std::clamp<std::int64_t>(total / 4, 32 << 10, 25 << 20);
}

/// In the order in which they start.
std::vector<Bucket> chooseBuckets(const Graph &graph, std::int64_t mostBytes) {
  const NodeTable<Distance> distances = distancesIn(graph);
  Bucket collectives;
  for (const Node &node : graph.nodes())
    if (isCollective(node.op))
      collectives.push_back(&node);
  llvm::stable_sort(collectives,
                    [&](auto *a, auto *b) { return distances[a->id] < distances[b->id]; });

  struct OpenBucket {
    std::size_t position = 0;
    std::int64_t bytes = 0;
  };
  std::map<std::tuple<std::uint32_t, Op, bool, DType, ValueId>, OpenBucket> openBuckets;
  std::vector<Bucket> buckets;
  for (const Node *node : collectives) {
    if (node->resultCount > 1) {
      buckets.push_back({node});
      continue;
    }
    const Type &type = graph.type(node->result());
    const ValueId due = node->attrs.get(attr::conditional) ? node->operands.back() : ValueId();
    auto [found, isNew] = openBuckets.try_emplace(
        {distances[node->id].collectives, node->op, node->attrs.get(attr::once), type.dtype, due});
    OpenBucket &open = found->second;
    if (isNew || open.bytes + deviceBytes(type) > mostBytes) {
      open = {buckets.size()};
      buckets.emplace_back();
    }
    buckets[open.position].push_back(node);
    open.bytes += deviceBytes(type);
  }
  llvm::stable_sort(buckets, [&](const Bucket &a, const Bucket &b) {
    return distances[a.back()->id] < distances[b.back()->id];
  });
  return buckets;
}

/// The nodes that are no collectives, in groups. With B buckets, group i holds what bucket i is the
/// first to need, and group B + i the other nodes whose latest bucket is i.
std::vector<std::vector<const Node *>> groupNodes(const Graph &graph,
                                                  llvm::ArrayRef<Bucket> buckets) {
  const std::size_t count = buckets.size();
  NodeTable<std::size_t> neededBy(graph, count), latest(graph, 0);
  for (std::size_t position = 0; position < count; ++position)
    for (const Node *member : buckets[position])
      neededBy[member->id] = latest[member->id] = position;
  for (const Node &node : llvm::reverse(graph.nodes()))
    for (const ValueId operand : node.operands)
      if (const Node *producer = graph.producer(operand))
        neededBy[producer->id] = std::min(neededBy[producer->id], neededBy[node.id]);

  std::vector<std::vector<const Node *>> groups(2 * count);
  for (const Node &node : graph.nodes()) {
    for (const ValueId operand : node.operands)
      if (const Node *producer = graph.producer(operand))
        latest[node.id] = std::max(latest[node.id], latest[producer->id]);
    if (!isCollective(node.op))
      groups[neededBy[node.id] < count ? neededBy[node.id] : count + latest[node.id]].push_back(
          &node);
  }
  return groups;
}

void writeBucket(const Bucket &bucket, Rewriter &rewriter) {
  const Node &last = *bucket.back();
  Values operands, results;
  for (const Node *member : bucket) {
    llvm::append_range(operands, ValuesRef(member->operands).take_front(member->resultCount));
    results.append(member->results());
  }
  llvm::append_range(operands, ValuesRef(last.operands).drop_front(last.resultCount));
  const Exprs joined = rewriter.at(last).createTyped(last, idsOf(rewriter[operands]),
                                                     rewriter.source().types(results));
  for (const auto [old, result] : llvm::zip(results, joined))
    rewriter.map(old, result);
}

} // namespace

void broadcastFirstWeights(Graph &graph) {
  const auto runsOnce = [](const Node &node) { return node.attrs.get(attr::once); };
  if (!holdsOp(graph, Op::AllReduce) || llvm::any_of(graph.nodes(), runsOnce))
    return;
  Values kept;
  for (const Parameter &parameter : graph.parameters())
    if (parameter.role != Role::Input)
      kept.push_back(parameter.value);
  if (kept.empty())
    return;
  Rewriter rewriter(graph);
  rewriter.builder().location = {"data-parallel"};
  const Exprs shared = rewriter.builder().createTyped({Op::Broadcast, {{attr::once, true}}},
                                                      idsOf(rewriter[kept]), graph.types(kept));
  for (const auto [parameter, result] : llvm::zip(kept, shared))
    rewriter.map(parameter, result);
  for (const Node &node : graph.nodes())
    rewriter.keep(node);
  graph = rewriter.finish();
}

void fillBuckets(Graph &graph, std::optional<std::int64_t> mostBytes) {
  if (llvm::none_of(graph.nodes(), [](const Node &node) { return node.op == Op::AllReduce; }))
    return;
  const std::vector<Bucket> buckets =
      chooseBuckets(graph, mostBytes.value_or(defaultBucketBytes(graph)));
  const auto groups = groupNodes(graph, buckets);
  Rewriter rewriter(graph);
  for (std::size_t position = 0; position < groups.size(); ++position) {
    for (const Node *node : groups[position])
      rewriter.keep(*node);
    if (position < buckets.size())
      writeBucket(buckets[position], rewriter);
  }
  graph = rewriter.finish();
}

} // namespace gradfuse
