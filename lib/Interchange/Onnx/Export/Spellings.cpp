#include "Onnx/Export/Spellings.h"

#include "Common/StoredData.h"
#include "Onnx/Export/GraphWriter.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <array>
#include <utility>

namespace gradfuse::onnx::exporting {
namespace {

Attribute integer(std::string_view name, std::int64_t value) {
  return {.name = name, .value = value};
}
Attribute flag(std::string_view name, bool value) { return integer(name, value ? 1 : 0); }
Attribute integers(std::string_view name, const Ints &values) {
  return {.name = name, .value = values};
}

void writeOnAxis(const NodeToWrite &node) { node.write({integer("axis", node[attr::axis])}); }

void writeToShape(const NodeToWrite &node) {
  node.write({}, {node.writer.list(node.resultType().shape)});
}

void writeCast(const NodeToWrite &node) {
  node.write({integer("to", elementTypeOf(node.resultType().dtype))});
}

void writeRemainder(const NodeToWrite &node) { node.write({flag("fmod", true)}); }

void writeShift(const NodeToWrite &node) {
  const std::string_view direction = node.node.op == Op::LeftShift ? "LEFT" : "RIGHT";
  node.write({{.name = "direction", .value = direction}});
}

void writeReduction(const NodeToWrite &node) {
  node.write({flag("keepdims", node[attr::keepDims])}, {node.writer.list(node[attr::axes])});
}

void writeArgExtreme(const NodeToWrite &node) {
  node.write({integer("axis", node[attr::axis]), flag("keepdims", false)});
}

void writeCumSum(const NodeToWrite &node) {
  node.write({flag("exclusive", node[attr::exclusive]), flag("reverse", node[attr::reverse])},
             {node.writer.scalar(DType::Int64, node[attr::axis])});
}

void writeTopK(const NodeToWrite &node) {
  node.write({integer("axis", node[attr::axis]), flag("largest", !node[attr::smallest])},
             {node.writer.list({node[attr::k]})});
}

void writeTile(const NodeToWrite &node) {
  node.write({}, {node.writer.list(node[attr::multiples])});
}

void writeTranspose(const NodeToWrite &node) { node.write({integers("perm", node[attr::perm])}); }

void writeSplit(const NodeToWrite &node) {
  node.write({integer("axis", node[attr::axis])}, {node.writer.list(node[attr::sizes])});
}

void writeSlice(const NodeToWrite &node) {
  Ints ends = node[attr::end];
  // ONNX counts an end of -1 from the back.
  std::replace(ends.begin(), ends.end(), std::int64_t{-1}, INT64_MIN);
  GraphWriter &writer = node.writer;
  node.write({}, {writer.list(node[attr::begin]), writer.list(ends),
                  writer.list(axisRange(0, std::ssize(ends))), writer.list(node[attr::strides])});
}

void writePad(const NodeToWrite &node) {
  const double value = node.node.attrs.getOr(attr::padValue, 0);
  node.write(
      {}, {node.writer.list(node[attr::pads]), node.writer.scalar(node.resultType().dtype, value)});
}

void writeScatter(const NodeToWrite &node) {
  const ScatterMode mode = node.node.attrs.getOr(attr::reduction, ScatterMode::Replace);
  const std::string_view reduction = mode == ScatterMode::Add   ? "add"
                                     : mode == ScatterMode::Mul ? "mul"
                                     : mode == ScatterMode::Max ? "max"
                                     : mode == ScatterMode::Min ? "min"
                                                                : "none";
  node.write({integer("axis", node[attr::axis]), {.name = "reduction", .value = reduction}});
}

void writeProduct(const NodeToWrite &node) {
  GraphWriter &writer = node.writer;
  const bool flipsLeft = node[attr::transposeA], flipsRight = node[attr::transposeB];
  if (node.resultType().rank() == 2 && isFloat(node.resultType().dtype))
    return writer.addNode("Gemm", node.operands, node.results,
                          {flag("transA", flipsLeft), flag("transB", flipsRight)});
  const auto matrix = [&](std::size_t index, bool isFlipped) {
    if (!isFlipped)
      return node.operands[index];
    Ints perm = axisRange(0, node.operandType(index).rank());
    std::swap(perm.back(), perm[perm.size() - 2]);
    return writer.compute("Transpose", {node.operands[index]}, {integers("perm", perm)});
  };
  const Names matrices{matrix(0, flipsLeft), matrix(1, flipsRight)};
  if (node.operands.size() == 2)
    return writer.addNode(node.opType, matrices, node.results);
  writer.addNode("Add", {writer.compute(node.opType, matrices), node.operands[2]}, node.results);
}

std::vector<Attribute> windowAttributes(const NodeToWrite &node, IntsRef kernel) {
  return {integers("kernel_shape", Ints(kernel.begin(), kernel.end())),
          integers("strides", node[attr::strides]), integers("pads", node[attr::pads])};
}

std::vector<Attribute> filterAttributes(const NodeToWrite &node) {
  std::vector<Attribute> attributes =
      windowAttributes(node, IntsRef(node.operandType(1).shape).drop_front(2));
  attributes.push_back(integers("dilations", node[attr::dilations]));
  attributes.push_back(integer("group", node[attr::group]));
  return attributes;
}

void writeConv(const NodeToWrite &node) { node.write(filterAttributes(node)); }

void writeConvTranspose(const NodeToWrite &node) {
  const Ints &pads = node[attr::pads];
  const std::size_t rank = pads.size() / 2;
  Ints beyondLastWindow;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t covered =
        (node.operandType(0).shape[2 + axis] - 1) * node[attr::strides][axis] +
        (node.operandType(1).shape[2 + axis] - 1) * node[attr::dilations][axis] + 1;
    beyondLastWindow.push_back(pads[axis] + node.resultType().shape[2 + axis] + pads[rank + axis] -
                               covered);
  }
  std::vector<Attribute> attributes = filterAttributes(node);
  attributes.push_back(integers("output_padding", beyondLastWindow));
  node.write(std::move(attributes));
}

void writeMaxPool(const NodeToWrite &node) {
  node.write(windowAttributes(node, node[attr::kernelSize]));
}

void writeAveragePool(const NodeToWrite &node) {
  std::vector<Attribute> attributes = windowAttributes(node, node[attr::kernelSize]);
  attributes.push_back(flag("count_include_pad", node[attr::countIncludePad]));
  node.write(std::move(attributes));
}

void writeIf(const NodeToWrite &node) {
  GraphWriter &writer = node.writer;
  const auto arm = [&](std::string_view name, const Graph &region) {
    return writer.subgraph(name, {}, region.types(region.outputValues()), [&](const Names &) {
      return writer.writeGraph(region, Names(node.operands.begin() + 1, node.operands.end()));
    });
  };
  writer.addNode(
      node.opType, {node.operands.front()}, node.results,
      {arm("then_branch", *node.node.regions[0]), arm("else_branch", *node.node.regions[1])});
}

/// A Loop's body also gives the condition for the next trip, so the condition is written twice.
void writeWhile(const NodeToWrite &node) {
  GraphWriter &writer = node.writer;
  const auto afterCondition = [&](Names state) {
    const Names condition = writer.writeGraph(*node.node.regions[0], state);
    state.insert(state.begin(), writer.compute("Reshape", {condition.front(), writer.list({})}));
    return state;
  };
  Names inputs{""};
  inputs.append(afterCondition(node.operands));
  Types results{Type{DType::Bool}}, parameters{Type{DType::Int64}};
  results.append(node.graph.types(node.node.operands));
  parameters.append(results);
  const Attribute body = writer.subgraph("body", parameters, results, [&](const Names &given) {
    return afterCondition(
        writer.writeGraph(*node.node.regions[1], Names(given.begin() + 2, given.end())));
  });
  writer.addNode(node.opType, inputs, node.results, {body});
}

using enum Takes;

constexpr auto spellings = std::to_array<Spelling>({
    {Op::Abs, "Abs", Ordered},
    {Op::Neg, "Neg", Numbers},
    {Op::Sign, "Sign", Ordered},
    {Op::Floor, "Floor", Floats},
    {Op::Rint, "Round", Floats},
    {Op::Exp, "Exp", Floats},
    {Op::Log, "Log", Floats},
    {Op::Sqrt, "Sqrt", Floats},
    {Op::Reciprocal, "Reciprocal", Floats},
    {Op::Erf, "Erf", Float32},
    {Op::Sin, "Sin", Floats},
    {Op::Cos, "Cos", Floats},
    {Op::Tan, "Tan", Float32},
    {Op::Asin, "Asin", Float32},
    {Op::ACos, "Acos", Float32},
    {Op::Atan, "Atan", Float32},
    {Op::Sinh, "Sinh", Float32},
    {Op::Cosh, "Cosh", Float32},
    {Op::Tanh, "Tanh", Floats},
    {Op::Asinh, "Asinh", Float32},
    {Op::Acosh, "Acosh", Float32},
    {Op::Atanh, "Atanh", Float32},
    {Op::IsNan, "IsNaN", Floats},
    {Op::IsInf, "IsInf", Floats},
    {Op::LogicalNot, "Not", Anything},
    {Op::Invert, "BitwiseNot", Numbers},
    {Op::Add, "Add", Numbers},
    {Op::Sub, "Sub", Numbers},
    {Op::Mul, "Mul", Numbers},
    {Op::RealDiv, "Div", Ordered},
    {Op::Div, "Div", Ordered},
    {Op::Mod, "Mod", Floats, writeRemainder},
    {Op::Pow, "Pow", Floats},
    {Op::Maximum, "Max", Ordered},
    {Op::Minimum, "Min", Ordered},
    {Op::Equal, "Equal", NumbersOrBool},
    {Op::Less, "Less", Ordered},
    {Op::LessEqual, "LessOrEqual", Ordered},
    {Op::Greater, "Greater", Ordered},
    {Op::GreaterEqual, "GreaterOrEqual", Ordered},
    {Op::LogicalAnd, "And", Anything},
    {Op::LogicalOr, "Or", Anything},
    {Op::BitwiseAnd, "BitwiseAnd", Numbers},
    {Op::BitwiseOr, "BitwiseOr", Numbers},
    {Op::BitwiseXor, "BitwiseXor", Numbers},
    {Op::LeftShift, "BitShift", Ordered, writeShift},
    {Op::RightShift, "BitShift", Ordered, writeShift},
    {Op::Select, "Where", Numbers},
    {Op::Cast, "Cast", Anything, writeCast},

    {Op::ReduceSum, "ReduceSum", Numbers, writeReduction},
    {Op::ReduceProd, "ReduceProd", Numbers, writeReduction},
    {Op::ReduceMax, "ReduceMax", Signed, writeReduction},
    {Op::ReduceMin, "ReduceMin", Signed, writeReduction},
    {Op::Argmax, "ArgMax", Signed, writeArgExtreme},
    {Op::Argmin, "ArgMin", Signed, writeArgExtreme},
    {Op::CumSum, "CumSum", Numbers, writeCumSum},
    {Op::TopK, "TopK", Signed, writeTopK},

    {Op::Reshape, "Reshape", Anything, writeToShape},
    {Op::BroadcastTo, "Expand", NumbersOrBool, writeToShape},
    {Op::Tile, "Tile", NumbersOrBool, writeTile},
    {Op::Transpose, "Transpose", Anything, writeTranspose},
    {Op::Concat, "Concat", Anything, writeOnAxis},
    {Op::Split, "Split", Anything, writeSplit},
    {Op::StridedSlice, "Slice", Anything, writeSlice},
    {Op::Pad, "Pad", Numbers, writePad},
    {Op::Gather, "Gather", Anything, writeOnAxis},
    {Op::GatherD, "GatherElements", Anything, writeOnAxis},
    {Op::GatherNd, "GatherND", Anything},
    {Op::TensorScatterElements, "ScatterElements", Ordered, writeScatter},

    {Op::MatMul, "MatMul", Numbers, writeProduct},
    {Op::BatchMatMul, "MatMul", Numbers, writeProduct},
    {Op::Conv2D, "Conv", Float32, writeConv},
    {Op::Conv3D, "Conv", Float32, writeConv},
    {Op::Conv2DBackpropInput, "ConvTranspose", Float32, writeConvTranspose},
    {Op::Conv3DBackpropInput, "ConvTranspose", Float32, writeConvTranspose},
    {Op::MaxPool, "MaxPool", Floats, writeMaxPool},
    {Op::MaxPool3D, "MaxPool", Floats, writeMaxPool},
    {Op::AvgPool, "AveragePool", Float32, writeAveragePool},
    {Op::AvgPool3D, "AveragePool", Float32, writeAveragePool},

    {Op::If, "If", Anything, writeIf},
    {Op::While, "Loop", Anything, writeWhile},

    // Other composite ops go through their expansions, which keep more digits in the tails.
    {Op::Ceil, "Ceil", Floats},
    {Op::ReLU, "Relu", Floats},
    {Op::Softmax, "Softmax", Floats, writeOnAxis},
    {Op::LogSoftmax, "LogSoftmax", Floats, writeOnAxis},
});

} // namespace

std::optional<DType> computingType(Takes takes, DType dtype) {
  if (takes == Anything || (takes == NumbersOrBool && dtype == DType::Bool))
    return dtype;
  if (isFloat(dtype) && (takes != Float32 || dtype != DType::Float64))
    return widenHalf(dtype);
  if (takes == Floats || takes == Float32 || (takes == Signed && dtype == DType::UInt64))
    return std::nullopt;
  if (takes == Ordered && dtype == DType::UInt64)
    return dtype;
  return byteWidth(dtype) < 4 || dtype == DType::Int32 ? DType::Int32 : DType::Int64;
}

void NodeToWrite::write(std::vector<Attribute> attributes, const Names &settings) const {
  Names inputs = operands;
  inputs.append(settings);
  writer.addNode(opType, inputs, results, std::move(attributes));
}

const Spelling *spellingOf(Op op) {
  const auto *found = llvm::find_if(spellings, [&](const Spelling &row) { return row.op == op; });
  return found == spellings.end() ? nullptr : found;
}

} // namespace gradfuse::onnx::exporting
