#include "gradfuse/Program/FolderWriter.h"

#include "TrainedWeights.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Support/Zstd.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

/// A dump holds a copy of the graph until it is written, so few may wait at a time.
static std::size_t writerThreads(unsigned threads) {
  constexpr std::size_t most = 3;
  return threads > 0 ? std::min<std::size_t>(threads - 1, most) : most;
}

FolderWriter::FolderWriter(const std::string &path, bool compresses, unsigned threads)
    : folder_(path), compresses_(compresses), mostThreads_(writerThreads(threads)) {}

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

/// The first few ops say what the kernel is about.
static std::string nativeKernelName(const Graph &body, std::string_view text) {
  constexpr std::size_t longest = 64;
  std::string name = "Native_";
  for (const Node &node : body.nodes())
    if (node.op != Op::Constant && !isView(node) && name.size() < longest)
      name.append(opName(node.op)).append("_");
  return name + std::to_string(stableHash(text));
}

BodyFile FolderWriter::writeBody(const Operation &fused, TargetKind target, Codegen builder) {
  const auto write = [&](const std::string &name, const char *extension, std::string_view text) {
    BodyFile file{name, "kernels/" + name + extension};
    if (bodyPaths_.insert(file.path).second)
      folder_.writeIfChanged(file.path, text);
    return file;
  };
  if (builder == Codegen::Akg) {
    const AkgKernel kernel = writeAkgKernel(fused, target);
    return write(kernel.name, ".info", kernel.json);
  }
  Graph graph = graphOfKernel({fused.op, fused.attrs, {Region(fused.regions.front().graph)}});
  graph.header = {.target = target, .codegen = builder};
  const std::string text = printGraph(graph);
  return write(nativeKernelName(*fused.regions.front(), text), ".ir", text);
}

void FolderWriter::writeProgram(const Program &program, bool isLarge) {
  std::vector<EntryLabel> labels;
  for (const EntryPoint &entry : program.entries)
    if (program.entries.size() > 1)
      labels.push_back(entry.label);
  for (std::size_t index = 0; index < program.entries.size(); ++index)
    writeCompressible(folder::ofEntry(index, folder::kernelGraph), isLarge,
                      [&graph = program.entries[index].graph, listed = std::exchange(labels, {})](
                          TextSink sink) { writeKernelGraph(graph, sink, listed); });
  if (!program.constants.empty())
    writeTensors(folder::constants, program.constants);
}

void FolderWriter::writeIfChanged(std::string_view name, std::string_view content) {
  folder_.writeIfChanged(name, content);
}

void FolderWriter::writeWeights(LiteralMap weights) {
  weights_ = std::move(weights);
  writeTensors(folder::weights, weights_, markOfFirstWeights());
}

void FolderWriter::writeTensors(std::string_view name, LiteralMap tensors, Metadata metadata) {
  constexpr std::size_t worthAThread = 1 << 22;
  std::size_t bytes = 0;
  for (const auto &tensor : tensors)
    bytes += tensor.second.bytes().size();
  start(bytes >= worthAThread,
        [path = folder_.add(name), tensors = std::move(tensors), metadata = std::move(metadata)] {
          writeSafetensors(path, tensors, metadata, Durability::Staged);
        });
}

void FolderWriter::writeText(std::string_view name, bool isLarge, Text text) {
  start(isLarge, [path = folder_.add(name), text = std::move(text)] {
    OutputFile file(path, Durability::Staged);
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

void FolderWriter::commit(const Diagnostics &diagnostics) {
  finishWriting();
  keepTrainedWeights(folder_.path(), weights_, diagnostics);
  folder_.commit(stamp());
}

} // namespace gradfuse
