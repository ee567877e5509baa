// Reading and writing single files.
#pragma once

#include "gradfuse/Support/Bytes.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>
#include <string_view>

namespace gradfuse {

/// Maps a file into memory, or decompresses it if it holds zstd data. "-" is standard input. A
/// file that cannot be read is an input error that names it.
Bytes mapFile(const std::string &path);

/// `path`, or `path`.zst if only that exists: where a file lies that --compress may have written.
std::string plainOrCompressed(const std::string &path);

std::string joinPath(std::string_view folder, std::string_view name);
/// The folder that holds `path`, which is "." for a bare file name.
std::string parentPath(std::string_view path);
/// The file name without its folder and last suffix.
std::string pathStem(std::string_view path);
bool isFolder(const std::string &path);
bool pathExists(const std::string &path);
void createFolders(const std::string &path);

/// Streams to a temporary file beside `path`, which commit() renames. Until then, and if anything
/// fails, an earlier file at `path` stays whole; its permissions carry over. A device or pipe is
/// written directly.
class OutputFile {
public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// After this, commit() needs no more room on the disk.
  void flush();
  void commit();

private:
  void openTemporary();
  /// Calls `create` with one name after another, until that is not taken.
  bool nameTemporary(llvm::function_ref<bool(const char *name)> create);
  void writeThrough(std::string_view bytes);

  std::string path_;
  std::string temporary_;
  std::string pending_;
  int descriptor_ = -1;
  /// Whether the temporary file has no name until commit(), so that a kill leaves nothing behind.
  bool isNameless_ = false;
};

/// Writes a whole file through an OutputFile.
void writeFile(const std::string &path, std::string_view content);

} // namespace gradfuse
