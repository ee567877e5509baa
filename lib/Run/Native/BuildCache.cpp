#include "Native/BuildCache.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/SHA256.h>

#include <cerrno>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace gradfuse {
namespace {

constexpr std::size_t digestLength = 64;
constexpr std::uint64_t mostCacheBytes = std::uint64_t{256} << 20;

std::string digestOf(llvm::StringRef bytes) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

/// The cache's folder. The path is empty if there is none, or if others could put code into it.
std::string userCacheFolder() {
  llvm::SmallString<128> base;
  if (!llvm::sys::path::cache_directory(base) || !llvm::sys::path::is_absolute(base))
    return {};
  const std::string folder = joinPath(base.str(), "gradfuse");
  struct stat status = {};
  const bool isPrivate =
      !llvm::sys::fs::create_directories(folder, true, llvm::sys::fs::owner_all) &&
      ::stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
      status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
      ::access(folder.c_str(), W_OK) == 0;
  return isPrivate ? folder : "";
}

} // namespace

BuildCache::BuildCache(const Diagnostics &diagnostics) : folder_(userCacheFolder()) {
  if (!folder_.empty())
    return;
  diagnostics.note("the build is not cached: set XDG_CACHE_HOME to a folder that is yours alone");
  folder_ = workFolder();
}

BuildCache::~BuildCache() {
  if (workFolder_.empty())
    return;
  llvm::CachePruningPolicy policy;
  policy.MaxSizeBytes = mostCacheBytes;
  policy.Expiration = std::chrono::days(30);
  llvm::pruneCache(folder_, policy);
  std::error_code ignored;
  std::filesystem::remove_all(workFolder_, ignored);
}

std::string BuildCache::pathOf(llvm::ArrayRef<std::string_view> ingredients,
                               std::string_view suffix) const {
  std::string digests;
  for (const std::string_view ingredient : ingredients)
    digests += digestOf(ingredient);
  // pruneCache removes only files with this prefix.
  return joinPath(folder_, "llvmcache-" + digestOf(digests) + std::string(suffix));
}

// A file ends in the digest of the rest, which linkers and loaders ignore.
bool BuildCache::holds(const std::string &path) {
  if (::access(path.c_str(), R_OK) != 0)
    return false;
  const Bytes file = mapFile(path);
  const llvm::StringRef bytes = file.view();
  return bytes.size() > digestLength &&
         bytes.take_back(digestLength) == digestOf(bytes.drop_back(digestLength));
}

void BuildCache::store(const std::string &built, const std::string &path) {
  const Bytes content = mapFile(built);
  writeFile(path, std::string(content.view()) + digestOf(content.view()));
}

// A path has one byte of one file as its lock. Without locks, two processes only build twice.
void BuildCache::provide(const std::string &path, bool waits,
                         llvm::function_ref<std::string()> build) const {
  const int locks = ::open(joinPath(folder_, "locks").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  const auto unlock = llvm::make_scope_exit([&] { ::close(locks); });
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = static_cast<off_t>(stableHash(path) >> 33);
  lock.l_len = 1;
  const bool isTaken =
      ::fcntl(locks, waits ? F_OFD_SETLKW : F_OFD_SETLK, &lock) != 0 && errno == EAGAIN && !waits;
  if (!isTaken && !holds(path))
    store(build(), path);
}

const std::string &BuildCache::workFolder() {
  if (workFolder_.empty()) {
    llvm::SmallString<128> base(folder_);
    if (base.empty())
      llvm::sys::path::system_temp_directory(/*ErasedOnReboot=*/true, base);
    std::string folder = joinPath(base.str(), "gradfuse-build-XXXXXX");
    if (!::mkdtemp(folder.data()))
      failSystem("cannot make a folder in {}: {}", base.c_str(), lastSystemError());
    workFolder_ = std::filesystem::absolute(folder);
  }
  return workFolder_;
}

} // namespace gradfuse
