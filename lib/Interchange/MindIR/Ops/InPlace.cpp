// Ops that overwrite their first input. Each importer gives the new contents, and the interpreter
// stores them. Ops that only overwrite weights are in Optimizers.cpp.
#include "MindIR/Importers.h"

#include <llvm/ADT/StringSwitch.h>

namespace gradfuse::mindir {
namespace {

Expr asContents(const Call &call, Expr value) {
  const Expr target = call.tensor(0);
  return broadcastTo(cast(value, target.dtype()), target.shape());
}

/// The op of the same name without "Inplace" takes the same inputs.
Value importPureTwin(const Call &call) {
  const llvm::StringRef name = llvm::StringRef(call.op()).drop_front(std::size("Inplace") - 1);
  const llvm::StringRef twin = llvm::StringSwitch<llvm::StringRef>(name)
                                   .Case("AddsExt", "AddScalar")
                                   .StartsWith("FloorDivide", "FloorDiv")
                                   .Case("MaskedFillTensor", "MaskedFill")
                                   .Case("ScatterAdd", "ScatterAddExt")
                                   .StartsWith("Scatter", "Scatter")
                                   .Default(name);
  return asContents(call, call.block().tensorOf(call.apply(twin, call.block(), call.arguments())));
}

} // namespace

OpRows inPlaceOps() {
  OpRows rows{
      {"InplaceAddExt InplaceAddsExt", importPureTwin, Op::Add},
      {"InplaceSubExt InplaceSubScalar", importPureTwin, Op::Sub},
      {"InplaceMul InplaceMuls", importPureTwin, Op::Mul},
      {"InplaceDiv InplaceDivs", importPureTwin, Op::RealDiv},
      {"InplaceDivMod InplaceDivMods InplaceFloorDivide InplaceFloorDivides", importPureTwin,
       Op::FloorDiv},
      {"InplaceRemainderTensorTensor InplaceRemainderTensorScalar", importPureTwin, Op::FloorMod},
      {"InplaceAddmm", importPureTwin, Op::MatMul},
      {"InplaceClampScalar InplaceClampTensor InplaceHardtanh", importPureTwin, Op::ClipByValue},
      {"InplaceExp", importPureTwin, Op::Exp},
      {"InplaceLog", importPureTwin, Op::Log},
      {"InplaceFloor", importPureTwin, Op::Floor},
      {"InplaceSign", importPureTwin, Op::Sign},
      {"InplaceReLU", importPureTwin, Op::ReLU},
      {"InplaceElu", importPureTwin, Op::Expm1},
      {"InplaceSigmoid InplaceSiLU", importPureTwin, Op::Sigmoid},
      {"InplaceTanh", importPureTwin, Op::Tanh},
      {"InplaceThreshold InplaceMaskedFillScalar InplaceMaskedFillTensor InplaceIndexFillScalar "
       "InplaceIndexFillTensor",
       importPureTwin, Op::Select},
      {"InplaceIndexAddExt InplaceScatterAdd InplaceScatterSrc InplaceScatterSrcReduce "
       "InplaceScatterValue InplaceScatterValueReduce",
       importPureTwin, Op::TensorScatterElements},
      {"InplaceCopy InplaceFillScalar InplaceFillTensor",
       [](const Call &call) -> Value { return asContents(call, call.tensor(1)); }, Op::BroadcastTo},
      {"InplaceZero", [](const Call &call) -> Value { return fullLike(call.tensor(0), 0); },
       Op::Constant},
  };
  for (OpRow &row : rows)
    row.overwrites = true;
  return rows;
}

} // namespace gradfuse::mindir
