#include "OutputFolder.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <cstdio>
#include <fcntl.h>
#include <unistd.h>

namespace gradfuse {

static constexpr std::string_view manifestName = ".gradfuse-files";

OutputFolder::OutputFolder(std::string path)
    : path_(std::move(path)), created_(!pathExists(path_)) {
  if (path_.empty() || (!created_ && !isFolder(path_)))
    fail("cannot write into '{}': it is not a folder; give -o a folder", path_);
  createFolders(path_);
  llvm::SmallString<128> absolute(joinPath(path_, ".gradfuse-staging"));
  llvm::SmallString<128> staging;
  std::error_code error = llvm::sys::fs::make_absolute(absolute);
  if (!error)
    error = llvm::sys::fs::createUniqueDirectory(absolute, staging);
  if (error)
    failSystem("cannot write into {}: {}", path_, error.message());
  staging_ = std::string(staging);
}

OutputFolder::~OutputFolder() {
  llvm::sys::fs::remove_directories(staging_);
  if (created_)
    ::rmdir(path_.c_str()); // Only an empty folder goes.
}

std::string OutputFolder::add(std::string_view name) {
  files_.emplace(name);
  if (const auto [folder, isNew] = folders_.insert(parentPath(name)); isNew)
    createFolders(joinPath(staging_, *folder));
  return joinPath(staging_, name);
}

void OutputFolder::write(std::string_view name, std::string_view content) {
  writeFile(add(name), content);
}

std::set<std::string> OutputFolder::earlierFiles() const {
  std::set<std::string> names;
  const std::string manifest = joinPath(path_, manifestName);
  if (!pathExists(manifest))
    return names;
  const Bytes list = mapFile(manifest);
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::SplitString(list.view(), lines, "\r\n");
  for (const llvm::StringRef name : lines)
    if (name.front() != '/' && !name.contains(".."))
      names.insert(name.str());
  return names;
}

void OutputFolder::install(const std::string &name) {
  const std::string staged = joinPath(staging_, name);
  const std::string final = joinPath(path_, name);
#ifdef RENAME_EXCHANGE
  // ext4 answers a rename over a file by writing the new one to disk, which for weights takes
  // longer than the whole compilation. An exchange is as atomic, and does not.
  if (::renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, final.c_str(), RENAME_EXCHANGE) == 0)
    return;
#endif
  if (const std::error_code error = llvm::sys::fs::rename(staged, final))
    failSystem("cannot write {}: {}", final, error.message());
}

void OutputFolder::commit(std::string_view stamp) {
  const std::set<std::string> earlier = earlierFiles();
  write(manifestName, llvm::join(files_, "\n") + "\n");
  for (const std::string &name : files_)
    if (isFolder(joinPath(path_, name)))
      fail("cannot write {}: it is a folder; move it away", joinPath(path_, name));
  for (const std::string &folder : folders_)
    createFolders(joinPath(path_, folder));
  for (const std::string &name : files_)
    if (name != stamp)
      install(name);
  install(std::string(stamp));

  for (const std::string &name : earlier) {
    if (!files_.contains(name)) {
      ::unlink(joinPath(path_, name).c_str());
      if (!folders_.contains(parentPath(name)))
        ::rmdir(joinPath(path_, parentPath(name)).c_str());
    }
  }
}

} // namespace gradfuse
