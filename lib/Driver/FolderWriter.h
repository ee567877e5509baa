#pragma once

#include "OutputFolder.h"
#include "gradfuse/Driver/Options.h"
#include "gradfuse/Program/Build.h"
#include "gradfuse/Support/TextStream.h"

#include <deque>
#include <future>

namespace gradfuse {

/// Fills an output folder. Large files are written on other threads while the compiler goes on.
class FolderWriter {
public:
  /// It owns what it writes, or that outlives commit().
  using Text = std::function<void(TextSink)>;

  FolderWriter(const std::string &path, const CompileOptions &options);

  OutputFolder &folder() { return folder_; }
  /// The name of a file that --compress applies to.
  std::string storedName(std::string_view name) const;

  /// Prints the body as AKG JSON, which also gives it its name.
  BodyFile writeBody(const Operation &fused, TargetKind target);
  void writeTensors(std::string_view name, LiteralMap tensors);
  void writeText(std::string_view name, bool isLarge, Text text);
  /// The same under storedName().
  void writeCompressible(std::string_view name, bool isLarge, Text text);
  /// Waits for all files, and throws if one has failed.
  void finishWriting();

private:
  void start(bool isLarge, std::function<void()> write);

  OutputFolder folder_;
  std::set<std::string> bodyPaths_;
  bool compresses_;
  std::size_t mostThreads_;
  /// After `folder_`, so that a failure waits for the writers before the staged files go.
  std::deque<std::future<void>> writers_;
};

} // namespace gradfuse
