// Values are pure, so each `y[t] = v` of an unrolled loop copies all of y. This pass follows such a
// chain of writes, and keeps y as a row of pieces along one axis. A slice of y reads its pieces,
// and they are concatenated only where something reads the whole.
#include "gradfuse/Transforms/Transforms.h"

#include "Peephole.h"
#include "SliceAccess.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace gradfuse {
namespace {

/// A few copies cost little, and a model that was not written as a loop stays as it is.
constexpr std::size_t shortestChain = 4;

/// x with other elements in a box. The recursion ends with the axes.
Expr withBoxReplaced(Expr x, Box box, Expr value) {
  std::int64_t axis = 0;
  while (axis < x.rank() && value.dim(axis) == x.dim(axis))
    ++axis;
  if (axis == x.rank())
    return value;
  const std::int64_t begin = std::exchange(box.begin[axis], 0), end = box.end[axis];
  box.end[axis] -= begin;
  Exprs parts;
  if (begin > 0)
    parts.push_back(slice(x, axis, 0, begin));
  parts.push_back(withBoxReplaced(slice(x, axis, begin, end), box, value));
  if (end < x.dim(axis))
    parts.push_back(slice(x, axis, end, x.dim(axis)));
  return concat(parts, axis);
}

/// A tensor as a row of pieces along one axis.
class PieceRow {
public:
  PieceRow(Expr start, std::int64_t axis) : axis_(axis), last_(start.dim(axis)) {
    if (last_ > 0)
      pieces_[0] = {start, 0};
  }

  /// Returns the elements in the box. The pieces that this concatenates become one, so that no
  /// later read pays for their number again.
  Expr read(Box box) {
    const std::int64_t begin = first_ + box.begin[axis_], end = first_ + box.end[axis_];
    cutAt(begin);
    cutAt(end);
    Exprs parts;
    for (auto piece = pieces_.find(begin); piece != pieces_.end() && piece->first < end;) {
      const auto [start, found] = *piece;
      piece = pieces_.erase(piece);
      const std::int64_t stop = piece == pieces_.end() ? last_ : piece->first;
      parts.push_back(slice(found.source, axis_, found.offset, found.offset + stop - start));
    }
    const Expr band = concat(parts, axis_);
    pieces_[begin] = {band, 0};
    box.begin[axis_] = 0;
    box.end[axis_] = end - begin;
    return crop(band, box);
  }

  /// Replaces the elements in the box. `shape` is that of the tensor afterwards.
  void write(const Shape &shape, Box box, Expr value) {
    const std::int64_t growth = shape[axis_] - (last_ - first_);
    if (box.begin[axis_] == 0)
      first_ -= growth;
    else
      last_ += growth;
    const std::int64_t begin = first_ + box.begin[axis_], end = first_ + box.end[axis_];
    Box band = Box::whole(shape);
    band.begin[axis_] = box.begin[axis_];
    band.end[axis_] = box.end[axis_];
    if (band != box) {
      box.begin[axis_] = 0;
      box.end[axis_] = end - begin;
      value = withBoxReplaced(read(band), box, value);
    }
    cutAt(end);
    pieces_.erase(pieces_.lower_bound(begin), pieces_.lower_bound(end));
    pieces_[begin] = {value, 0};
  }

private:
  /// The elements of `source` from `offset` on. It ends where the next piece begins.
  struct Piece {
    Expr source;
    std::int64_t offset = 0;
  };

  void cutAt(std::int64_t position) {
    const auto next = pieces_.upper_bound(position);
    if (position == last_ || next == pieces_.begin())
      return;
    const auto [start, piece] = *std::prev(next);
    pieces_[position] = {piece.source, piece.offset + position - start};
  }

  std::int64_t axis_, first_ = 0, last_;
  /// The pieces, by the position on the axis at which each begins.
  std::map<std::int64_t, Piece> pieces_;
};

class WriteJoiner {
public:
  explicit WriteJoiner(const Graph &graph)
      : graph_(graph), live_(liveNodes(graph)), views_(graph) {}

  /// Returns whether a chain is long enough.
  bool findChains() {
    const ValueTable<bool> written = valuesWrittenInPlace(graph_);
    for (const Node &node : graph_.nodes()) {
      const auto isFree = [&](ValueId value) {
        return graph_.type(value).layout == Layout{} && !written[value];
      };
      if (!live_[node.id] || !isFree(node.result()) || !llvm::all_of(node.operands, isFree))
        continue;
      if (node.op == Op::Transpose && views_[node.operands[0]])
        addTransposition(node);
      else if (std::optional<SliceWrite> write = asSliceWrite(graph_, node))
        addWrite(node, std::move(*write));
    }
    for (Version &version : versions_)
      if (chains_[version.chain].length < shortestChain)
        for (const ValueId value : version.values)
          views_[value].reset();
    return llvm::any_of(chains_, [](const Chain &chain) { return chain.length >= shortestChain; });
  }

  /// Returns the new graph. The nodes of a chain stay in it, dead, so that their names do.
  Graph rewrite() {
    Rewriter rewriter(graph_);
    const Uses uses(graph_);
    ValueTable<ValueId> ready(graph_);
    for (const Node &node : graph_.nodes()) {
      rewriter.at(node);
      if (const std::optional<View> &view = views_[node.result()];
          view && node.op != Op::Transpose) {
        applyWrite(rewriter, node, *view);
        for (const ValueId value : versions_[view->version].values)
          serveReaders(value, uses, ready);
      }
      if (ready[node.result()])
        rewriter.replace(node, ready[node.result()]);
      else
        rewriter.keep(node);
    }
    return rewriter.finish();
  }

private:
  struct Chain {
    std::int64_t axis;
    std::size_t length = 0, newest = 0;
    std::optional<PieceRow> row{};
  };
  /// The tensor after one write of a chain.
  struct Version {
    std::size_t chain;
    SliceWrite write;
    /// The write's result, and the transpositions of that.
    Values values;
  };
  /// A value that is a version, transposed by `perm`.
  struct View {
    std::size_t version;
    Ints perm;
  };

  void addTransposition(const Node &node) {
    const View &source = *views_[node.operands[0]];
    View view{source.version, {}};
    for (const std::int64_t axis : node.attrs.get(attr::perm))
      view.perm.push_back(source.perm[axis]);
    versions_[view.version].values.push_back(node.result());
    views_[node.result()] = std::move(view);
  }

  void addWrite(const Node &node, SliceWrite write) {
    const Shape &shape = graph_.type(node.result()).shape;
    const Shape size = write.box.shape();
    if (size == shape || elementCount(size) == 0)
      return;
    const auto shareOf = [&](std::int64_t axis) {
      return static_cast<double>(size[axis]) / static_cast<double>(shape[axis]);
    };
    View view{versions_.size(), axisRange(0, std::ssize(shape))};
    std::size_t chain = chains_.size();
    if (const std::optional<View> &before = views_[write.target]) {
      const std::size_t earlier = versions_[before->version].chain;
      if (chains_[earlier].newest == before->version &&
          shareOf(inversePermutation(before->perm)[chains_[earlier].axis]) < 1) {
        chain = earlier;
        view.perm = before->perm;
      }
    }
    if (chain == chains_.size())
      chains_.push_back({*std::min_element(view.perm.begin(), view.perm.end(), [&](auto a, auto b) {
        return shareOf(a) < shareOf(b);
      })});
    ++chains_[chain].length;
    chains_[chain].newest = view.version;
    versions_.push_back({chain, std::move(write), {node.result()}});
    views_[node.result()] = std::move(view);
  }

  void applyWrite(Rewriter &rewriter, const Node &node, const View &view) {
    const SliceWrite &write = versions_[view.version].write;
    Chain &chain = chains_[versions_[view.version].chain];
    if (!chain.row)
      chain.row.emplace(rewriter[write.target], chain.axis);
    const Shape &shape = graph_.type(node.result()).shape;
    Expr value = rewriter[write.source];
    if (write.broadcasts) {
      Shape dims = value.shape();
      dims.insert(dims.begin(), shape.size() - dims.size(), 1);
      Box part = write.box;
      for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        part.begin[axis] = std::min(part.begin[axis], dims[axis] - 1);
        part.end[axis] = std::min(part.end[axis], dims[axis]);
      }
      value = broadcastTo(crop(reshape(value, dims), part), write.box.shape());
    }
    const Ints back = inversePermutation(view.perm);
    const Box box = write.box.permuted(back);
    value = transpose(reshape(value, write.box.shape()), back);
    chain.row->write(Box::whole(shape).permuted(back).end, box,
                     write.adds ? chain.row->read(box) + value : value);
  }

  /// Whether the node is the next write of the value's chain, and wants nothing else of the value.
  bool continuesChain(const Node &node, ValueId value) const {
    const std::optional<View> &view = views_[node.result()];
    if (!view || node.op == Op::Transpose)
      return false;
    const Version &next = versions_[view->version];
    return next.chain == versions_[views_[value]->version].chain && next.write.target == value &&
           next.write.source != value;
  }

  /// Builds what the readers of a value need, while the chain's row holds the value's version.
  void serveReaders(ValueId value, const Uses &uses, ValueTable<ValueId> &ready) {
    const View &view = *views_[value];
    PieceRow &row = *chains_[versions_[view.version].chain].row;
    const auto read = [&](const Box &box) {
      return transpose(row.read(box.permuted(inversePermutation(view.perm))), view.perm);
    };
    bool needsWhole = uses.escapes(value);
    for (const NodeId id : uses.users(value)) {
      const Node &user = graph_.node(id);
      if (!live_[id] || continuesChain(user, value) ||
          (user.op == Op::Transpose && views_[user.result()]))
        continue;
      const std::optional<Box> box = user.op == Op::StridedSlice ? boxOfSlice(user) : std::nullopt;
      if (!box || graph_.type(user.result()).layout != Layout{})
        needsWhole = true;
      else if (!isUnchangedPart(user.result(), value, uses))
        ready[user.result()] = read(*box);
    }
    if (needsWhole)
      ready[value] = read(Box::whole(graph_.type(value).shape));
  }

  /// Whether the slice only carries elements of the value over the next write, which is a Concat.
  bool isUnchangedPart(ValueId slice, ValueId value, const Uses &uses) const {
    if (!uses.hasOneUse(slice))
      return false;
    const Node &user = graph_.node(uses.users(slice)[0]);
    return user.op == Op::Concat && continuesChain(user, value) &&
           versions_[views_[user.result()]->version].write.source != slice;
  }

  const Graph &graph_;
  NodeTable<bool> live_;
  std::vector<Chain> chains_;
  std::vector<Version> versions_;
  ValueTable<std::optional<View>> views_;
};

} // namespace

void joinWrites(Graph &graph) {
  transformBlocks(graph, joinWrites);
  if (WriteJoiner joiner(graph); joiner.findChains())
    graph = joiner.rewrite();
}

} // namespace gradfuse
