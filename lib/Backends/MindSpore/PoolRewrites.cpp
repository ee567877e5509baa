// Pools whose window MindSpore's operator of the same name cannot take.
#include "Library.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Window.h"
#include "gradfuse/Target/Converter.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

namespace gradfuse::target::mindspore {
namespace {

/// The same bytes as a volume of depth 1.
Type asVolume(Type type) {
  type.shape.insert(type.shape.begin() + 2, 1);
  if (type.layout.format == Format::NC1HWC0)
    type.layout = {Format::NDC1HWC0};
  return type;
}

/// Only the three-dimensional pools take explicit pads. This costs no launch.
Exprs poolAsVolume(Rewriter &rewriter, const Node &node) {
  constexpr std::array volumeOps{Op::AvgPool3D, Op::AvgPool3DGrad, Op::MaxPool3D,
                                 Op::MaxPool3DGrad};
  const PoolForm form = *poolForm(node.op);
  const Type &result = rewriter.source().type(node.result());
  Operation pool{volumeOps[(form.isMax ? 2 : 0) + (form.isGrad ? 1 : 0)], node.attrs};
  for (const AttrKey<Ints> *key : {&attr::kernelSize, &attr::strides, &attr::dilations})
    pool.attrs.set({*key, {1, node.attrs.get(*key)[0], node.attrs.get(*key)[1]}});
  const Ints &pads = node.attrs.get(attr::pads);
  pool.attrs.set({attr::pads, {0, pads[0], pads[1], 0, pads[2], pads[3]}});
  if (node.attrs.has(attr::shape))
    pool.attrs.set({attr::shape, asVolume(result).shape});
  Values operands;
  for (const Expr value : rewriter[node.operands])
    operands.push_back(reformat(value, asVolume(value.type())));
  return {reformat(createAs(rewriter.builder(), pool, operands, asVolume(result)), result)};
}

/// Any pool on device views: a slice of the padded input for each position in the window.
class PoolByTaps {
public:
  PoolByTaps(Builder &build, const Node &node, const Type &x, const Type &y)
      : build_(build), node_(node), window_(node.attrs, node.attrs.get(attr::kernelSize)),
        dtype_(x.dtype), input_(deviceShape(x)), output_(deviceShape(y)), padded_(input_) {
    for (std::size_t index = 0; index < window_.kernel.size(); ++index) {
      // NDC1HWC0 has the blocks of channels between the depth and the height.
      const std::size_t axis = x.layout.format == Format::NDC1HWC0 && index == 0 ? 1 : 2 + index;
      axes_.push_back(static_cast<std::int64_t>(axis));
      padded_[axis] =
          std::max(window_.reach(index, output_[axis]), window_.padBefore[index] + input_[axis]);
    }
  }

  Expr maximumOf(Expr x) const { return combine(Op::Maximum, taps(x, -HUGE_VAL)); }
  Expr averageOf(Expr x) const { return combine(Op::Add, taps(x, 0)) / divisors(); }

  Expr maximumGrad(Expr x, Expr y, Expr dy) const {
    Exprs shares;
    // What an earlier position has taken, a later one with the same value does not get. The
    // padding is NaN here, so that it equals no maximum.
    for (const Expr tap : taps(x, std::nan(""))) {
      const Expr isMaximum = equal(tap, y);
      shares.push_back(where(isMaximum, dy, 0));
      dy = where(isMaximum, 0, dy);
    }
    return spread(shares);
  }

  Expr averageGrad(Expr dy) const {
    return spread(Exprs(elementCount(window_.kernel), dy / divisors()));
  }

private:
  /// The slice of the padded input that the nth position of the window sees.
  Attrs sliceOf(std::int64_t position) const {
    Ints begin(input_.size(), 0), end = padded_, strides(input_.size(), 1);
    for (std::size_t index = axes_.size(); index-- > 0; position /= window_.kernel[index]) {
      const std::int64_t axis = axes_[index];
      begin[axis] = position % window_.kernel[index] * window_.dilations[index];
      strides[axis] = window_.strides[index];
      end[axis] = begin[axis] + (output_[axis] - 1) * strides[axis] + 1;
    }
    return {{attr::begin, begin}, {attr::end, end}, {attr::strides, strides}};
  }

  Exprs taps(Expr x, double fill) const {
    Ints pads(2 * input_.size(), 0);
    for (const auto [axis, before] : llvm::zip(axes_, window_.padBefore)) {
      pads[axis] = before;
      pads[input_.size() + axis] = padded_[axis] - before - input_[axis];
    }
    if (padded_ != input_)
      x = build_.create(Op::Pad, {x}, {{attr::pads, pads}, {attr::padValue, fill}});
    Exprs slices;
    for (std::int64_t position = 0; position < elementCount(window_.kernel); ++position)
      slices.push_back(build_.create(Op::StridedSlice, {x}, sliceOf(position)));
    return slices;
  }

  /// The adjoint of taps().
  Expr spread(Exprs shares) const {
    for (std::int64_t position = 0; position < std::ssize(shares); ++position)
      shares[position] = build_.create(Op::StridedSliceGrad, {shares[position]},
                                       sliceOf(position).with({attr::shape, padded_}));
    Expr sum = combine(Op::Add, shares);
    for (const auto [axis, before] : llvm::zip(axes_, window_.padBefore))
      sum = slice(sum, axis, before, before + input_[axis]);
    return sum;
  }

  static Expr combine(Op op, llvm::ArrayRef<Expr> terms) {
    Expr total = terms.front();
    for (const Expr term : terms.drop_front())
      total = binary(op, total, term);
    return total;
  }

  /// How many elements each window averages. One that holds only padding has the average zero.
  Expr divisors() const {
    const bool countsPads = node_.attrs.get(attr::countIncludePad);
    Shape shape(output_.size(), 1);
    Ints counts{1};
    for (std::size_t index = 0; index < axes_.size(); ++index) {
      const std::int64_t axis = axes_[index], before = window_.padBefore[index];
      const std::int64_t low = countsPads ? 0 : before;
      const std::int64_t high = before + input_[axis] + (countsPads ? window_.padAfter[index] : 0);
      shape[axis] = output_[axis];
      for (const std::int64_t outer : std::exchange(counts, {}))
        for (std::int64_t position = 0; position < output_[axis]; ++position) {
          std::int64_t inside = 0;
          for (std::int64_t tap = 0; tap < window_.kernel[index]; ++tap) {
            const auto at = position * window_.strides[index] + tap * window_.dilations[index];
            inside += at >= low && at < high ? 1 : 0;
          }
          counts.push_back(outer * inside);
        }
    }
    std::replace(counts.begin(), counts.end(), 0, 1);
    return Converter(build_).toDType(
        build_.constant(Literal::ofIntegers(DType::Int64, shape, counts)), dtype_);
  }

  Builder &build_;
  const Node &node_;
  Window window_;
  DType dtype_;
  Shape input_, output_, padded_;
  /// Where the spatial axes are in a device view.
  Ints axes_;
};

Exprs poolByTaps(Rewriter &rewriter, const Node &node) {
  const PoolForm form = *poolForm(node.op);
  const Type &result = rewriter.source().type(node.result());
  Exprs in = rewriter[node.operands];
  const PoolByTaps pool(rewriter.builder(), node, form.isGrad ? result : in[0].type(),
                        form.isGrad ? in.back().type() : result);
  for (Expr &value : in)
    value = deviceView(value);
  if (form.isMax)
    return {reformat(form.isGrad ? pool.maximumGrad(in[0], in[1], in[2]) : pool.maximumOf(in[0]),
                     result)};
  return {reformat(form.isGrad ? pool.averageGrad(in[0]) : pool.averageOf(in[0]), result)};
}

/// Whether a last window reaches past the padding. Only then does `ceil_mode` add a window.
bool overhangs(const Node &node, const Type &x) {
  const Window window(node.attrs, node.attrs.get(attr::kernelSize));
  const IntsRef size = IntsRef(x.shape).drop_front(2);
  const Shape positions = window.outputSize(size);
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const std::int64_t room =
        window.padBefore[axis] + size[axis] + window.padAfter[axis] - window.span(axis);
    if (room < 0 || positions[axis] != room / window.strides[axis] + 1)
      return true;
  }
  return false;
}

Exprs dropCeilMode(Rewriter &rewriter, const Node &node) {
  return repeat(rewriter, node, node.attrs.without(attr::ceilMode), rewriter[node.operands]);
}

} // namespace

Exprs padBeforePoolWithArgmax(Rewriter &rewriter, const Node &node) {
  const Expr x = rewriter[node.operands[0]];
  const Type &result = rewriter.source().type(node.result());
  const Window window(node.attrs, node.attrs.get(attr::kernelSize));
  Ints pads(2 * x.rank(), 0);
  Expr inside = x;
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    const std::int64_t reach = window.reach(axis - 2, result.dim(axis));
    pads[axis] = window.padBefore[axis - 2];
    pads[x.rank() + axis] = std::max<std::int64_t>(reach - pads[axis] - x.dim(axis), 0);
    inside = slice(inside, axis, 0, std::clamp<std::int64_t>(reach - pads[axis], 0, x.dim(axis)));
  }
  Builder &build = rewriter.builder();
  const Expr padded =
      build.create(Op::Pad, {inside}, {{attr::pads, pads}, {attr::padValue, -HUGE_VAL}});
  const Attrs unpadded =
      node.attrs.without(attr::ceilMode).with({attr::pads, Ints(2 * x.rank() - 4, 0)});
  const Exprs pooled = build.createAll({node.op, unpadded}, {padded});
  // The positions count the padding too.
  const Ints from = stridesOf(padded.shape()), to = stridesOf(x.shape());
  Expr positions;
  for (std::int64_t axis = 2; axis < x.rank(); ++axis) {
    const Expr line = binary(Op::FloorDiv, pooled[1], static_cast<double>(from[axis]));
    const Expr at = binary(Op::FloorMod, line, static_cast<double>(padded.dim(axis)));
    const Expr offset =
        maximum(at - static_cast<double>(pads[axis]), 0) * static_cast<double>(to[axis]);
    positions = positions ? positions + offset : offset;
  }
  return {pooled[0], positions};
}

Rewrite poolRewriteOf(const Graph &graph, const Node &node) {
  const PoolForm form = *poolForm(node.op);
  if (node.attrs.get(attr::ceilMode) &&
      !overhangs(node, graph.type(form.isGrad ? node.result() : node.operands[0])))
    return dropCeilMode;
  return form.rank == 2 && fitsPool3D(node) ? poolAsVolume : poolByTaps;
}

} // namespace gradfuse::target::mindspore
