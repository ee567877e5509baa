// The ops that each target clusters or expands. Being listed is necessary but not sufficient: the
// op must also lower to primitives that AKG has for its types.
#include "Policy.h"

namespace gradfuse::fusion {
namespace {

constexpr int neverListed = 3;

/// The lowest `fusion_ops_level` that lists the op.
int listingLevel(Op op, TargetKind target) {
  const bool ascend = target == TargetKind::Ascend;
  switch (op) {
  case Op::Assign:
  case Op::BroadcastTo:
  case Op::BiasAdd:
  case Op::ApplyGradientDescent:
  case Op::ApplyMomentum:
  case Op::Adam:
  case Op::AdamWeightDecay:
    return 0;
  case Op::Transpose:
    return 1;
  case Op::MatMul:
  case Op::BatchMatMul:
  case Op::TransData:
    return ascend ? 1 : neverListed;
  case Op::Gather:
  case Op::OneHot:
  case Op::StridedSlice:
    return ascend ? 2 : 1;
  case Op::Concat:
  case Op::GatherNd:
  case Op::Pad:
  case Op::Tile:
    return 2;
  case Op::TensorMove:
    return neverListed;
  default:
    break;
  }
  const OpKind kind = opInfo(op).kind;
  if (kind == OpKind::Elementwise)
    return 0;
  return isComposite(op) || kind == OpKind::Reduction || kind == OpKind::View ? 1 : neverListed;
}

} // namespace

bool isListedByDefault(Op op, TargetKind target, int opsLevel) {
  const int level = listingLevel(op, target);
  return level != neverListed && level <= opsLevel;
}

} // namespace gradfuse::fusion
