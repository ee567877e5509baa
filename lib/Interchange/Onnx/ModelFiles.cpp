#include "Onnx/ModelFiles.h"

#include "Onnx/ModelWriter.h"

#include <fmt/core.h>
#include <llvm/Support/Path.h>

namespace gradfuse::onnx {

/// Flushes, since a full disk must not leave new data beside the earlier model.
static void writeWhole(const Message &message, OutputFile &file) {
  message.emit([&](std::string_view bytes) { file.write(bytes); });
  file.flush();
}

ModelFiles::ModelFiles(const Model &model, const StoredValues &stored, TensorReader &tensors,
                       const std::string &path, std::size_t maxFileBytes)
    : dataPath_(dataPathOf(path)), file_(path) {
  if (const ModelWriter whole(model, stored, tensors, {}); whole.model().size() <= maxFileBytes) {
    writeWhole(whole.model(), file_);
    return;
  }
  const ModelWriter split(model, stored, tensors, llvm::sys::path::filename(dataPath_).str());
  writeWhole(split.data(), dataFile_.emplace(dataPath_));
  writeWhole(split.model(), file_);
}

void ModelFiles::commit(const Diagnostics &diagnostics) {
  if (dataFile_)
    dataFile_->commit();
  file_.commit();
  if (dataFile_)
    diagnostics.note(fmt::format("the weights are in {}; keep it beside the model", dataPath_));
}

} // namespace gradfuse::onnx
