// Tells weights from constants. docs/onnx.md lists the rules in the order in which they apply.
#include "Onnx/FxNode.h"
#include "Onnx/Initializers.h"
#include "Onnx/OwnModels.h"
#include "Onnx/TensorNames.h"
#include "Onnx/TensorUses.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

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

/// Triangular filters, such as those from frequencies to mels: a matrix that is mostly zeros, and
/// otherwise positive. A square one may be a layer that starts as the identity.
bool holdsFilterBank(const Literal &value) {
  const Type &type = value.type();
  if (type.rank() != 2 || isVectorLike(type) || type.dim(0) == type.dim(1))
    return false;
  const std::int64_t count = std::min(type.elements(), sampleSize);
  std::int64_t zeros = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    if (value.doubleAt(index) < 0)
      return false;
    zeros += value.doubleAt(index) == 0 ? 1 : 0;
  }
  return zeros < count && 2 * zeros > count;
}

bool holdsOnlyZeros(const Literal &value) {
  for (std::int64_t index = 0; index < std::min(value.type().elements(), sampleSize); ++index)
    if (value.doubleAt(index) != 0)
      return false;
  return true;
}

bool isMaskOrRotaryTable(const StoredValue &stored, unsigned uses) {
  const bool mayBeFrequencies =
      isGeneratedName(stored.name) || mentions(stored.name, {"freq", "freqs", "rotary", "rope"});
  if (endsIn(stored.name, {"freq", "freqs", "rotary", "rope"}) ||
      (mayBeFrequencies && holdsFrequencies(stored.value)))
    return true;
  if ((uses & AsLayerWeight) != 0 || mentions(stored.name, {"token", "weight"}))
    return false;
  return endsIn(stored.name, {"mask", "causal", "tril", "triu", "cos", "sin"}) ||
         mentions(stored.name, {"alibi"}) || holdsMask(stored.value) ||
         holdsSinusoids(stored.value);
}

struct Judgement {
  Storage storage;
  std::string_view whyUntrained{};
};

constexpr Judgement trained{Storage::TrainedWeight};
constexpr Judgement maskOrRotaryTable{Storage::Constant,
                                      "a constant, taken for a mask or a table of positions"};

/// For a model without PyTorch's metadata.
Judgement guessStorage(const StoredValue &stored, unsigned uses, bool hasSpectra) {
  using enum Storage;
  const Type &type = stored.value.type();
  const bool isGenerated = isGeneratedName(stored.name);
  if ((uses & AsScale) != 0)
    return {Constant, "a constant, which is the scale of quantized values"};
  if (uses == AsSetting || (isGenerated && uses == 0))
    return {Constant, "a constant, which is a setting or unused"};
  if (isMaskOrRotaryTable(stored, uses))
    return maskOrRotaryTable;

  // A bias or slope of one element is no scalar.
  const bool isLayerPart = (uses & AsLayerWeight) != 0 || (!isGenerated && (uses & AsOffset) != 0);
  if (type.rank() == 0 || (type.elements() == 1 && !isLayerPart)) {
    if (isModulePath(stored.name) || (!isGenerated && (uses & ~(AsSetting | AsBound)) != 0 &&
                                      stored.name.find_first_of("/:") == std::string_view::npos))
      return {FrozenWeight, "one number, which may be a setting"};
    return {Constant, "a constant, since it is one number without a name"};
  }
  if (isGenerated && (uses & ~AsInputScaling) == AsFactor && !isVectorLike(type))
    return {Constant, "a constant, since it is a factor without a name"};
  if (mentions(stored.name, {"buffer", "running", "moving"}))
    return {FrozenWeight, "named like a buffer"};
  if (hasSpectra && holdsFilterBank(stored.value))
    return {FrozenWeight, "taken for a bank of filters on a spectrum"};
  if ((uses & AsLayerWeight) != 0 || (uses & AsLogarithm) != 0 || mentions(stored.name, {"log"}))
    return trained;
  if ((uses & AsInitialState) != 0 && (isGenerated || !isModulePath(stored.name)) &&
      holdsOnlyZeros(stored.value))
    return {FrozenWeight, "the zero state of a recurrent layer"};
  if ((uses & AsInputScaling) != 0 && isVectorLike(type))
    return {FrozenWeight, "it normalizes an input"};
  if (endsIn(stored.name, {"mean", "means", "std", "var", "variance"}))
    return {FrozenWeight, "named like a statistic"};
  return trained;
}

/// From what torch.export recorded: the module's parameters and buffers, and what was folded from
/// them. Nothing if that does not tell.
std::optional<Judgement> recordedStorage(const ModelGraph &graph, const FxSignature &signature,
                                         const StoredValue &stored, unsigned uses) {
  using enum Storage;
  const auto found = graph.provenance.find(stored.name);
  const Provenance provenance =
      found == graph.provenance.end() ? Provenance{stored.kind, {}} : found->second;
  if (provenance.kind == "PARAMETER" || signature.isParameter(stored.name))
    return trained;
  if (provenance.kind == "BUFFER")
    return isMaskOrRotaryTable(stored, uses) ? maskOrRotaryTable
                                             : Judgement{FrozenWeight, "a buffer"};
  if (!provenance.kind.empty())
    return Judgement{Constant, "a constant of the PyTorch model"};
  if (const Folding folding(graph, signature, stored.name); !folding.parameters.empty()) {
    const bool isExcerpt = (uses & AsLayerWeight) == 0 &&
                           mentions(stored.name, {"embedding", "expand", "index", "repeat"});
    if (isExcerpt || (stored.value.type().rank() == 0 && !folding.onlyRearranges()))
      return Judgement{FrozenWeight, "the exporter computed it from a parameter"};
    return trained;
  }
  // A rewrite, such as folding BatchNorm into a filter, makes weights without metadata.
  if (graph.signature.empty() || (provenance.foldedFrom.empty() && (uses & AsLayerWeight) != 0))
    return std::nullopt;
  return Judgement{Constant, "a constant, which no parameter went into"};
}

} // namespace

void chooseWeights(StoredValues &stored, const Model &model, llvm::ArrayRef<std::string> globs) {
  std::vector<std::string_view> names;
  for (const StoredValue &one : stored)
    names.push_back(one.name);
  const std::vector<unsigned> uses = findUses(model, names);
  const FxSignature signature(model.graph);
  const bool hasSpectra = llvm::any_of(model.graph.nodes, [](const ModelNode &node) {
    return node.opType == "STFT" || node.opType == "DFT";
  });
  llvm::DenseSet<llvm::StringRef> inputs;
  for (const ModelInput &input : model.graph.inputs)
    inputs.insert(input.name);

  for (std::size_t index = 0; index < stored.size(); ++index) {
    StoredValue &one = stored[index];
    if (model.producer == ownProducer) {
      one.isDefault = inputs.contains(one.name);
      if (one.isDefault || one.name.starts_with(constantPrefix)) {
        one.whyUntrained = one.isDefault ? "the default of an input" : "a constant of the step";
        continue;
      }
    }
    // As a constant it would be folded into floats.
    if (isInteger(one.value.type().dtype) && (uses[index] & AsQuantized) != 0 &&
        one.value.type().elements() > 1) {
      one.storage = Storage::FrozenWeight;
      one.whyUntrained = "quantized";
    }
    if (!isFloat(one.value.type().dtype) || one.value.type().elements() == 0)
      continue;
    std::optional<Judgement> judgement =
        (uses[index] & AsStatistic) != 0
            ? Judgement{Storage::FrozenWeight, "a running statistic"}
            : recordedStorage(model.graph, signature, one, uses[index]);
    if (!judgement)
      judgement = guessStorage(one, uses[index], hasSpectra);
    one.storage = judgement->storage;
    one.whyUntrained = judgement->whyUntrained;

    // A pattern for a whole layer must not catch its scales.
    const auto matches = [&](const std::string &glob) {
      const bool isAimed = glob == one.name || llvm::StringRef(glob).contains_insensitive("scale");
      return matchesGlob(glob, one.name) && (isAimed || (uses[index] & AsScale) == 0);
    };
    if (one.storage == Storage::Constant && llvm::any_of(globs, matches))
      one.storage = Storage::FrozenWeight;
  }
}

} // namespace gradfuse::onnx
