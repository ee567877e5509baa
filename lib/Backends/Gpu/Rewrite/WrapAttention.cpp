// A kernel gets a copy of each view that leads to an operand of its attention, and takes over the
// moves that alone read its results.
#include "Rewrite/Rewrites.h"

#include "Library/Library.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::cuda {
namespace {

using Nodes = llvm::SmallVector<const Node *, 4>;

/// An attention, and the nodes after it that become part of its kernel, in their order.
struct Wrapped {
  const Node *attention;
  Nodes moves{};
  /// The values that leave the kernel.
  Values results{};
  /// For an AttentionGrad, the position of its forward pass among all that are wrapped.
  std::optional<std::size_t> forward{};
  bool keepsSums = false;
  /// In the new graph.
  Expr sums{};
};

class AttentionWrapper {
public:
  explicit AttentionWrapper(const Graph &graph)
      : graph_(graph), uses_(graph), isTakenOver_(graph, false), rewriter_(graph) {
    for (const Node &node : graph.nodes())
      if (isTaken(node))
        plan(node);
  }

  Graph run() && {
    auto next = wrapped_.begin();
    for (const Node &node : graph_.nodes()) {
      if (next != wrapped_.end() && next->attention == &node)
        build(*next++);
      else if (!isTakenOver_[node.id])
        rewriter_.keep(node);
    }
    return rewriter_.finish();
  }

private:
  bool isPlain(const Node &node) const {
    const auto isDefault = [&](ValueId value) { return graph_.type(value).layout.isDefault(); };
    return llvm::all_of(node.operands, isDefault) && llvm::all_of(node.results(), isDefault);
  }

  bool isTaken(const Node &node) const {
    if (!isAttention(node.op) || node.attrs.get(attr::keepsSums) || !isPlain(node))
      return false;
    const ValuesRef in = ValuesRef(node.operands).drop_front(node.op == Op::Attention ? 0 : 1);
    return takesAttention(graph_.type(in[0]).dtype, graph_.type(in[1]).dim(-1),
                          graph_.type(in[2]).dim(-1), node.attrs.get(attr::scale));
  }

  const Node *onlyUserOf(ValueId value) const {
    const Node *user = uses_.hasOneUse(value) ? &graph_.node(uses_.users(value).front()) : nullptr;
    return user != nullptr && isPlain(*user) ? user : nullptr;
  }

  void plan(const Node &node) {
    Wrapped wrapped{&node};
    for (ValueId value : node.results()) {
      for (const Node *user = onlyUserOf(value);
           user != nullptr && (user->op == Op::Reshape || user->op == Op::Transpose);
           user = onlyUserOf(value))
        value = wrapped.moves.emplace_back(user)->result();
      wrapped.results.push_back(value);
    }
    // One product often gives the queries, keys and values, and so needs their gradients joined.
    const Node *join = onlyUserOf(wrapped.results.front());
    const auto isJoined = [&](ValueId value) { return onlyUserOf(value) == join; };
    if (join != nullptr && join->op == Op::Concat && join->operands.size() == 3 &&
        wrapped.results.size() == 3 && llvm::all_of(wrapped.results, isJoined))
      wrapped.results = {wrapped.moves.emplace_back(join)->result()};
    for (const Node *move : wrapped.moves)
      isTakenOver_[move->id] = true;

    if (node.op == Op::Attention) {
      forwardOfQueries_[node.operands[0].index] = wrapped_.size();
    } else if (const auto found = forwardOfQueries_.find(node.operands[1].index);
               found != forwardOfQueries_.end()) {
      Wrapped &forward = wrapped_[found->second];
      if (forward.attention->attrs == node.attrs &&
          ValuesRef(node.operands).drop_front() == ValuesRef(forward.attention->operands)) {
        wrapped.forward = found->second;
        wrapped.keepsSums = forward.keepsSums = true;
      }
    }
    wrapped_.push_back(std::move(wrapped));
  }

  /// The views between a tensor in memory and the value, the last first.
  Nodes viewsBefore(ValueId value) const {
    constexpr std::array views{Op::Reshape, Op::Transpose, Op::Split, Op::StridedSlice,
                               Op::BroadcastTo};
    Nodes nodes;
    for (const Node *node = graph_.producer(value);
         node != nullptr && llvm::is_contained(views, node->op) && isPlain(*node) &&
         !isTakenOver_[node->id];
         node = graph_.producer(node->operands[0]))
      nodes.push_back(node);
    return nodes;
  }

  /// The body of one kernel, as it grows.
  struct Body {
    Graph graph{};
    Builder build{graph};
    /// The kernel's operands in the new graph, and what the values of the old one are here.
    Values operands{};
    llvm::DenseMap<std::uint32_t, Expr> known{};

    Expr take(Expr operand) {
      operands.push_back(operand);
      return build.parameter({}, operand.type());
    }
    void copy(const Node &node) {
      Values in;
      for (const ValueId operand : node.operands)
        in.push_back(known.lookup(operand.index));
      build.location = node.location;
      define(node, build.createAll(node, in));
    }
    void define(const Node &node, const Exprs &results) {
      for (const auto [value, result] : llvm::zip(node.results(), results))
        known[value.index] = result;
    }
  };

  Expr bringIn(Body &body, ValueId value) {
    const Nodes views = viewsBefore(value);
    const ValueId source = views.empty() ? value : views.back()->operands[0];
    if (body.known.count(source.index) == 0)
      body.known[source.index] = body.take(rewriter_[source]);
    for (const Node *view : llvm::reverse(views))
      if (body.known.count(view->result().index) == 0)
        body.copy(*view);
    return body.known.lookup(value.index);
  }

  /// The forward pass's result as its attention gave it.
  Expr bringBack(Body &body, const Wrapped &forward) {
    Expr y = body.take(rewriter_[forward.results.front()]);
    for (const Node *move : llvm::reverse(forward.moves))
      y = move->op == Op::Transpose ? transpose(y, inversePermutation(move->attrs.get(attr::perm)))
                                    : reshape(y, graph_.type(move->operands[0]).shape);
    return y;
  }

  void build(Wrapped &wrapped) {
    const Node &node = *wrapped.attention;
    Body body;
    Values in;
    for (const ValueId operand : node.operands)
      in.push_back(bringIn(body, operand));
    body.build.location = node.location;
    if (wrapped.forward) {
      const Wrapped &forward = wrapped_[*wrapped.forward];
      in.insert(in.begin() + 1, {bringBack(body, forward), body.take(forward.sums)});
    }
    Operation operation = node;
    if (wrapped.keepsSums)
      operation.attrs.set({attr::keepsSums, true});
    const Exprs results = body.build.createAll(operation, in);
    body.define(node, results);
    for (const Node *move : wrapped.moves)
      body.copy(*move);
    for (const ValueId result : wrapped.results)
      body.graph.outputs.push_back({body.known.lookup(result.index)});
    if (wrapped.keepsSums && node.op == Op::Attention)
      body.graph.outputs.push_back({results.back()});

    const Exprs given = rewriter_.at(node).createAll(
        {Op::Fused, {}, {std::make_shared<const Graph>(std::move(body.graph))}}, body.operands);
    for (const auto [value, result] : llvm::zip(wrapped.results, given))
      rewriter_.map(value, result);
    wrapped.sums = given.back();
  }

  const Graph &graph_;
  Uses uses_;
  NodeTable<bool> isTakenOver_;
  Rewriter rewriter_;
  std::vector<Wrapped> wrapped_;
  llvm::DenseMap<std::uint32_t, std::size_t> forwardOfQueries_;
};

} // namespace

void wrapAttention(Graph &graph, const target::TargetContext & /*context*/) {
  if (!holdsOp(graph, Op::Attention))
    return;
  graph = AttentionWrapper(graph).run();
  removeDeadNodes(graph);
}

} // namespace gradfuse::cuda
