#include "gradfuse/Support/File.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Support/Zstd.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tuple>
#include <unistd.h>
#include <utility>

namespace gradfuse {

namespace fs = llvm::sys::fs;

Bytes mapFile(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path, /*IsText=*/false,
                                                   /*RequiresNullTerminator=*/false);
  if (buffer.getError() == std::errc::not_enough_memory)
    failSystem("cannot map {}: there is too little memory or address space; see `ulimit -v`", path);
  if (!buffer)
    fail("cannot read {}: {}; check the path", path, buffer.getError().message());
  const std::shared_ptr<const llvm::MemoryBuffer> owner = std::move(*buffer);
  const std::string_view content(owner->getBufferStart(), owner->getBufferSize());
  if (isZstd(content))
    return withContext([&] { return path; }, [&] { return decompressZstd(content); });
  return {owner, content, owner->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap};
}

void releasePages(const Bytes &bytes) {
  if (!bytes.isMapped())
    return;
  const std::size_t intoPage = reinterpret_cast<std::uintptr_t>(bytes.data()) % ::getpagesize();
  ::madvise(const_cast<char *>(bytes.data()) - intoPage, bytes.size() + intoPage, MADV_DONTNEED);
}

std::string plainOrCompressed(const std::string &path) {
  return !pathExists(path) && pathExists(path + ".zst") ? path + ".zst" : path;
}

std::string joinPath(std::string_view folder, std::string_view name) {
  llvm::SmallString<128> path{llvm::StringRef(folder)};
  llvm::sys::path::append(path, llvm::StringRef(name));
  return std::string(path);
}

std::string parentPath(std::string_view path) {
  const llvm::StringRef parent = llvm::sys::path::parent_path(path);
  return parent.empty() ? "." : parent.str();
}

std::string pathStem(std::string_view path) { return llvm::sys::path::stem(path).str(); }
bool isFolder(const std::string &path) { return fs::is_directory(path); }
bool pathExists(const std::string &path) { return fs::exists(path); }

void createFolders(const std::string &path) {
  if (const std::error_code error = fs::create_directories(path, true, fs::all_all))
    failSystem("cannot create the folder {}: {}", path, error.message());
}

std::string resolvedPath(const std::string &path) {
  constexpr int mostLinks = 40;
  std::error_code error;
  std::filesystem::path place = std::filesystem::absolute(path, error);
  // weakly_canonical() stops at a link whose file does not exist yet.
  for (int links = 0; links < mostLinks && std::filesystem::is_symlink(place, error); ++links)
    place = place.parent_path() / std::filesystem::read_symlink(place, error);
  place = std::filesystem::weakly_canonical(place, error);
  return error ? path : place.string();
}

bool isSameFile(const std::string &a, const std::string &b) {
  return fs::equivalent(a, b) || resolvedPath(a) == resolvedPath(b);
}

OutputFile::OutputFile(std::string path, Durability durability)
    : path_(std::move(path)), durability_(durability) {
  if (durability == Durability::Staged) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  } else if (isFolder(path_)) {
    fail("cannot write {}: it is a folder; name a file", path_);
  } else if (!isFolder(parentPath(path_))) {
    fail("cannot write {}: its folder does not exist; create it first", path_);
  } else if (pathExists(path_) && !fs::is_regular_file(path_)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    durability_ = Durability::Cached;
  } else {
    // Write through a link, and do not replace it.
    if (fs::is_symlink_file(path_))
      path_ = resolvedPath(path_);
    openTemporary();
  }
  if (descriptor_ < 0)
    failSystem("cannot write {}: {}", path_, lastSystemError());
}

static std::string pathOfDescriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

void OutputFile::openTemporary() {
#ifdef O_TMPFILE
  if (isFolder("/proc/self/fd"))
    descriptor_ = ::open(parentPath(path_).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
#endif
  isNameless_ = descriptor_ >= 0;
  if (!isNameless_)
    nameTemporary([&](const char *name) {
      descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      return descriptor_ >= 0;
    });
  if (struct stat earlier{}; descriptor_ >= 0 && ::stat(path_.c_str(), &earlier) == 0) {
    std::ignore = ::fchown(descriptor_, earlier.st_uid, earlier.st_gid); // Not every user may.
    ::fchmod(descriptor_, earlier.st_mode & 0777);
  }
}

bool OutputFile::nameTemporary(llvm::function_ref<bool(const char *)> create) {
  for (int attempt = 0; attempt == 0 || errno == EEXIST; ++attempt) {
    std::string name =
        joinPath(parentPath(path_), fmt::format(".gradfuse-{}-{}", ::getpid(), attempt));
    if (create(name.c_str())) {
      temporary_ = std::move(name);
      return true;
    }
  }
  return false;
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0)
    ::close(descriptor_);
  if (!temporary_.empty())
    ::unlink(temporary_.c_str());
}

/// Writing from a mapped file is slowed by a fault every few pages, unless they are mapped at once.
static void mapInAdvance([[maybe_unused]] std::string_view bytes) {
#ifdef MADV_POPULATE_READ
  const std::size_t intoPage = reinterpret_cast<std::uintptr_t>(bytes.data()) % ::getpagesize();
  ::madvise(const_cast<char *>(bytes.data()) - intoPage, bytes.size() + intoPage,
            MADV_POPULATE_READ);
#endif
}

void OutputFile::requireRoom(std::int64_t bytes) {
  if (::fallocate(descriptor_, 0, 0, bytes) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
    failSystem("cannot write {} to {}: {}", formatBytes(bytes), path_, lastSystemError());
  std::ignore = ::ftruncate(descriptor_, 0);
}

void OutputFile::reserve(std::int64_t bytes) {
  std::ignore = ::fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, 0, bytes);
}

void OutputFile::write(std::string_view bytes) {
  constexpr std::size_t worthItsOwnCall = 1 << 16;
  if (pending_.size() + bytes.size() < worthItsOwnCall) {
    pending_ += bytes;
    return;
  }
  writeThrough(std::exchange(pending_, {}));
  mapInAdvance(bytes);
  writeThrough(bytes);
}

void OutputFile::writeThrough(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR)
      failSystem("cannot write {}: {}", path_, lastSystemError());
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void OutputFile::flush() {
  writeThrough(std::exchange(pending_, {}));
  // EINVAL comes from a file system that has nothing to sync.
  if (durability_ == Durability::Synced && ::fsync(descriptor_) != 0 && errno != EINVAL)
    failSystem("cannot write {}: {}", path_, lastSystemError());
}

void OutputFile::commit() {
  flush();
  const auto link = [&](const char *name) {
    return ::linkat(AT_FDCWD, pathOfDescriptor(descriptor_).c_str(), AT_FDCWD, name,
                    AT_SYMLINK_FOLLOW) == 0;
  };
  if ((isNameless_ && !nameTemporary(link)) || ::close(std::exchange(descriptor_, -1)) != 0 ||
      (!temporary_.empty() && ::rename(temporary_.c_str(), path_.c_str()) != 0))
    failSystem("cannot write {}: {}", path_, lastSystemError());
  temporary_.clear();
  if (durability_ == Durability::Synced) {
    // The new name is part of the folder. If this fails, the earlier file is still whole.
    descriptor_ = ::open(parentPath(path_).c_str(), O_RDONLY | O_CLOEXEC);
    ::fsync(descriptor_);
  }
}

FolderLock::FolderLock(const std::string &folder, bool isExclusive)
    : descriptor_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  ::flock(descriptor_, isExclusive ? LOCK_EX : LOCK_SH);
}

FolderLock::~FolderLock() { ::close(descriptor_); }

void writeFile(const std::string &path, std::string_view content, Durability durability) {
  OutputFile file(path, durability);
  file.write(content);
  file.commit();
}

} // namespace gradfuse
