// The generator of Philox.h in integer ops, so that any runtime draws the masks that gradfuse does.
// Each word of 32 bits lies in an int64.
#include "Common/Building.h"
#include "Onnx/Export/Formulas.h"
#include "gradfuse/IR/Philox.h"

#include <array>
#include <cmath>

namespace gradfuse::onnx::exporting {
namespace {

Expr lowWordOf(Expr x) { return binary(Op::BitwiseAnd, x, UINT32_MAX); }

Expr highWordOf(Expr x) {
  return cast(binary(Op::RightShift, cast(x, DType::UInt64), 32), DType::Int64);
}

Expr exclusiveOr(Operand a, Operand b) { return binary(Op::BitwiseXor, a, b); }

} // namespace

Exprs randomFormula(const FormulaCall &call) {
  if (call.op != Op::DropoutGenMask)
    return {};
  Builder &build = call.build;
  const Type &mask = call.results.front();
  // A sum of ones counts the blocks without a table in the file.
  const Expr block =
      build.create(Op::CumSum, {build.splat(DType::Int64, {ceilDiv(mask.elements(), 4), 1}, 1)},
                   {{attr::axis, 0}, {attr::exclusive, true}});
  std::array words{lowWordOf(block), highWordOf(block), lowWordOf(reshape(call.in[0], {})),
                   build.scalar(DType::Int64, philox::lowWord(call.attrs.get(attr::stream)))};
  for (int round = 0; round < philox::rounds; ++round) {
    const auto [key0, key1] = philox::roundKey(call.attrs.get(attr::seed), round);
    const Expr first = words[0] * philox::multipliers[0];
    const Expr second = words[2] * philox::multipliers[1];
    words = {exclusiveOr(exclusiveOr(highWordOf(second), key0), words[1]), lowWordOf(second),
             exclusiveOr(exclusiveOr(highWordOf(first), key1), words[3]), lowWordOf(first)};
  }
  const Expr draws = slice(importing::flattenFrom(concat(words, 1), 0), 0, 0, mask.elements());
  return {reshape(less(draws, philox::keepThreshold(call.attrs.get(attr::keepProb))), mask.shape)};
}

} // namespace gradfuse::onnx::exporting
