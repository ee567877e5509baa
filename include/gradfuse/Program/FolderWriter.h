#pragma once

#include "gradfuse/Program/Build.h"
#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Support/StagedFolder.h"
#include "gradfuse/Support/TextStream.h"

#include <deque>
#include <future>

namespace gradfuse {

/// Fills an output folder. Large files are written on other threads while the compiler goes on, and
/// an earlier output stays in place until commit().
class FolderWriter {
public:
  /// Gives a file's text to the sink. It may run on another thread, so what it reads must be its
  /// own, or stay unchanged until finishWriting().
  using Text = std::function<void(TextSink)>;

  /// `threads` counts the caller's too; zero sets no limit.
  FolderWriter(const std::string &path, bool compresses, unsigned threads);

  /// Prints a fused kernel's body as AKG JSON, or as text IR for the native generator alone. The
  /// body's name holds a hash of that text.
  BodyFile writeBody(const Operation &fused, TargetKind target, Codegen builder);
  /// Writes the kernel graph and the constants of a program whose bodies went through writeBody().
  /// `program` must stay unchanged until finishWriting().
  void writeProgram(const Program &program, bool isLarge);
  void writeWeights(LiteralMap weights);
  /// Leaves an equal file untouched, so that a build does not compile it again.
  void writeIfChanged(std::string_view name, std::string_view content);
  void writeText(std::string_view name, bool isLarge, Text text);
  /// As writeText(), but into `name`.zst if the folder is compressed.
  void writeCompressible(std::string_view name, bool isLarge, Text text);

  /// Waits for all files, and throws if one has failed.
  void finishWriting();
  /// The file that commit() puts in place last, relative to the folder. Build tools watch it.
  std::string stamp() const { return storedName(folder::kernelGraph); }
  bool willWrite(const std::string &file) const { return folder_.willWrite(file); }
  /// Replaces the earlier output at one stroke. Weights that were saved into it get another name.
  void commit(const Diagnostics &diagnostics);

private:
  std::string storedName(std::string_view name) const;
  void writeTensors(std::string_view name, LiteralMap tensors, Metadata metadata = {});
  void start(bool isLarge, std::function<void()> write);

  StagedFolder folder_;
  LiteralMap weights_;
  std::set<std::string> bodyPaths_;
  bool compresses_;
  std::size_t mostThreads_;
  /// Declared after `folder_`, so that a failure waits for the writers before the staged files go.
  std::deque<std::future<void>> writers_;
};

} // namespace gradfuse
