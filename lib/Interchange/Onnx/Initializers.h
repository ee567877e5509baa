// The tensors that a model stores, and which of them are weights. ONNX does not say.
#pragma once

#include "Onnx/TensorReader.h"
#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"

namespace gradfuse::onnx {

enum class Storage : std::uint8_t {
  Constant,     ///< Folded into the graph.
  FrozenWeight, ///< In checkpoints, but trained only on request.
  TrainedWeight,
};

struct StoredValue {
  std::string_view name;
  Literal value;
  Storage storage = Storage::Constant;
  /// For a float or quantized tensor that is no TrainedWeight.
  std::string_view whyUntrained{};
  /// As in Provenance, for a tensor that the file has only under another name.
  std::string_view kind{};
  std::vector<OtherName> otherNames{};
  /// The type in the file, if `value` holds only its bytes.
  std::optional<Packing> packing{};
  /// Whether `value` is only the default of an input.
  bool isDefault = false;

  std::string_view nameInPyTorch() const {
    for (const OtherName &other : otherNames)
      if (other.isInSource())
        return other.name;
    return name;
  }
};
using StoredValues = std::vector<StoredValue>;

/// As a constant.
inline StoredValue decoded(std::string_view name, StoredTensor tensor, TensorReader &tensors) {
  return {.name = name, .value = tensors.readAsStored(tensor), .packing = packingOf(tensor)};
}

/// Decodes the initializers of the main graph and its subgraphs, and undoes the ways in which
/// exporters disguise or merge them. Nodes that only spell a stored tensor leave the model.
StoredValues takeInitializers(Model &model, TensorReader &tensors);

/// The part of that which needs the notes of torch.onnx.export: gives each parameter a tensor of
/// its own, and each tensor its name in PyTorch.
void undoExporterChanges(Model &model, StoredValues &stored);

/// Sets each `storage`, from the exporter's metadata, names, uses and, at need, values. One whose
/// name matches a glob is at least a frozen weight.
void chooseWeights(StoredValues &stored, const Model &model, llvm::ArrayRef<std::string> globs);

/// Warns of trained matrices that are equal, or each other's transpose. Reads a sample of each.
void warnOfTiedWeights(const StoredValues &stored, const Diagnostics &diagnostics);

} // namespace gradfuse::onnx
