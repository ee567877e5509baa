#pragma once

#include "gradfuse/Program/Program.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

namespace gradfuse {

/// Opens an output folder. It takes each file plain or compressed, and its errors name the file.
/// While it is open, a compilation into the folder waits.
class FolderReader {
public:
  /// Refuses a folder that has no kernel graph.
  explicit FolderReader(std::string folder);

  const std::string &folder() const { return folder_; }
  /// Where the file lies whose name in the folder is `name`, or `name`.zst.
  std::string pathOf(std::string_view name) const;

  /// Reads the entries, every body and the constants, but not the weights.
  Program readProgram() const;
  /// Reads only the kernel graphs, which are enough to describe the program.
  std::vector<EntryPoint> readEntries() const;
  /// Reads the Fused operation from the file that KernelEntry::bodyFile names.
  Operation readBody(const std::string &file) const;
  /// Reads the weights or the constants. A missing file holds no tensors.
  LiteralMap readTensors(std::string_view name) const;

  /// Returns `parse` of the file's text.
  template <class Parse> auto read(std::string_view name, Parse parse) const {
    const std::string path = pathOf(name);
    const Bytes file = mapFile(path);
    return withContext([&]() -> const std::string & { return path; },
                       [&] { return parse(file.view()); });
  }

private:
  std::string folder_;
  std::shared_ptr<const FolderLock> lock_;
};

} // namespace gradfuse
