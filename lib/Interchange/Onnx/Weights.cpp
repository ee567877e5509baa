// Tells weights from constants. docs/onnx.md lists the rules in the order in which they apply.
#include "Onnx/Initializers.h"
#include "Onnx/TensorNames.h"
#include "Onnx/TensorUses.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <cmath>

namespace gradfuse::onnx {
namespace {

/// Values are judged by this many of the first, so that a large tensor stays on disk.
constexpr std::int64_t sampleSize = 4096;

/// At most one axis is longer than 1.
bool isVectorLike(const Type &type) {
  return llvm::count_if(type.shape, [](std::int64_t dim) { return dim > 1; }) <= 1;
}

/// Zeros beside hugely negative numbers, or a matrix of zeros and ones.
bool holdsMask(const Literal &value) {
  const std::int64_t count = std::min(value.type().elements(), sampleSize);
  std::int64_t zeros = 0;
  std::int64_t ones = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    const double element = value.doubleAt(index);
    if (element <= -1e4)
      return true;
    zeros += element == 0 ? 1 : 0;
    ones += element == 1 ? 1 : 0;
  }
  return !isVectorLike(value.type()) && count >= 9 && zeros > 0 && ones > 0 &&
         zeros + ones == count;
}

/// Sines or cosines of positions: the first row is of angle 0, and the second starts at angle 1.
bool holdsSinusoids(const Literal &value) {
  if (isVectorLike(value.type()) || value.type().elements() <= value.type().shape.back())
    return false;
  const std::int64_t width = value.type().shape.back();
  for (std::int64_t index = 0; index < std::min(width, sampleSize); ++index)
    if (value.doubleAt(index) != 0 && value.doubleAt(index) != 1)
      return false;
  const double expected = value.doubleAt(0) == 0 ? std::sin(1.0) : std::cos(1.0);
  return std::abs(value.doubleAt(width) - expected) < 4e-3;
}

/// The rotary frequencies 1, r, r^2, ...
bool holdsFrequencies(const Literal &value) {
  if (value.type().elements() < 2 || value.doubleAt(0) != 1)
    return false;
  const double ratio = value.doubleAt(1);
  return ratio > 0 && ratio < 1 &&
         (value.type().elements() == 2 || std::abs(value.doubleAt(2) - ratio * ratio) < 4e-3);
}

bool isMaskOrRotaryTable(const StoredValue &stored, unsigned uses) {
  if (mentions(stored.name, {"freq", "freqs", "rotary", "rope"}) ||
      (isGeneratedName(stored.name) && holdsFrequencies(stored.value)))
    return true;
  if ((uses & AsLayerWeight) != 0 || mentions(stored.name, {"token", "weight"}))
    return false;
  return mentions(stored.name, {"mask", "causal", "tril", "triu", "alibi", "cos", "sin"}) ||
         holdsMask(stored.value) || holdsSinusoids(stored.value);
}

/// For a model without PyTorch's metadata.
Storage guessStorage(const StoredValue &stored, unsigned uses) {
  const Type &type = stored.value.type();
  const bool isGenerated = isGeneratedName(stored.name);
  if (uses == AsSetting || (isGenerated && uses == 0) || isMaskOrRotaryTable(stored, uses))
    return Storage::Constant;

  // A bias or slope of one element is no scalar.
  const bool isLayerPart = (uses & AsLayerWeight) != 0 || (!isGenerated && (uses & AsOffset) != 0);
  if (type.rank() == 0 || (type.elements() == 1 && !isLayerPart)) {
    const bool mayBeLearned =
        isModulePath(stored.name) || (!isGenerated && (uses & ~(AsSetting | AsBound)) != 0 &&
                                      stored.name.find_first_of("/:") == std::string_view::npos);
    return mayBeLearned ? Storage::FrozenWeight : Storage::Constant;
  }
  if (isGenerated && uses == AsFactor && !isVectorLike(type))
    return Storage::Constant;
  if ((uses & AsLayerWeight) == 0 && mentions(stored.name, {"mean", "std", "var", "variance"}))
    return Storage::FrozenWeight;
  return Storage::TrainedWeight;
}

/// What torch.export recorded: the module's parameters and buffers, and what was folded from them.
class TorchMetadata {
public:
  explicit TorchMetadata(const ModelGraph &graph) : graph_(graph) {
    // Each line is like: p_fc_weight: PARAMETER target='fc.weight'
    for (llvm::StringRef rest = graph.signature; !rest.empty();) {
      const auto [line, after] = rest.split('\n');
      if (line.contains(": PARAMETER "))
        parameters_.insert(line.split('\'').second.split('\'').first);
      rest = after;
    }
    for (const auto &[name, provenance] : graph.provenance)
      if (provenance.kind == "PARAMETER")
        parameters_.insert(name);
  }

  /// Nothing if the metadata does not tell.
  std::optional<Storage> storageOf(StoredValue &stored, unsigned uses) const {
    const auto found = graph_.provenance.find(stored.name);
    const Provenance provenance = found == graph_.provenance.end() ? Provenance() : found->second;
    const Storage learned =
        stored.value.type().rank() == 0 ? Storage::FrozenWeight : Storage::TrainedWeight;
    if (parameters_.contains(stored.name))
      return learned;
    if (provenance.kind == "BUFFER")
      return isMaskOrRotaryTable(stored, uses) ? Storage::Constant : Storage::FrozenWeight;
    if (!provenance.kind.empty())
      return Storage::Constant;
    if (listsParameter(provenance.foldedFrom)) {
      stored.isExcerpt = (uses & AsLayerWeight) == 0 &&
                         mentions(stored.name, {"embedding", "expand", "index", "repeat"});
      return stored.isExcerpt ? Storage::FrozenWeight : learned;
    }
    // A rewrite, such as folding BatchNorm into a filter, makes weights without metadata.
    if (graph_.signature.empty() || (provenance.foldedFrom.empty() && (uses & AsLayerWeight) != 0))
      return std::nullopt;
    return Storage::Constant;
  }

private:
  bool listsParameter(llvm::StringRef list) const {
    llvm::SmallVector<llvm::StringRef> parts;
    list.split(parts, '\'');
    return llvm::any_of(parts, [&](llvm::StringRef part) { return parameters_.contains(part); });
  }

  const ModelGraph &graph_;
  llvm::StringSet<> parameters_;
};

} // namespace

void chooseWeights(StoredValues &stored, const Model &model, llvm::ArrayRef<std::string> globs) {
  std::vector<std::string_view> names;
  for (const StoredValue &one : stored)
    names.push_back(one.name);
  const std::vector<unsigned> uses = findUses(model, names);
  const TorchMetadata metadata(model.graph);

  for (std::size_t index = 0; index < stored.size(); ++index) {
    StoredValue &one = stored[index];
    if (!isFloat(one.value.type().dtype) || one.value.type().elements() == 0)
      continue;
    if ((uses[index] & AsStatistic) != 0)
      one.storage = Storage::FrozenWeight;
    else if (const std::optional<Storage> told = metadata.storageOf(one, uses[index]))
      one.storage = *told;
    else
      one.storage = guessStorage(one, uses[index]);

    const auto matches = [&](const std::string &glob) { return matchesGlob(glob, one.name); };
    if (one.storage == Storage::Constant && llvm::any_of(globs, matches))
      one.storage = Storage::FrozenWeight;
  }
}

} // namespace gradfuse::onnx
