// The tensors that a model stores, and which of them are weights. ONNX does not say.
#pragma once

#include "Onnx/TensorReader.h"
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
  /// The exporter computed it from a weight by picking or repeating rows.
  bool isExcerpt = false;
};
using StoredValues = std::vector<StoredValue>;

/// Decodes the initializers of the main graph and its subgraphs, and undoes the ways in which
/// exporters disguise or merge them. Nodes that only spell a stored tensor leave the model.
StoredValues takeInitializers(Model &model, TensorReader &tensors);

/// Sets each `storage`, from the exporter's metadata, names, uses and, at need, values. One whose
/// name matches a glob is at least a frozen weight.
void chooseWeights(StoredValues &stored, const Model &model, llvm::ArrayRef<std::string> globs);

/// Warns of trained matrices that are equal, or each other's transpose. Reads a sample of each.
void warnOfTiedWeights(const StoredValues &stored, const Diagnostics &diagnostics);

} // namespace gradfuse::onnx
