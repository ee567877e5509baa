#include "FileSwitch.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gradfuse {

namespace {

/// What the staging folder is called once it has moved into the folder. It holds `old/` and `new/`,
/// the link `current` to one of them, and the list `names`.
constexpr std::string_view switchName = ".gradfuse-switch";

void requireSuccess(int result, const std::string &path) {
  if (result != 0)
    failSystem("cannot write {}: {}", path, lastSystemError());
}

/// Returns false if the file system cannot make such a link.
bool linkWasMade(int result, const std::string &path) {
  if (result != 0 && (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS || errno == EXDEV))
    return false;
  requireSuccess(result, path);
  return true;
}

/// Whether anything has that name, even a link that leads nowhere.
bool isTaken(const std::string &path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0;
}

void moveOver(const std::string &from, const std::string &to) {
#ifdef RENAME_EXCHANGE
  // ext4 answers a rename over a file by writing the new one to disk, which for weights takes
  // longer than the whole compilation. An exchange is as atomic, and does not.
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) == 0)
    return;
#endif
  requireSuccess(::rename(from.c_str(), to.c_str()), to);
}

void createParentOf(const std::string &path) {
  if (const std::string parent = parentPath(path); !isFolder(parent))
    createFolders(parent);
}

class FileSwitch {
public:
  explicit FileSwitch(std::string folder)
      : folder_(std::move(folder)), work_(joinPath(folder_, switchName)) {}

  /// Returns false, with the old files in place, if the file system has no links.
  bool flip(const std::string &staging, llvm::ArrayRef<std::string> names) const {
    writeFile(joinPath(staging, "names"), llvm::join(names, "\n"));
    requireSuccess(::rename(staging.c_str(), work_.c_str()), work_);
    if (placeLink("old", joinPath(work_, "current")) &&
        llvm::all_of(names, [&](const std::string &name) { return redirect(name); }))
      return placeLink("new", joinPath(work_, "current"));
    replaceLinks();
    requireSuccess(::rename(work_.c_str(), staging.c_str()), work_);
    return false;
  }

  /// Ends a switch, even one that a killed process began, with the files that `current` leads to.
  void settle() const {
    replaceLinks();
    removeTree(work_);
  }

  /// What fails here is left to the next switch: the links serve as well as the files meanwhile.
  void trySettle() const {
    try {
      settle();
    } catch (const Error &) {
      return;
    }
  }

  void replaceOneByOne(const std::string &staging, llvm::ArrayRef<std::string> names) const {
    for (const std::string &name : llvm::reverse(names.drop_front()))
      if (isTaken(joinPath(folder_, name)))
        remove(name);
    for (const std::string &name : names) {
      if (const std::string staged = stagedPath(staging, name); isTaken(staged)) {
        createParentOf(joinPath(folder_, name));
        moveOver(staged, joinPath(folder_, name));
      }
    }
  }

private:
  /// The link is relative, so that the folder can be moved or copied at any time.
  static std::string linkTextOf(const std::string &name) {
    std::string up;
    for (auto depth = llvm::count(name, '/'); depth > 0; --depth)
      up += "../";
    return fmt::format("{}{}/current/{}", up, switchName, name);
  }

  bool placeLink(const std::string &text, const std::string &path) const {
    const std::string next = joinPath(work_, "next");
    if (!linkWasMade(::symlink(text.c_str(), next.c_str()), path))
      return false;
    requireSuccess(::rename(next.c_str(), path.c_str()), path);
    return true;
  }

  bool redirect(const std::string &name) const {
    const std::string path = joinPath(folder_, name);
    if (isTaken(path)) {
      const std::string kept = joinPath(work_, "old/" + name);
      createParentOf(kept);
      if (!linkWasMade(::link(path.c_str(), kept.c_str()), path))
        return false;
    } else {
      createParentOf(path);
    }
    return placeLink(linkTextOf(name), path);
  }

  bool isRedirected(const std::string &name) const {
    const std::string expected = linkTextOf(name);
    std::string text(expected.size() + 1, '\0');
    const ssize_t size = ::readlink(joinPath(folder_, name).c_str(), text.data(), text.size());
    return size == std::ssize(expected) && text.starts_with(expected);
  }

  void replaceLinks() const {
    for (const std::string &name : readFileList(joinPath(work_, "names"))) {
      if (!isRedirected(name))
        continue;
      if (const std::string file = joinPath(work_, "current/" + name); isTaken(file))
        moveOver(file, joinPath(folder_, name));
      else
        remove(name);
    }
  }

  void remove(const std::string &name) const {
    const std::string path = joinPath(folder_, name);
    requireSuccess(::unlink(path.c_str()), path);
    for (std::string parent = parentPath(name); parent != "."; parent = parentPath(parent))
      if (::rmdir(joinPath(folder_, parent).c_str()) != 0)
        break;
  }

  std::string folder_, work_;
};

} // namespace

std::string stagedPath(std::string_view staging, std::string_view name) {
  return joinPath(joinPath(staging, "new"), name);
}

void switchFiles(const std::string &folder, const std::string &staging,
                 llvm::ArrayRef<std::string> names) {
  const FileSwitch files(folder);
  files.settle();
  const bool hasOldFiles =
      llvm::any_of(names, [&](const std::string &name) { return isTaken(joinPath(folder, name)); });
  try {
    if (!hasOldFiles || !files.flip(staging, names))
      files.replaceOneByOne(staging, names);
  } catch (...) {
    files.trySettle();
    throw;
  }
  files.trySettle();
}

void removeTree(const std::string &path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT && !llvm::sys::fs::is_symlink_file(path))
    llvm::sys::fs::remove_directories(path);
}

std::vector<std::string> readFileList(const std::string &path) {
  std::vector<std::string> names;
  if (!pathExists(path))
    return names;
  const Bytes list = mapFile(path);
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::SplitString(list.view(), lines, "\r\n");
  for (const llvm::StringRef name : lines)
    if (name.front() != '/' && !name.contains(".."))
      names.push_back(name.str());
  return names;
}

} // namespace gradfuse
