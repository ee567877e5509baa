#include "InPlace.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Plan/Storage.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

ValueId moveCopy(Builder &build, ValueId value) {
  return build.createTyped({Op::TensorMove}, value, build.type(value)).front();
}

namespace {

/// Each result's origin: the declared one, or else its ref's operand.
ValueTable<ValueId> wantedOrigins(const Graph &graph) {
  ValueTable<ValueId> origins(graph);
  for (const Node &node : graph.nodes())
    for (const Ref ref : node.refs())
      origins[node.result(ref.result)] = node.operands[ref.operand];
  for (const Alias &alias : graph.aliases)
    origins[alias.value] = alias.origin;

  // A view writes nothing, so its alias passes to the kernel behind it, if that is still free.
  for (const Alias &alias : graph.aliases) {
    const ValueId behind = behindViews(graph, alias.value);
    const Node *producer = graph.producer(behind);
    const Node *earlier = graph.producer(alias.origin);
    if (producer && isLaunch(*producer) && !origins[behind] &&
        (!earlier || earlier->id < producer->id))
      origins[behind] = std::exchange(origins[alias.value], {});
  }
  return origins;
}

class WriteLegalizer {
public:
  explicit WriteLegalizer(Graph &graph)
      : graph_(graph), origins_(wantedOrigins(graph)), rewriter_(graph) {}

  void run() {
    graph_.aliases.clear();
    for (const Node &node : graph_.nodes())
      visit(node);
    graph_ = rewriter_.finish();
  }

private:
  /// Where a value of the new graph lies. A value that is not in `places_` is a buffer of its own.
  struct Place {
    ValueId content, buffer;
  };
  Place placeOf(ValueId value) const {
    const auto found = places_.find(value.index);
    return found == places_.end() ? Place{value, value} : found->second;
  }

  bool canOverwrite(ValueId value) {
    const Place place = placeOf(value);
    const ValueId latest = latest_.lookup(place.buffer.index);
    return !rewriter_.target().constantOf(place.buffer) && (!latest || latest == place.content);
  }

  /// A bucket lies in the arena, so it can hold only a temp that is in no other bucket.
  bool claimForBucket(ValueId value) {
    const ValueId buffer = placeOf(value).buffer;
    return !rewriter_.target().parameterOf(buffer) && inBuckets_.insert(buffer.index).second;
  }

  void declare(ValueId value, ValueId origin) {
    const ValueId buffer = placeOf(origin).buffer;
    places_[value.index] = {value, buffer};
    latest_[buffer.index] = value;
    rewriter_.target().aliases.push_back({value, origin});
  }

  void visit(const Node &node) {
    Builder &build = rewriter_.at(node);
    Values operands = idsOf(rewriter_[node.operands]);
    const Refs refs = node.refs();
    const bool isBucket = node.op == Op::AllReduce;
    llvm::SmallDenseMap<std::uint32_t, bool> claimed;
    for (const Ref ref : refs) {
      ValueId &operand = operands[ref.operand];
      if (!canOverwrite(operand) || (isBucket && !claimForBucket(operand)) ||
          !claimed.try_emplace(placeOf(operand).buffer.index).second)
        operand = moveCopy(build, operand);
    }
    const Node &copy = rewriter_.keep(node, node, operands);
    if (isView(node))
      places_[copy.result().index] = placeOf(operands[0]);

    for (std::size_t index = 0; index < node.resultCount; ++index) {
      if (isBucket) {
        declare(copy.result(index), operands[index]);
      } else if (const ValueId origin = origins_[node.result(index)]) {
        const auto ref = llvm::find_if(refs, [&](Ref each) { return each.result == index; });
        store(copy, copy.result(index), rewriter_[origin],
              ref == refs.end() ? ValueId() : operands[ref->operand]);
      }
    }
  }

  /// Gets `result` into the buffer of `origin`. A ref has already put it into `overwritten`.
  void store(const Node &node, ValueId result, ValueId origin, ValueId overwritten) {
    const ValueId buffer = placeOf(origin).buffer;
    const auto isThere = [&](ValueId value) { return placeOf(value).buffer == buffer; };
    if (overwritten)
      declare(result, isThere(overwritten) ? origin : overwritten);
    if (isThere(result) || rewriter_.target().constantOf(buffer))
      return;
    const bool direct = !overwritten && isLaunch(node) && llvm::none_of(node.operands, isThere);
    declare(direct ? result : moveCopy(rewriter_.builder(), result), origin);
  }

  Graph &graph_;
  ValueTable<ValueId> origins_;
  Rewriter rewriter_;
  llvm::DenseMap<std::uint32_t, Place> places_;
  llvm::DenseMap<std::uint32_t, ValueId> latest_;
  llvm::DenseSet<std::uint32_t> inBuckets_;
};

} // namespace

void legalizeWrites(Graph &graph) {
  if (!graph.aliases.empty() || llvm::any_of(graph.nodes(), hasEffect))
    WriteLegalizer(graph).run();
}

void preserveContents(Graph &graph, ValuesRef contents) {
  ValueTable<bool> preserved(graph);
  for (const ValueId content : contents)
    preserved[content] = true;

  Rewriter rewriter(graph);
  ValueTable<ValueId> copies(graph);
  const auto copyIfPreserved = [&](ValuesRef values) {
    for (const ValueId value : values)
      if (preserved[value])
        copies[value] = moveCopy(rewriter.builder(), rewriter[value]);
  };
  copyIfPreserved(graph.parameterValues());
  for (const Node &node : graph.nodes()) {
    Builder &build = rewriter.at(node);
    if (isView(node)) {
      rewriter.keep(node);
      if (const ValueId copy = copies[node.operands[0]])
        copies[node.result()] = build.createTyped(node, copy, graph.type(node.result())).front();
      continue;
    }
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(copies[operand] ? copies[operand] : rewriter[operand]);
    for (const Ref ref : node.refs())
      operands[ref.operand] = rewriter[node.operands[ref.operand]];
    rewriter.keep(node, node, operands);
    copyIfPreserved(node.results());
  }

  Graph result = rewriter.finish();
  for (std::size_t index = 0; index < graph.outputs.size(); ++index)
    if (const ValueId copy = copies[graph.outputs[index].value])
      result.outputs[index].value = copy;
  removeDeadNodes(result);
  graph = std::move(result);
}

} // namespace gradfuse
