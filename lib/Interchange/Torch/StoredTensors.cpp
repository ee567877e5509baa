#include "Torch/StoredTensors.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::torch {

using Kind = InputSpec::Kind;

/// Tensors with the same key are the same elements of one storage.
static std::string placeKeyOf(const Payload &payload) {
  std::string key =
      fmt::format("{} {} {}", payload.file, payload.meta.scalarType, payload.meta.offset.example);
  for (const auto [size, stride] : llvm::zip(payload.meta.sizes, payload.meta.strides))
    key += fmt::format(" {}x{}", size.example, size.example == 1 ? 0 : stride.example);
  return key;
}

bool StoredTensor::isInStateDict() const {
  return inputs.front()->kind == Kind::Parameter || inputs.front()->kind == Kind::Buffer;
}

std::string_view StoredTensor::whyUntrained() const {
  if (inputs.front()->kind == Kind::Parameter)
    return meta->requiresGrad && isFloat(value.type().dtype) ? "" : "requires_grad is False";
  return isInStateDict() ? "a buffer" : "a constant, which is not in the state_dict";
}

std::vector<StoredTensor> readStoredTensors(const Archive &archive,
                                            const Diagnostics &diagnostics) {
  std::vector<StoredTensor> stored;
  std::map<std::string, std::size_t> byPlace;
  std::map<std::pair<std::string, std::int64_t>, std::size_t> trainedByStart;
  for (const InputSpec &input : archive.program().inputs) {
    if (input.kind == Kind::Input)
      continue;
    withContext([&] { return "tensor " + quote(input.target); },
                [&] {
                  const Payload &payload = archive.payloadOf(input);
                  StoredTensor tensor{{&input}, archive.read(payload), &payload.meta};
                  // A buffer that was detached from a parameter gets no gradient, and so is another
                  // tensor.
                  const std::string key = placeKeyOf(payload) + std::string(tensor.whyUntrained());
                  const auto [first, isNew] = byPlace.try_emplace(key, stored.size());
                  if (!isNew)
                    return stored[first->second].inputs.push_back(&input);
                  const std::pair start(payload.file, payload.meta.offset.example);
                  if (const auto other = trainedByStart.find(start);
                      other != trainedByStart.end() && tensor.value.type().elements() > 0)
                    diagnostics.warn(
                        fmt::format("{} shares memory with {} in PyTorch, but is a tensor of its "
                                    "own here, so training will differ; use one parameter for both",
                                    quote(input.target), quote(stored[other->second].name())));
                  else if (tensor.whyUntrained().empty())
                    trainedByStart.emplace(start, stored.size());
                  stored.push_back(std::move(tensor));
                });
  }
  return stored;
}

} // namespace gradfuse::torch
