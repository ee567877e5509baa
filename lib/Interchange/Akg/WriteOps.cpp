// How each IR op is spelt in AKG.
#include "WriteOps.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse::akg {
namespace {

AttrDesc textAttr(const char *name, std::string_view text) { return {name, std::string(text)}; }
AttrDesc dstTypeAttr(const Type &type) { return textAttr("dst_type", dtypeName(type.dtype)); }
AttrDesc formatAttr(const char *name, const Type &type) {
  return textAttr(name, formatName(type.layout.format));
}

std::vector<AttrDesc> sliceAttrs(const Attrs &attrs, const Shape &shape) {
  std::vector<AttrDesc> result{{"begin", attrs.get(attr::begin)},
                               {"end", pythonEnds(attrs, shape)},
                               {"strides", attrs.get(attr::strides)}};
  for (const char *mask :
       {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    result.push_back({mask, std::int64_t{0}});
  return result;
}

std::vector<AttrDesc> padAttrs(const Attrs &attrs) {
  const Ints &pads = attrs.get(attr::pads);
  const auto *middle = pads.begin() + pads.size() / 2;
  return {{"head", Ints(pads.begin(), middle)},
          {"tail", Ints(middle, pads.end())},
          {"pad_val", attrs.getOr(attr::padValue, 0)}};
}

std::vector<AttrDesc> reductionAttrs(const Attrs &attrs) {
  std::vector<AttrDesc> result{{"axis", attrs.get(attr::axes)},
                               {"keep_dims", attrs.get(attr::keepDims)}};
  if (attrs.get(attr::atomicAdd))
    result.push_back({"enable_atomic_add", true});
  return result;
}

std::vector<AttrDesc> matMulAttrs(const Attrs &attrs, const Type &a, const Type &b,
                                  const Type &type) {
  std::vector<AttrDesc> result{{"transpose_a", attrs.get(attr::transposeA)},
                               {"transpose_b", attrs.get(attr::transposeB)},
                               dstTypeAttr(type),
                               formatAttr("left_format", a),
                               formatAttr("right_format", b)};
  if (attrs.get(attr::packB))
    result.push_back({"pack_b", true});
  return result;
}

bool onlyReshapes(const Node &node) {
  return node.op == Op::Reshape || node.op == Op::ExpandDims || node.op == Op::Reformat ||
         // To AKG, no axes would mean all of them.
         (opInfo(node.op).kind == OpKind::Reduction && node.attrs.get(attr::axes).empty());
}

} // namespace

TensorId OpWriter::append(OpDesc op, Type type) {
  op.output = document_.add({std::move(type)});
  return document_.ops.emplace_back(std::move(op)).output;
}

TensorId OpWriter::inlineConstant(const Literal &splat) {
  return document_.add({.type = {splat.type().dtype, {1}}, .value = splat});
}

TensorId OpWriter::constant(const Literal &splat, const Type &type) {
  const Literal uniform = splat.compacted();
  if (!uniform.isSplat())
    fail("a constant in a kernel must be uniform; make this {} an input", toString(type));
  const double value = uniform.doubleAt(0);
  TensorId scalar = 0;
  if (std::isfinite(value)) {
    scalar = inlineConstant(uniform);
  } else {
    const double sign = std::isnan(value) ? 0 : std::copysign(1, value);
    const TensorId dividend = inlineConstant(Literal::splat(type.dtype, {}, sign));
    const TensorId zero = inlineConstant(Literal::splat(type.dtype, {}, 0));
    scalar = append({"RealDiv", {dividend, zero}}, {type.dtype, {1}});
  }
  return type.elements() == 1 ? scalar : broadcast(scalar, type);
}

TensorId OpWriter::broadcast(TensorId tensor, const Type &type) {
  return append({"BroadcastTo", {tensor}, {{"shape", type.shape}}}, type);
}

TensorId OpWriter::copy(TensorId tensor, const Type &type) {
  if (document_.tensors[tensor].value)
    return broadcast(tensor, type);
  return append({"Reshape", {tensor}, {{"shape", type.shape}}}, type);
}

TensorId OpWriter::reshape(TensorId tensor, const Type &type) {
  return document_.type(tensor) == type ? tensor : copy(tensor, type);
}

TensorId OpWriter::inplaceAssign(TensorId target, TensorId value, TensorId result, bool fake) {
  return append({"InplaceAssign", {target, value, result}, {{"fake_output", fake}}},
                document_.type(result));
}

/// Cancels the Transposes that the reader puts around a Conv2D.
TensorId OpWriter::transpose(TensorId tensor, const Ints &perm, const Layout &layout) {
  const auto known = channelsLast_.find(tensor);
  if (perm == toChannelsLast && known != channelsLast_.end())
    return known->second;
  Type type{document_.type(tensor).dtype, {}, layout};
  for (const std::int64_t axis : perm)
    type.shape.push_back(document_.type(tensor).shape[axis]);
  const TensorId result = append({"Transpose", {tensor}, {{"perm", perm}}}, type);
  if (perm == toChannelsFirst)
    channelsLast_[result] = tensor;
  return result;
}

TensorId OpWriter::convolution(const Attrs &attrs, const Inputs &inputs, const Type &type) {
  if (!isCuda(document_.target) || attrs.get(attr::group) != 1 ||
      attrs.get(attr::pads) != Ints{0, 0, 0, 0} || attrs.get(attr::dilations) != Ints{1, 1})
    fail("AKG has Conv2D only on cuda, and without groups, padding or dilation");
  const Type result =
      describedType(type.dtype, {type.dim(0), type.dim(2), type.dim(3), type.dim(1)}, Format::NHWC);
  const TensorId data = transpose(inputs[0], toChannelsLast, result.layout);
  const TensorId filter = transpose(inputs[1], toChannelsLast, result.layout);
  const Ints &strides = attrs.get(attr::strides);
  OpDesc op{"Conv2D",
            {data, filter},
            {{"stride", Ints{1, 1, strides[0], strides[1]}},
             {"dilation", Ints{1, 1, 1, 1}},
             {"pad_list", Ints{0, 0, 0, 0}},
             dstTypeAttr(type)}};
  return transpose(append(std::move(op), result), toChannelsFirst, type.layout);
}

OpWriter::Inputs OpWriter::inputsOf(const Graph &body, const Node &node,
                                    const ValueTable<TensorId> &tensors) {
  // An inline constant has the shape [1], which serves wherever its own does not decide a rank.
  const bool broadcasts = isSharedElementwise(node.op) || node.op == Op::BroadcastTo;
  const std::int64_t rank = body.type(node.result()).rank();
  const bool rankIsKnown =
      node.op == Op::BroadcastTo || llvm::any_of(node.operands, [&](ValueId x) {
        return document_.type(tensors[x]).rank() >= rank;
      });
  Inputs inputs;
  for (const ValueId operand : node.operands) {
    const Type &type = body.type(operand);
    const bool needsShape = type.rank() > 1 && !(broadcasts && rankIsKnown);
    inputs.push_back(needsShape ? reshape(tensors[operand], describedType(type))
                                : tensors[operand]);
  }

  // Operands have device shapes already; the label keeps AKG from reshaping them once more.
  const auto isMatrix = [&](TensorId input) { return isNzMatrix(document_.type(input)); };
  if (reshapesBesideNz(node.op) && llvm::any_of(inputs, isMatrix))
    for (TensorId &input : inputs)
      if (const Type type = document_.type(input); type.elements() > 1)
        input = reshape(input, describedType(type.dtype, type.shape, Format::FractalNZ));
  return inputs;
}

std::vector<AttrDesc> OpWriter::attrsOf(const Node &node, const Inputs &inputs,
                                        const Type &type) const {
  const Attrs &attrs = node.attrs;
  const Type &first = document_.type(inputs[0]);
  const auto same = [&](const auto &key) {
    return AttrDesc{std::string(key.name), attrs.get(key)};
  };
  switch (node.op) {
  case Op::Cast:
  case Op::ElemAny:
    return {dstTypeAttr(type)};
  case Op::ReduceSum:
  case Op::ReduceMax:
  case Op::ReduceMin:
  case Op::ReduceProd:
    return reductionAttrs(attrs);
  case Op::Argmax:
  case Op::Argmin:
  case Op::Gather:
    return {same(attr::axis)};
  case Op::CumSum:
  case Op::CumProd:
    return {same(attr::axis), same(attr::exclusive), same(attr::reverse)};
  case Op::BroadcastTo:
    return {{"shape", type.shape}};
  case Op::Tile:
    return {same(attr::multiples)};
  case Op::Concat:
    return {same(attr::axis), {"dyn_input_sizes", Ints{static_cast<std::int64_t>(inputs.size())}}};
  case Op::StridedSlice:
    return sliceAttrs(attrs, first.shape);
  case Op::Pad:
    return padAttrs(attrs);
  case Op::TransData:
    return {formatAttr("src_format", first), formatAttr("dst_format", type)};
  case Op::UnsortedSegmentSum:
    return {same(attr::numSegments)};
  case Op::OneHot:
    return {same(attr::depth), same(attr::axis)};
  case Op::MatMul:
  case Op::BatchMatMul:
    return matMulAttrs(attrs, first, document_.type(inputs[1]), type);
  case Op::InplaceAssign:
    return {same(attr::fakeOutput)};
  case Op::GatherNd:
  case Op::TensorScatterAdd:
    return {};
  default:
    if (!isSharedElementwise(node.op))
      fail("AKG has no such primitive");
    return {};
  }
}

TensorId OpWriter::write(const Graph &body, const Node &node, const ValueTable<TensorId> &tensors) {
  const Type type = describedType(body.type(node.result()));
  if (onlyReshapes(node))
    return reshape(tensors[node.operands[0]], type);
  const Inputs inputs = inputsOf(body, node, tensors);
  if (node.op == Op::Transpose)
    return reshape(transpose(inputs[0], node.attrs.get(attr::perm), type.layout), type);
  if (node.op == Op::Assign) // Its result lies in the target's buffer, not in one of its own.
    return inplaceAssign(inputs[0], inputs[1], inputs[1], true);
  if (node.op == Op::Conv2D)
    return convolution(node.attrs, inputs, type);
  return append({node.op == Op::Pad ? "PadAkg" : std::string(opName(node.op)), inputs,
                 attrsOf(node, inputs, type)},
                type);
}

} // namespace gradfuse::akg
