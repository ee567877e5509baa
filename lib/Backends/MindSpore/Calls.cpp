// Which of MindSpore's operators computes each op, and how it takes its arguments. The attributes
// are those of the operator's constructor. scripts/checks/mindspore_calls.py replays them.
#include "Library.h"

#include "gradfuse/IR/AscendAttrs.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Optimizers.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace mindspore {
namespace {

using Arguments = std::vector<OperatorCall::Argument>;
using namespace std::string_view_literals;

class CallMaker {
public:
  CallMaker(const Graph &graph, const Node &node)
      : graph_(graph), node_(node), attrs_(node.attrs), name_(opName(node.op)) {}

  MaybeCall make() const {
    if (opInfo(node_.op).kind == OpKind::Control || sumsNothing(graph_, node_))
      return std::nullopt;
    if (isComposite(node_.op))
      return node_.refs().size() == node_.resultCount ? optimizer() : composite();
    switch (opInfo(node_.op).kind) {
    case OpKind::Elementwise:
      return elementwise();
    case OpKind::Reduction:
      return reduction();
    case OpKind::Contraction:
      return contraction();
    default:
      return poolForm(node_.op) || node_.op == Op::MaxPoolWithArgmax ? poolCall(graph_, node_)
                                                                     : other();
    }
  }

private:
  const Type &type(std::size_t index) const { return graph_.type(node_.operands[index]); }
  const Type &result() const { return graph_.type(node_.result()); }

  /// The operator of that name, on the node's operands in their order and then on `more`.
  OperatorCall inOrder(std::string_view name, const Arguments &more = {}) const {
    OperatorCall call{name};
    for (std::size_t index = 0; index < node_.operands.size(); ++index)
      call.inputs.emplace_back(operand(index));
    llvm::append_range(call.inputs, more);
    return call;
  }
  OperatorCall namesake(decltype(OperatorCall::attrs) attrs = {},
                        const Arguments &more = {}) const {
    OperatorCall call = inOrder(name_, more);
    call.attrs = std::move(attrs);
    return call;
  }
  static OperatorCall copy() { return {"Identity", {operand(0)}}; }
  static MaybeCall onlyIf(bool holds, OperatorCall call) {
    return holds ? MaybeCall(std::move(call)) : std::nullopt;
  }

  bool hasDTypeOfFirst(std::initializer_list<std::size_t> operands) const {
    return llvm::all_of(operands, [&](std::size_t at) { return type(at).dtype == type(0).dtype; });
  }
  bool operandsAreAlike() const {
    return llvm::all_of(node_.operands, [&](ValueId x) { return graph_.type(x) == type(0); });
  }

  MaybeCall elementwise() const {
    switch (node_.op) {
    case Op::Cast:
      return namesake({}, {attrs_.get(attr::dstType)});
    case Op::Div:
    case Op::RealDiv:
      return inOrder(isFloat(result().dtype) ? name_ : "TruncateDiv");
    case Op::Round: // MindSpore's keeps the type.
      return std::nullopt;
    case Op::StopGradient:
    case Op::TensorMove:
      return copy();
    default:
      return namesake();
    }
  }

  MaybeCall reduction() const {
    const Ints &axes = attrs_.get(attr::axes);
    if (axes.empty()) // To MindSpore, no axes would mean all of them.
      return copy();
    OperatorCall call = namesake({{"keep_dims", attrs_.get(attr::keepDims)}}, {axes});
    if (result().dtype == DType::Bool)
      call.op = node_.op == Op::ReduceMax || node_.op == Op::ReduceSum ? "ReduceAny" : "ReduceAll";
    return call;
  }

  /// Only the kernels for blocked formats give another type than they read, take a bias, and
  /// broadcast.
  MaybeCall contraction() const {
    const bool isOnCube = isBlocked(type(0).layout.format);
    if (!isOnCube && (result().dtype != type(0).dtype || node_.operands.size() > 2))
      return std::nullopt;
    if (!isMatrixProduct(node_.op))
      return convolutionCall(graph_, node_);
    OperatorCall call = namesake({{"transpose_a", attrs_.get(attr::transposeA)},
                                  {"transpose_b", attrs_.get(attr::transposeB)}});
    if (result().rank() == 2)
      call.op = "MatMul";
    return onlyIf(isOnCube ||
                      IntsRef(type(0).shape).drop_back(2) == IntsRef(type(1).shape).drop_back(2),
                  std::move(call));
  }

  Arguments sliceBounds(IntsRef whole) const {
    return {attrs_.get(attr::begin), pythonEnds(attrs_, whole), attrs_.get(attr::strides)};
  }

  OperatorCall pad() const {
    const Ints &pads = attrs_.get(attr::pads);
    const std::size_t rank = pads.size() / 2;
    const double value = attrs_.getOr(attr::padValue, 0);
    std::vector<Ints> pairs;
    for (std::size_t axis = 0; axis < rank; ++axis)
      pairs.push_back({pads[axis], pads[rank + axis]});
    if (value == 0)
      return namesake({{"paddings", pairs}});
    Ints lastAxisFirst;
    for (const Ints &pair : llvm::reverse(pairs))
      lastAxisFirst.append(pair);
    return inOrder("PadV3", {lastAxisFirst, Literal::splat(result().dtype, {}, value)});
  }

  MaybeCall movement() const {
    if (result().rank() == 0 && type(0).rank() == 0)
      return copy();
    switch (node_.op) {
    case Op::BroadcastTo:
      return namesake({{"shape", result().shape}});
    case Op::Tile:
      return namesake({}, {attrs_.get(attr::multiples)});
    case Op::Transpose:
      return namesake({}, {attrs_.get(attr::perm)});
    case Op::Concat:
      return OperatorCall{name_, {OperatorCall::AllOperands()}, {{"axis", attrs_.get(attr::axis)}}};
    case Op::Split: {
      const Ints &sizes = attrs_.get(attr::sizes);
      return onlyIf(
          llvm::count(sizes, sizes.front()) == std::ssize(sizes),
          namesake({{"axis", attrs_.get(attr::axis)}, {"output_num", std::ssize(sizes)}}));
    }
    case Op::StridedSlice:
      return namesake({}, sliceBounds(type(0).shape));
    case Op::StridedSliceGrad: {
      // MindSpore's kernel refuses to step backwards. On a CPU it also fails if it steps over
      // whole rows of a tensor with batches.
      const Ints &strides = attrs_.get(attr::strides);
      const auto [least, most] = std::minmax_element(strides.begin(), strides.end());
      if (*least < 0 || (*most > 1 && strides.back() == 1 && strides.size() > 2))
        return std::nullopt;
      Arguments more = sliceBounds(result().shape);
      more.insert(more.begin(), result().shape);
      return namesake({}, more);
    }
    case Op::Pad:
      return pad();
    case Op::TransData: {
      const Layout &from = type(0).layout, &to = result().layout;
      return namesake({{"src_format", transDataFormatName(from.format, to.format)},
                       {"dst_format", transDataFormatName(to.format, from.format)},
                       {"groups", std::int64_t{std::max(from.groups, to.groups)}}});
    }
    default:
      return std::nullopt;
    }
  }

  MaybeCall scatter(std::int64_t axis) const {
    const ScatterMode mode = attrs_.get(attr::reduction);
    if (mode == ScatterMode::Replace || mode == ScatterMode::Add)
      return namesake(
          {{"axis", axis}, {"reduction", mode == ScatterMode::Add ? "add"sv : "none"sv}});
    // The other reductions exist only for indices of rows, which are elements in one column.
    return onlyIf(axis == 0 && type(0).rank() == 2 && type(0).dim(1) == 1,
                  inOrder(mode == ScatterMode::Mul   ? "TensorScatterMul"
                          : mode == ScatterMode::Max ? "TensorScatterMax"
                                                     : "TensorScatterMin"));
  }

  MaybeCall other() const {
    const std::int64_t axis = attrs_.getOr(attr::axis, 0);
    switch (node_.op) {
    case Op::Argmax:
    case Op::Argmin:
      return namesake({{"axis", axis}, {"output_type", result().dtype}});
    case Op::CumSum:
    case Op::CumProd:
      return namesake(
          {{"exclusive", attrs_.get(attr::exclusive)}, {"reverse", attrs_.get(attr::reverse)}},
          {axis});
    case Op::TopK:
      return onlyIf(axis == type(0).rank() - 1 && !attrs_.get(attr::smallest) &&
                        graph_.type(node_.result(1)).dtype == DType::Int32,
                    namesake({{"sorted", true}}, {attrs_.get(attr::k)}));
    case Op::Gather:
      return namesake({}, {axis});
    case Op::UnsortedSegmentSum:
      return namesake({}, {attrs_.get(attr::numSegments)});
    case Op::GatherD:
      return OperatorCall{name_, {operand(0), axis, operand(1)}};
    case Op::TensorScatterElements:
      return scatter(axis);
    case Op::OneHot:
      return OperatorCall{
          name_, {operand(0), attrs_.get(attr::depth), operand(1), operand(2)}, {{"axis", axis}}};
    case Op::GatherNd:
    case Op::TensorScatterAdd:
    case Op::TensorScatterUpdate:
    case Op::Assign:
      return namesake();
    case Op::Broadcast:
      return OperatorCall{name_, {OperatorCall::AllOperands()}, {{"root_rank", std::int64_t{0}}}};
    case Op::AllReduce:
      return allReduce();
    case Op::ElemAny:
    case Op::DropoutGenMask: // MindSpore's draws other numbers, and packs them into bits.
      return std::nullopt;
    default:
      return movement();
    }
  }

  /// MindSpore's operator takes one tensor, and its fused form one argument for each of a bucket.
  MaybeCall allReduce() const {
    OperatorCall call{name_, {}, {{"op", std::string_view("sum")}}};
    for (std::size_t index = 0; index < node_.resultCount; ++index)
      call.inputs.emplace_back(operand(index));
    return call;
  }

  MaybeCall normalization() const {
    const std::int64_t axis = attrs_.getOr(attr::axis, 0);
    const double epsilon = attrs_.getOr(attr::epsilon, 0);
    const bool hasBuiltInEpsilon =
        static_cast<float>(epsilon) == static_cast<float>(builtInEpsilon);
    switch (node_.op) {
    case Op::LayerNorm:
      return onlyIf(
          hasDTypeOfFirst({1, 2}),
          namesake({{"begin_norm_axis", axis}, {"begin_params_axis", axis}, {"epsilon", epsilon}}));
    case Op::LayerNormGrad:
      return onlyIf(hasDTypeOfFirst({1, 4}) && hasBuiltInEpsilon,
                    namesake({{"begin_norm_axis", axis}, {"begin_params_axis", axis}}));
    case Op::LayerNormXBackpropV2:
      return onlyIf(hasBuiltInEpsilon, namesake());
    case Op::LayerNormBetaGammaBackpropV2:
      return namesake({{"shape_gamma", result().shape}});
    // What MindSpore's training form hands to BatchNormGrad differs between devices, and it always
    // updates the running statistics.
    case Op::BatchNorm:
      return onlyIf(!attrs_.get(attr::isTraining) && (type(0).rank() == 2 || type(0).rank() == 4),
                    namesake({{"is_training", false}, {"epsilon", epsilon}}));
    case Op::BNTrainingReduce:
      return namesake();
    case Op::BNTrainingUpdate:
      return namesake({{"epsilon", epsilon}, {"factor", attrs_.get(attr::factor)}});
    case Op::BNTrainingUpdateV3: { // MindSpore's V3 has five results.
      OperatorCall call = namesake({{"epsilon", epsilon}});
      call.op = "BNTrainingUpdateV2";
      return call;
    }
    case Op::BNTrainingUpdateGrad:
    case Op::BNTrainingReduceGrad:
    case Op::BNInfer:
    case Op::BNInferGrad:
      return namesake({{"epsilon", epsilon}});
    default:
      return std::nullopt;
    }
  }

  MaybeCall composite() const {
    switch (node_.op) {
    case Op::AddN:
      return onlyIf(operandsAreAlike(), {name_, {OperatorCall::AllOperands()}});
    case Op::ReduceMean:
      return isFloat(result().dtype) ? reduction() : std::nullopt;
    case Op::Square:
    case Op::Ceil:
    case Op::BiasAdd:
    case Op::BiasAddGrad:
    case Op::ReLU:
    case Op::Sigmoid:
    case Op::Softplus:
      return namesake();
    case Op::ReluGrad:
    case Op::SigmoidGrad:
    case Op::TanhGrad:
    case Op::SigmoidCrossEntropyWithLogits:
    case Op::SigmoidCrossEntropyWithLogitsGrad:
      return onlyIf(operandsAreAlike(), namesake());
    case Op::GeLU:
      return onlyIf(attrs_.get(attr::approximate), namesake());
    case Op::GeLUGrad: // The third operand is GeLU's result, of which only the shape is used.
      return onlyIf(attrs_.get(attr::approximate) && operandsAreAlike(),
                    namesake({}, {operand(1)}));
    case Op::Softmax:
    case Op::LogSoftmax:
    case Op::LogSoftmaxGrad:
      return namesake({{"axis", attrs_.get(attr::axis)}});
    // MindSpore's gradient is right only for labels whose rows add up to 1.
    case Op::SoftmaxCrossEntropyWithLogits:
      return onlyIf(attrs_.get(attr::oneHot), namesake());
    default:
      return normalization();
    }
  }

  MaybeCall optimizer() const {
    const auto isPlain = [&] {
      return node_.operands.size() == updatePositions(node_.op).scale &&
             attrs_.getOr(attr::weightDecay, 0) == 0 &&
             llvm::all_of(node_.operands,
                          [&](ValueId x) { return graph_.type(x).dtype == result().dtype; });
    };
    switch (node_.op) {
    case Op::ApplyGradientDescent:
    case Op::ApplyMomentum:
      return onlyIf(isPlain(), namesake());
    // MindSpore adds epsilon before it corrects v's bias. The two agree if there is none to
    // correct.
    case Op::Adam: {
      const Literal *beta2Power = graph_.constantOf(node_.operands[4]);
      return onlyIf(isPlain() && beta2Power && beta2Power->doubleAt(0) == 0, namesake());
    }
    default:
      return std::nullopt;
    }
  }

  const Graph &graph_;
  const Node &node_;
  const Attrs &attrs_;
  std::string_view name_;
};

} // namespace
} // namespace mindspore

const VendorLibrary &mindSporeLibrary() {
  static constexpr VendorLibrary library{
      [](const Graph &graph, const Node &node) { return mindspore::CallMaker(graph, node).make(); },
      mindspore::rewriteOf};
  return library;
}

} // namespace gradfuse::target
