// Writes an ONNX model again with trained weights, so that it deploys as it did before.
#pragma once

#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <optional>

namespace gradfuse {

/// The model without the data of the named weights, and with no external data: what a compiled
/// folder keeps of its source.
std::string onnxSkeleton(const Bytes &file, const std::string &folder,
                         llvm::ArrayRef<std::string> weights);

/// What --pool did to a tensor [batch, positions, features].
struct OnnxPool {
  enum class Kind : std::uint8_t { First, Mean, Last };
  Kind kind;
  /// The input that is zero at padding, or empty if every position counts.
  std::string mask;
};

/// What --new-head did: the model ends at `tensor`, and a linear layer of the weights
/// `new_head.weight` and `new_head.bias` gives its one output, `logits`.
struct OnnxHead {
  std::string tensor;
  std::int64_t logitsRank = 2;
  std::optional<OnnxPool> pool{};
};

/// An adapter of a quantized weight. The product `left right` is added to the matrix that the
/// weight stands for: the result of a DequantizeLinear, or the [K, N] of a MatMulNBits.
struct OnnxAdapter {
  std::string weight;
  Literal left, right;
};

struct OnnxSaveOptions {
  /// By the model's own names, without an optimizer's state.
  LiteralMap weights;
  std::optional<OnnxHead> head;
  std::vector<OnnxAdapter> adapters;
  /// For a weight that is also an embedding's table, the value that its lookups keep.
  LiteralMap tables;
  /// Protobuf reads less than 2 GiB. Above this size, large tensors go to the file PATH.data.
  std::size_t maxFileBytes = 2'000'000'000;
};

/// Fills a skeleton with the weights, and writes it to `path`. Open dims stay open.
void saveOnnx(const Bytes &skeleton, const std::string &path, const OnnxSaveOptions &options,
              const Diagnostics &diagnostics);

} // namespace gradfuse
