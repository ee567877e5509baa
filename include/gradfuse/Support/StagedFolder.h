#pragma once

#include "gradfuse/Support/File.h"

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gradfuse {

/// Replaces the files that gradfuse wrote into a folder earlier, all at one stroke, and leaves the
/// folder's other files alone.
///
/// New files gather in a hidden folder, so the earlier ones stay as they were until commit(). The
/// folder keeps a list of them, from which the next commit knows which files are stale. Two
/// processes that write into one folder take turns.
class StagedFolder {
public:
  explicit StagedFolder(std::string path);
  StagedFolder(const StagedFolder &) = delete;
  StagedFolder &operator=(const StagedFolder &) = delete;
  ~StagedFolder();

  const std::string &path() const { return path_; }
  /// The paths of the files that the last commit put into `folder`.
  static std::vector<std::string> filesIn(const std::string &folder);

  /// Returns the path at which to write the file that `name` gives relative to the folder.
  std::string add(std::string_view name);
  /// Leaves an equal file untouched, so that a build does not compile it again.
  void writeIfChanged(std::string_view name, std::string_view content);
  /// Whether `file` leads to where commit() will put one of the files so far.
  bool willWrite(const std::string &file) const;

  /// `stamp` is the file that arrives last, and is then the newest.
  void commit(std::string_view stamp);

private:
  void createStaging();
  void write(std::string_view name, std::string_view content);
  std::set<std::string> earlierFiles(std::string_view stamp) const;
  void refuseToReplaceOthers(const std::set<std::string> &earlier) const;

  std::string path_, staging_;
  bool created_;
  std::optional<FolderLock> lock_;
  std::set<std::string> staged_, unchanged_, folders_;
};

} // namespace gradfuse
