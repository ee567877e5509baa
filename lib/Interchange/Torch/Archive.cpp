#include "Torch/Archive.h"

#include "Common/StoredData.h"
#include "gradfuse/Interchange/Torch.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Strided.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse::torch {
namespace {

/// Up to PyTorch 2.7, this file held the graph.
constexpr std::string_view oldGraphFile = "serialized_exported_program.json";

[[noreturn]] void refusePickledWeights() {
  fail("this .pt2 file is from PyTorch 2.8 or older, which pickled the weights, and gradfuse "
       "unpickles nothing; export the model with PyTorch 2.9 or newer");
}

/// The folder that holds everything, with its slash. It has the name that the file was saved under.
std::optional<std::string> rootOf(const ZipArchive &zip) {
  for (llvm::StringRef name : zip.names())
    if (name.consume_back("archive_format") &&
        (name.empty() || std::string_view(name).ends_with("/")))
      return name.str();
  return std::nullopt;
}

std::string nameOfOnlyModel(const ZipArchive &zip, const std::string &root) {
  std::vector<std::string> models;
  for (llvm::StringRef name : zip.names())
    if (name.consume_front(root + "models/") && name.consume_back(".json") &&
        !std::string_view(name).starts_with("."))
      models.push_back(name.str());
  if (models.empty())
    fail("this .pt2 file holds no exported program, as when AOTInductor has compiled it; save the "
         "model with torch.export.save");
  if (models.size() > 1)
    fail("this .pt2 file holds the programs {}; save one of them with torch.export.save",
         quoteList(models));
  return models.front();
}

/// Copies the elements of a view of `data`, in row-major order.
std::string gatherStrided(const char *data, const StridedView &view, std::size_t width) {
  std::string packed;
  packed.reserve(elementCount(view.shape) * width);
  RunCursor cursor(view);
  for (std::int64_t left = elementCount(view.shape); left > 0;) {
    const Run run = cursor.next(left);
    for (std::int64_t index = 0; index < run.count; ++index)
      packed.append(data + (run.offset + index * run.stride) * width, width);
    left -= run.count;
  }
  return packed;
}

} // namespace

Archive::Archive(const Bytes &file) : zip_(file) {
  const std::optional<std::string> root = rootOf(zip_);
  if (!root)
    refusePickledWeights();
  const std::string model = nameOfOnlyModel(zip_, *root);
  if (zip_.has(*root + "byteorder") && zip_.read(*root + "byteorder").view() == "big")
    fail("this .pt2 file is big-endian; export the model on a little-endian machine");
  for (const std::string_view kind : {"weights", "constants"}) {
    const std::string folder = fmt::format("{}data/{}/", *root, kind);
    if (zip_.has(folder + model + ".pt"))
      refusePickledWeights();
    for (auto &[name, payload] :
         readPayloads(zip_.read(fmt::format("{}{}_{}_config.json", folder, model, kind)).view())) {
      payload.file.insert(0, folder);
      payloads_.emplace(name, std::move(payload));
    }
  }
  program_ = readProgram(zip_.read(fmt::format("{}models/{}.json", *root, model)).view());
}

const Payload &Archive::payloadOf(const InputSpec &input) const {
  const auto found = payloads_.find(input.target);
  if (found == payloads_.end())
    fail("the archive does not hold it; export the model again");
  if (found->second.isPickled)
    fail("it is a tensor subclass, which PyTorch has pickled, and gradfuse unpickles nothing; make "
         "it a plain tensor");
  if (!found->second.meta.isDense)
    fail("it is sparse; make it dense");
  return found->second;
}

Literal Archive::read(const Payload &payload) const {
  const DType dtype = dtypeOf(payload.meta.elementType());
  const std::size_t width = byteWidth(dtype);
  Shape shape, strides;
  for (const auto [size, stride] : llvm::zip(payload.meta.sizes, payload.meta.strides)) {
    shape.push_back(size.example);
    strides.push_back(stride.example);
  }
  requireValidShape(shape);
  const std::int64_t count = elementCount(shape), first = payload.meta.offset.example;
  if (count == 0)
    return {dtype, shape, Bytes()};
  if (!members_.contains(payload.file))
    members_.emplace(payload.file, zip_.read(payload.file));
  const Bytes &member = members_.at(payload.file);
  if (member.size() == 0)
    fail("it has no data, as on the meta device; export a model whose weights are loaded");

  auto last = static_cast<double>(first);
  bool isRowMajor = true;
  for (const auto [size, stride, plain] : llvm::zip(shape, strides, stridesOf(shape))) {
    last += static_cast<double>(size - 1) * (stride < 0 ? HUGE_VAL : static_cast<double>(stride));
    isRowMajor &= size == 1 || stride == plain;
  }
  if (first < 0 || !((last + 1) * static_cast<double>(width) <= static_cast<double>(member.size())))
    fail("it lies outside its file {}; export the model again", quote(payload.file));
  if (isRowMajor)
    return {dtype, shape, member.share(member.view().substr(first * width, count * width))};
  if (count * width > member.size() && count > limits::foldedElements)
    fail("it repeats its elements to more than the limit of {}; make it contiguous",
         limits::foldedElements);
  return {dtype, shape, Bytes(gatherStrided(member.data(), {shape, strides, first}, width))};
}

} // namespace gradfuse::torch

namespace gradfuse {

bool looksLikeTorchExport(std::string_view bytes) {
  if (!looksLikeZip(bytes))
    return false;
  const ZipArchive zip(Bytes(nullptr, bytes));
  return torch::rootOf(zip) || zip.has(torch::oldGraphFile);
}

} // namespace gradfuse
