#include "FolderWriter.h"

#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Zstd.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

/// A dump holds a copy of the graph until it is written, so few may wait at a time.
static std::size_t writerThreads(const CompileOptions &options) {
  constexpr std::size_t most = 3;
  return options.threads > 0 ? std::min<std::size_t>(options.threads - 1, most) : most;
}

FolderWriter::FolderWriter(const std::string &path, const CompileOptions &options)
    : folder_(path), compresses_(options.compress), mostThreads_(writerThreads(options)) {}

std::string FolderWriter::storedName(std::string_view name) const {
  return std::string(name) + (compresses_ ? ".zst" : "");
}

void FolderWriter::start(bool isLarge, std::function<void()> write) {
  if (!isLarge || mostThreads_ == 0)
    return write();
  if (writers_.size() == mostThreads_) {
    writers_.front().get();
    writers_.pop_front();
  }
  // A future keeps its function, so the task takes that over and frees it when done.
  writers_.push_back(
      std::async([write = std::move(write)]() mutable { std::exchange(write, {})(); }));
}

BodyFile FolderWriter::writeBody(const Operation &fused, TargetKind target) {
  const AkgKernel kernel = writeAkgKernel(fused, target);
  BodyFile file{kernel.name, "kernels/" + kernel.name + ".info"};
  if (bodyPaths_.insert(file.path).second)
    folder_.writeIfChanged(file.path, kernel.json);
  return file;
}

void FolderWriter::writeTensors(std::string_view name, LiteralMap tensors) {
  constexpr std::size_t worthAThread = 1 << 22;
  std::size_t bytes = 0;
  for (const auto &tensor : tensors)
    bytes += tensor.second.bytes().size();
  start(bytes >= worthAThread, [path = folder_.add(name), tensors = std::move(tensors)] {
    writeSafetensors(path, tensors);
  });
}

void FolderWriter::writeText(std::string_view name, bool isLarge, Text text) {
  start(isLarge, [path = folder_.add(name), text = std::move(text)] {
    OutputFile file(path);
    text([&](std::string_view piece) { file.write(piece); });
    file.commit();
  });
}

void FolderWriter::writeCompressible(std::string_view name, bool isLarge, Text text) {
  if (compresses_)
    text = [plain = std::move(text)](TextSink sink) { sink(compressZstd(collectText(plain))); };
  writeText(storedName(name), isLarge, std::move(text));
}

void FolderWriter::finishWriting() {
  for (; !writers_.empty(); writers_.pop_front())
    writers_.front().get();
}

} // namespace gradfuse
