// Reading and writing single files.
#pragma once

#include "gradfuse/Support/Bytes.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace gradfuse {

/// Maps a file into memory, or decompresses it if it holds zstd data. "-" is standard input. A
/// file that cannot be read is an input error that names it.
Bytes mapFile(const std::string &path);
/// Takes the pages of a mapped file out of the process's memory. Reading them brings them back.
void releasePages(const Bytes &bytes);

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

/// What `path` leads to after all links, as an absolute path. The file need not exist.
std::string resolvedPath(const std::string &path);
/// Whether both paths lead to one file, or will once it is written.
bool isSameFile(const std::string &a, const std::string &b);

/// Whether a file must be on the disk before it replaces the earlier one. That takes time, which
/// is wasted on a file that a command can simply make again. A `Staged` file lies in a folder that
/// is itself temporary, and so is written under its own name at once.
enum class Durability : std::uint8_t { Synced, Cached, Staged };

/// Streams to a temporary file beside `path`, which commit() renames. Until then, and if anything
/// fails, an earlier file at `path` stays whole; its permissions and symbolic links to it stay. A
/// device or pipe is written directly.
class OutputFile {
public:
  explicit OutputFile(std::string path, Durability durability = Durability::Synced);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  /// Fails now if the disk has no room for a file of that size. Call it before write().
  void requireRoom(std::int64_t bytes);
  /// Makes writing that many bytes faster, since the file system then finds their blocks at once.
  void reserve(std::int64_t bytes);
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
  Durability durability_;
  int descriptor_ = -1;
  /// Whether the temporary file has no name until commit(), so that a kill leaves nothing behind.
  bool isNameless_ = false;
};

/// Keeps other processes from writing a folder, or if `isExclusive` from reading it too. Waits for
/// its turn. Where the file system has no locks, the work goes on without.
class FolderLock {
public:
  FolderLock(const std::string &folder, bool isExclusive);
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;
  ~FolderLock();

private:
  int descriptor_;
};

/// Writes a whole file through an OutputFile, without waiting for the disk.
void writeFile(const std::string &path, std::string_view content,
               Durability durability = Durability::Cached);

} // namespace gradfuse
