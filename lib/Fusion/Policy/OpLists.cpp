// The ops that are clustered or expanded unless a flag says otherwise. A listed op must also lower
// to primitives that the code generator has for its types.
#include "Policy/Policy.h"

namespace gradfuse::fusion {
namespace {

constexpr int neverListed = 3;

/// The lowest `fusion_ops_level` that lists the op.
int listingLevel(Op op, const FusionRules &rules) {
  for (const OpListing &listing : rules.listings)
    if (listing.op == op)
      return listing.level;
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
  case Op::Gather:
  case Op::OneHot:
  case Op::StridedSlice:
    return 1;
  case Op::Concat:
  case Op::GatherNd:
  case Op::Pad:
  case Op::Tile:
    return 2;
  case Op::Attention:
  case Op::AttentionGrad:
  case Op::ScatterAdd:
  case Op::TransData:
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

bool isListedByDefault(Op op, const FusionRules &rules, int opsLevel) {
  const int level = listingLevel(op, rules);
  return level != neverListed && level <= opsLevel;
}

} // namespace gradfuse::fusion
