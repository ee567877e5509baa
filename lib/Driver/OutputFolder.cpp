#include "OutputFolder.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gradfuse {

namespace {

constexpr std::string_view manifestName = ".gradfuse-files";

/// Holds back Ctrl-C and the like while it lives.
class SignalPause {
public:
  SignalPause() {
    sigset_t paused;
    ::sigemptyset(&paused);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
      ::sigaddset(&paused, signal);
    ::pthread_sigmask(SIG_BLOCK, &paused, &before_);
  }
  SignalPause(const SignalPause &) = delete;
  ~SignalPause() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
  sigset_t before_{};
};

/// Also removes a link of that name, without following it.
void removeStaging(const std::string &path) {
  if (::unlink(path.c_str()) != 0)
    llvm::sys::fs::remove_directories(path);
}

} // namespace

OutputFolder::OutputFolder(std::string path)
    : path_(std::move(path)), created_(!pathExists(path_)) {
  if (path_.empty() || (!created_ && !isFolder(path_)))
    fail("cannot write into {}: it is not a folder; give -o a folder", quote(path_));
  createFolders(path_);
  lock_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  ::flock(lock_, LOCK_EX); // Where a file system has no locks, the work goes on without.
}

// Beside the folder if files can be renamed from there, so that a kill leaves nothing inside it.
// The name is fixed, so the next compilation clears away what a killed one left.
void OutputFolder::createStaging() {
  llvm::SmallString<128> real;
  if (const std::error_code error = llvm::sys::fs::real_path(path_, real))
    failSystem("cannot write into {}: {}", path_, error.message());
  const std::string name = fmt::format(".gradfuse-staging-{:x}", stableHash(real.str()));
  for (const std::string &parent : {parentPath(real.str()), path_}) {
    const std::string candidate = joinPath(parent, name);
    const std::string probe = joinPath(path_, name);
    removeStaging(probe);
    removeStaging(candidate);
    if (::mkdir(probe.c_str(), 0700) == 0 && ::rename(probe.c_str(), candidate.c_str()) == 0) {
      staging_ = candidate;
      return;
    }
  }
  failSystem("cannot write into {}: {}", path_, std::generic_category().message(errno));
}

OutputFolder::~OutputFolder() {
  if (!staging_.empty())
    removeStaging(staging_);
  if (created_)
    ::rmdir(path_.c_str()); // Only an empty folder goes.
  ::close(lock_);
}

std::string OutputFolder::add(std::string_view name) {
  if (staging_.empty())
    createStaging();
  staged_.emplace(name);
  if (const auto [folder, isNew] = folders_.insert(parentPath(name)); isNew)
    createFolders(joinPath(staging_, *folder));
  return joinPath(staging_, name);
}

void OutputFolder::write(std::string_view name, std::string_view content) {
  writeFile(add(name), content);
}

void OutputFolder::writeIfChanged(std::string_view name, std::string_view content) {
  const std::string earlier = joinPath(path_, name);
  if (llvm::sys::fs::is_regular_file(earlier) && mapFile(earlier).view() == content)
    unchanged_.emplace(name);
  else
    write(name, content);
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
  std::set<std::string> files = staged_;
  files.insert(unchanged_.begin(), unchanged_.end());
  write(manifestName, llvm::join(files, "\n") + "\n");
  for (const std::string &name : staged_)
    if (isFolder(joinPath(path_, name)))
      fail("cannot write {}: it is a folder; move it away", joinPath(path_, name));
  for (const std::string &folder : folders_)
    createFolders(joinPath(path_, folder));
  ::utimensat(AT_FDCWD, joinPath(staging_, stamp).c_str(), nullptr, 0);

  // Kernels are named by their content and dumps are not run, so the earlier step still runs
  // until the few files at the top change places.
  const SignalPause pause;
  for (const bool atTop : {false, true})
    for (const std::string &name : staged_)
      if (name != stamp && (parentPath(name) == ".") == atTop)
        install(name);
  install(std::string(stamp));

  for (const std::string &name : earlier) {
    if (files.contains(name))
      continue;
    ::unlink(joinPath(path_, name).c_str());
    for (std::string folder = parentPath(name); folder != "."; folder = parentPath(folder))
      if (folders_.contains(folder) || ::rmdir(joinPath(path_, folder).c_str()) != 0)
        break;
  }
}

} // namespace gradfuse
