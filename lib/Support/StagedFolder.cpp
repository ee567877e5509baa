#include "gradfuse/Support/StagedFolder.h"

#include "FileSwitch.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gradfuse {

namespace {

constexpr std::string_view manifestName = ".gradfuse-files";

/// Holds back Ctrl-C and the like while it lives, so that they leave no links behind.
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

std::string withoutZst(llvm::StringRef name) {
  name.consume_back(".zst");
  return name.str();
}

} // namespace

StagedFolder::StagedFolder(std::string path)
    : path_(std::move(path)), created_(!pathExists(path_)) {
  if (path_.empty() || (!created_ && !isFolder(path_)))
    fail("cannot write into {}: it is not a folder; give -o a folder", quote(path_));
  createFolders(path_);
  lock_.emplace(path_, /*isExclusive=*/true);
}

// The staging folder lies beside the folder if files can be renamed from there, so that a kill
// leaves nothing inside it. Its name is fixed, so the next compilation clears away what a killed
// one left.
void StagedFolder::createStaging() {
  llvm::SmallString<128> real;
  if (const std::error_code error = llvm::sys::fs::real_path(path_, real))
    failSystem("cannot write into {}: {}", path_, error.message());
  const std::string name = fmt::format(".gradfuse-staging-{:x}", stableHash(real.str()));
  for (const std::string &parent : {parentPath(real.str()), path_}) {
    const std::string candidate = joinPath(parent, name);
    const std::string probe = joinPath(path_, name);
    removeTree(probe);
    removeTree(candidate);
    if (::mkdir(probe.c_str(), 0777) == 0 && ::rename(probe.c_str(), candidate.c_str()) == 0) {
      staging_ = candidate;
      return;
    }
  }
  failSystem("cannot write into {}: {}", path_, lastSystemError());
}

StagedFolder::~StagedFolder() {
  if (!staging_.empty())
    removeTree(staging_);
  if (created_)
    ::rmdir(path_.c_str()); // Only an empty folder goes.
}

std::vector<std::string> StagedFolder::filesIn(const std::string &folder) {
  std::vector<std::string> files = readFileList(joinPath(folder, manifestName));
  for (std::string &file : files)
    file = joinPath(folder, file);
  return files;
}

std::string StagedFolder::add(std::string_view name) {
  if (staging_.empty())
    createStaging();
  staged_.emplace(name);
  if (folders_.insert(parentPath(name)).second)
    createFolders(parentPath(stagedPath(staging_, name)));
  return stagedPath(staging_, name);
}

void StagedFolder::write(std::string_view name, std::string_view content) {
  writeFile(add(name), content, Durability::Staged);
}

void StagedFolder::writeIfChanged(std::string_view name, std::string_view content) {
  const std::string earlier = joinPath(path_, name);
  if (llvm::sys::fs::is_regular_file(earlier) && mapFile(earlier).view() == content)
    unchanged_.emplace(name);
  else
    write(name, content);
}

bool StagedFolder::willWrite(const std::string &file) const {
  const auto isAt = [&](std::string_view name) { return isSameFile(joinPath(path_, name), file); };
  return isAt(manifestName) || llvm::any_of(staged_, isAt) || llvm::any_of(unchanged_, isAt);
}

std::set<std::string> StagedFolder::earlierFiles(std::string_view stamp) const {
  const std::vector<std::string> listed = readFileList(joinPath(path_, manifestName));
  if (!listed.empty())
    return {listed.begin(), listed.end()};
  // An output that was copied without its hidden list is still an output.
  const std::string plain = withoutZst(stamp);
  if (!pathExists(plainOrCompressed(joinPath(path_, plain))))
    return {};
  std::set<std::string> names = staged_;
  names.insert({plain, plain + ".zst"});
  return names;
}

void StagedFolder::refuseToReplaceOthers(const std::set<std::string> &earlier) const {
  for (const std::string &name : staged_) {
    const std::string path = joinPath(path_, name);
    if (isFolder(path))
      fail("cannot write {}: it is a folder; move it away", path);
    const bool isOwn = earlier.contains(name) || earlier.contains(withoutZst(name));
    if (std::uint64_t size = 0; !isOwn && !llvm::sys::fs::file_size(path, size) && size > 0)
      fail("{} would be replaced, but gradfuse did not write it; move it away, or give -o another "
           "folder",
           path);
  }
}

void StagedFolder::commit(std::string_view stamp) {
  const std::set<std::string> earlier = earlierFiles(stamp);
  refuseToReplaceOthers(earlier);
  std::set<std::string> files = staged_;
  files.insert(unchanged_.begin(), unchanged_.end());

  // The list comes first, so that no file ever lies in the folder without being in it.
  std::vector<std::string> changes{std::string(manifestName)};
  for (const std::string &name : staged_)
    if (name != stamp)
      changes.push_back(name);
  for (const std::string &name : earlier)
    if (!files.contains(name) && name != manifestName && !isFolder(joinPath(path_, name)))
      changes.push_back(name);
  changes.emplace_back(stamp);
  write(manifestName, llvm::join(files, "\n") + "\n");
  ::utimensat(AT_FDCWD, stagedPath(staging_, stamp).c_str(), nullptr, 0);

  const SignalPause pause;
  switchFiles(path_, staging_, changes);
}

} // namespace gradfuse
