#include "gradfuse/Backends/MindSpore.h"

namespace gradfuse::target {

Objection commonObjectionTo(const KernelTraits &kernel) {
  if (kernel.readsOverwritten)
    return Objection::misread("AKG may read the new value of a tensor that the kernel overwrites");
  if (kernel.smallerResults > 0)
    return Objection::unreliable("AKG needs results of one size");
  if (kernel.fetchesNumber)
    return Objection::unreliable("AKG picks elements only from memory");
  if (kernel.transposes > 1)
    return Objection::unreliable("AKG takes one Transpose");
  if (kernel.broadcastsDeepScalar && (kernel.overwrites || kernel.holds(Op::BroadcastTo)))
    return Objection::unreliable("AKG gives a value the rank of a scalar that it reads");
  if (kernel.reshapes && kernel.broadcasts && kernel.wholeResults > 1)
    return Objection::unreliable("AKG finds no common loops for results of several shapes");
  if (kernel.reductions == 0)
    return {};
  if (kernel.reductions > 4)
    return Objection::unreliable("AKG takes minutes to schedule many reductions");
  if (kernel.reducesDifferently)
    return Objection::unreliable("AKG schedules unlike reductions as if they were alike");
  if (kernel.reshapes || kernel.transposes > 0)
    return Objection::unreliable("AKG needs one shape around a reduction");
  if (kernel.rows.count == 1 && (kernel.reductions > 1 || kernel.overwrites))
    return Objection::unreliable("AKG can miscompile what joins a reduction to one element");
  if (kernel.feeds({Op::Maximum, Op::Minimum}, Op::ReduceSum))
    return Objection::unreliable("AKG can crash on the sum of a Maximum or Minimum");
  return {};
}

} // namespace gradfuse::target
