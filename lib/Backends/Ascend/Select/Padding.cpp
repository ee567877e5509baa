// Keeps padding out of results.
//
// Kernels compute on padding too, so Exp leaves ones there and Log leaves -inf. This pass tracks
// which values still have zeros in their padding, and zeroes the others before a kernel that sums
// over it or stores it in a weight. Parameters and constants always have zero padding.
#include "Ascend.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/FormatRules.h"

#include "gradfuse/IR/DeviceShape.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::ascend {
namespace {

/// Whether what the operands hold in their padding can reach more than the results' padding.
bool readsPadding(const Graph &graph, const Node &node) {
  const Op op = node.op;
  const OpKind kind = opInfo(op).kind;
  if (!node.refs().empty() || op == Op::BiasAddGrad)
    return true;
  if (op == Op::Reformat)
    return !hasPadding(graph.type(node.result()));
  if (isMatrixProduct(op)) {
    const Type &left = graph.type(node.operands[0]);
    return left.layout.format != Format::FractalNZ ||
           graph.type(node.result()).layout.format != Format::FractalNZ ||
           left.dim(node.attrs.get(attr::transposeA) ? -2 : -1) % blockSize != 0;
  }
  return kind != OpKind::Elementwise && kind != OpKind::Reduction && kind != OpKind::View &&
         op != Op::TransData && op != Op::Concat && op != Op::Split && !poolForm(op) &&
         !isPerChannel(op);
}

/// Whether zeros in all operands give zeros.
bool keepsZeros(const Graph &graph, const Node &node) {
  constexpr std::array ops{
      Op::Abs,       Op::Neg,      Op::Sign,       Op::Square,      Op::Sqrt,    Op::Tanh,
      Op::Erf,       Op::Cast,     Op::Add,        Op::AddN,        Op::Sub,     Op::Mul,
      Op::Maximum,   Op::Minimum,  Op::Select,     Op::TensorMove,  Op::ReLU,    Op::ReluGrad,
      Op::GeLU,      Op::GeLUGrad, Op::TanhGrad,   Op::SigmoidGrad, Op::Greater, Op::Less,
      Op::ReduceSum, Op::Reshape,  Op::ExpandDims, Op::Concat,      Op::Split};

  // A lone channel's vector is a scalar, and is broadcast into the padding.
  if (isPerChannel(node.op))
    return node.attrs.getOr(attr::epsilon, 1) >= smallestSafeEpsilon &&
           graph.type(node.operands[0]).dim(1) != 1;
  // A bias is added to the rows of padding too.
  if (opInfo(node.op).kind == OpKind::Contraction)
    return node.operands.size() == 2 || graph.type(node.result()).dim(-2) % blockSize == 0;
  return poolForm(node.op) || llvm::is_contained(ops, node.op);
}

/// The values whose padding may hold anything, once each reader of padding has had it zeroed.
ValueTable<bool> findDirtyValues(const Graph &graph) {
  std::vector<std::optional<bool>> paddedTypes(graph.typeCount());
  const auto isPadded = [&](ValueId value) {
    std::optional<bool> &padded = paddedTypes[graph.typeId(value).index];
    if (!padded)
      padded = hasPadding(graph.type(value));
    return *padded;
  };
  ValueTable<bool> dirty(graph);
  for (const Node &node : graph.nodes()) {
    if (node.op == Op::Constant || node.op == Op::TransData ||
        llvm::none_of(node.results(), isPadded))
      continue;
    const bool cleaned = readsPadding(graph, node);
    // An operand without padding of its own, such as a scalar, is broadcast into the result's.
    const bool broadcasts = opInfo(node.op).kind != OpKind::Contraction;
    const bool zero = keepsZeros(graph, node) && llvm::all_of(node.operands, [&](ValueId operand) {
                        return isPadded(operand) ? cleaned || !dirty[operand] : !broadcasts;
                      });
    for (const ValueId result : node.results())
      dirty[result] = !zero && isPadded(result);
    for (const Ref ref : node.refs())
      dirty[node.result(ref.result)] = false;
  }
  return dirty;
}

bool hasSelectFor(const Type &type, const OpTable &table) {
  return llvm::any_of(table[Op::Select].rows, [&](const Row &row) {
    return !row.outputs.empty() && row.outputs[0].dtype == type.dtype &&
           row.outputs[0].format.value_or(type.layout.format) == type.layout.format;
  });
}

/// A mask that is true for every element is false in its own padding.
Expr withZeroPadding(Expr value, const OpTable &table) {
  Builder &build = value.builder();
  const Type &type = value.type();
  if (!hasSelectFor(type, table))
    return createAs(build, {Op::TransData},
                    {createAs(build, {Op::TransData}, {value}, type.plain())}, type);
  const Expr mask = constantAs(build, Literal::splat(DType::Bool, type.shape, 1), type.layout);
  const Expr zeros = constantAs(build, Literal::splat(type.dtype, type.shape, 0), type.layout);
  return createAs(build, {Op::Select}, {mask, value, zeros}, type);
}

} // namespace

void cleanPadding(Graph &graph, const TargetContext &context) {
  const ValueTable<bool> dirty = findDirtyValues(graph);
  llvm::DenseMap<std::uint32_t, ValueId> cleaned;
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return llvm::any_of(node.operands, [&](ValueId operand) { return dirty[operand]; }) &&
               readsPadding(graph, node);
      },
      [&](Rewriter &rewriter, const Node &node) {
        Values operands;
        for (const ValueId operand : node.operands) {
          ValueId &clean = cleaned[operand.index];
          if (!clean)
            clean = dirty[operand] ? withZeroPadding(rewriter[operand], context.table())
                                   : rewriter[operand];
          operands.push_back(clean);
        }
        return rewriter.builder().createTyped(node, operands, graph.types(node.results()));
      });
}

} // namespace gradfuse::target::ascend
