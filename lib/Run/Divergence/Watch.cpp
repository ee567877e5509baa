#include "Divergence/Watch.h"

#include "Ranks/Ranks.h"

#include <cmath>

namespace gradfuse {
namespace {

/// Whether any float has every bit of its exponent set. This reads all weights after each step, so
/// it works in blocks, which the compiler turns into vector code.
template <class Word> bool hasFullExponent(const Tensor &tensor, Word exponent) {
  constexpr std::int64_t block = 256;
  const Word *words = tensor.data<Word>();
  std::int64_t done = 0;
  Word found = 0;
  for (; done + block <= tensor.size(); done += block)
    for (std::int64_t i = 0; i < block; ++i)
      found |= (words[done + i] & exponent) == exponent;
  for (; done < tensor.size(); ++done)
    found |= (words[done] & exponent) == exponent;
  return found != 0;
}

bool isBufferFinite(const Tensor &tensor) {
  switch (tensor.dtype()) {
  case DType::Float16:
    return !hasFullExponent<std::uint16_t>(tensor, 0x7C00);
  case DType::BFloat16:
    return !hasFullExponent<std::uint16_t>(tensor, 0x7F80);
  case DType::Float32:
    return !hasFullExponent<std::uint32_t>(tensor, 0x7F800000);
  case DType::Float64:
    return !hasFullExponent<std::uint64_t>(tensor, 0x7FF0000000000000);
  default:
    return true;
  }
}

} // namespace

Flaw flawOf(const Tensor &tensor) {
  if (isBufferFinite(tensor))
    return Flaw::None;
  // What lies in the padding of a layout does not count.
  const Tensor elements = tensor.type().layout.lowered ? tensor : Tensor::of(hostView(tensor));
  Flaw worst = Flaw::None;
  for (std::int64_t i = 0; i < elements.size() && worst != Flaw::NaN; ++i)
    if (const double value = elements.doubleAt(i); !std::isfinite(value))
      worst = std::isnan(value) ? Flaw::NaN : Flaw::Infinity;
  return worst;
}

DivergenceWatch::DivergenceWatch(const Executable &executable) : executable_(executable) {
  if (!executable.trains())
    return;
  if (const std::optional<std::size_t> loss = executable.lossOutput())
    outputs_.push_back(*loss);
  for (std::size_t i = 0; i < executable.outputs.size(); ++i) {
    const auto &[name, type] = executable.outputs[i];
    if (name.ends_with(".grad"))
      outputs_.push_back(i);
    else if (name == "overflow" && type == Type{DType::Bool, {}})
      overflow_ = i;
  }
  for (const std::size_t output : outputs_)
    watched_.push_back(executable.ports.size() + output);
  for (std::size_t i = 0; i < executable.ports.size(); ++i) {
    if (!executable.ports[i].isWritten || executable.ports[i].role != Role::Weight)
      continue;
    const Flaw flaw = executable.areSurelyFinite(i) ? Flaw::None : flawOf(executable.peek(i));
    weights_.emplace_back(i, std::min(flaw, Flaw::Infinity));
    watched_.push_back(i);
  }
}

DivergenceWatch::Finding DivergenceWatch::lookAtOwn() const {
  if (watched_.empty() || executable_.areSurelyFinite(watched_))
    return {};
  if (!overflow_ || executable_.output(*overflow_).integerAt(0) == 0)
    for (const std::size_t output : outputs_)
      if (const Flaw flaw = flawOf(Tensor::of(executable_.output(output))); flaw != Flaw::None)
        return {executable_.ports.size() + output, flaw};
  for (const auto &[port, allowed] : weights_)
    if (const Flaw flaw = flawOf(executable_.peek(port)); flaw > allowed)
      return {port, flaw};
  return {};
}

std::optional<Divergence> DivergenceWatch::look(const Ranks &ranks) const {
  const std::size_t ports = executable_.ports.size();
  for (const auto &[tensor, flaw] : ranks.gatherAll<Finding>(lookAtOwn()))
    if (flaw != Flaw::None)
      return tensor < ports ? Divergence{executable_.ports[tensor].name, true, flaw}
                            : Divergence{executable_.outputs[tensor - ports].first, false, flaw};
  return std::nullopt;
}

} // namespace gradfuse
