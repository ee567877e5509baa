#include "Data/SavedTensors.h"

#include "Data/Fit.h"
#include "gradfuse/Eval/Eval.h"

#include <fmt/core.h>

namespace gradfuse {
namespace {

using Kind = OtherName::Kind;

std::string metadataKey(Kind kind, const std::string &tensor) {
  return fmt::format("gradfuse.{}.{}", kindName(kind), tensor);
}

/// A port that has no other name in the user's model has its own there.
OtherName sourceOf(const Port &port) {
  for (const OtherName &other : port.otherNames)
    if (other.isInSource())
      return other;
  return {Kind::Source, port.name};
}

Literal transposed(const Literal &matrix) {
  const Type &type = matrix.type();
  const Type result{type.dtype, {type.dim(1), type.dim(0)}};
  return evaluate({Op::Transpose, {{attr::perm, {1, 0}}}}, {Tensor::of(matrix)}, {result})[0]
      .literal();
}

} // namespace

void addToCheckpoint(const Port &port, const Literal &value, LiteralMap &tensors,
                     Metadata &metadata) {
  tensors.insert_or_assign(port.name, value);
  for (const OtherName &other : port.otherNames) {
    if (other.kind == Kind::Tied)
      tensors.emplace(other.name, value);
    else if (other.isInSource())
      metadata[metadataKey(other.kind, port.name)] = other.name;
  }
}

SavedTensors::SavedTensors(const LiteralMap &tensors, const Metadata &metadata) {
  for (const auto &[name, value] : tensors) {
    Saved &saved = byName_.emplace(name, Saved{name, &value, {Kind::Source, name}}).first->second;
    for (const Kind kind : {Kind::Source, Kind::TransposedSource})
      if (const auto found = metadata.find(metadataKey(kind, name)); found != metadata.end())
        saved.source = {kind, found->second};
    bySource_.emplace(saved.source.name, &saved);
  }
}

const SavedTensors::Saved *SavedTensors::match(const Port &port, const OtherName &source) {
  const auto namesake = byName_.find(port.name);
  const Saved *own = namesake == byName_.end() ? nullptr : &namesake->second;
  if (own && own->source.name == source.name)
    return own;
  if (const auto found = bySource_.find(source.name); found != bySource_.end())
    return found->second;
  // If both sides know their source, the namesake is another weight.
  if (own && (own->source.name == port.name || source.name == port.name)) {
    unverified_.push_back(port.name);
    return own;
  }
  for (const OtherName &other : port.otherNames)
    if (const auto found = bySource_.find(other.name); found != bySource_.end())
      return found->second;
  // The counter that goes with Adam's moments is named after whichever weight came first.
  if (port.name.ends_with(".optim.step") && hasMoments_)
    for (const auto &[name, saved] : byName_)
      if (name.ends_with(".optim.step"))
        return &saved;
  return nullptr;
}

std::optional<Literal> SavedTensors::find(const Port &port) {
  const OtherName source = sourceOf(port);
  const Saved *saved = match(port, source);
  if (!saved)
    return std::nullopt;
  used_.push_back(saved->name);
  hasMoments_ |= port.name.ends_with(".optim.m");
  bool isOfSource = saved->source.name == source.name;
  for (const OtherName &other : port.otherNames) {
    if (other.kind == Kind::Tied) {
      used_.push_back(other.name);
      isOfSource |= saved->source.name == other.name;
    }
  }
  const Type &type = saved->value->type();
  if (isOfSource && saved->source.kind != source.kind && type.rank() == 2)
    return fitToPort(transposed(*saved->value), port);
  // An exporter adds axes of size 1 to a vector, so that it broadcasts.
  const auto isVector = [](const Type &x) {
    return x.rank() > 0 && llvm::is_contained(x.shape, x.elements());
  };
  if (isOfSource && saved->name != port.name && isVector(type) && isVector(port.type) &&
      type.elements() == port.type.elements())
    return fitToPort(saved->value->reshaped(port.type.shape), port);
  return fitToPort(*saved->value, port);
}

} // namespace gradfuse
