#pragma once

#include <set>
#include <string>
#include <string_view>

namespace gradfuse {

/// Replaces the files of an earlier compilation, and no others.
///
/// New files gather in a hidden folder, so that the earlier output stays as it was until commit()
/// switches to them. A list of them is kept, by which the next compilation knows what is
/// stale. Two compilations into one folder take turns.
class OutputFolder {
public:
  explicit OutputFolder(std::string path);
  OutputFolder(const OutputFolder &) = delete;
  OutputFolder &operator=(const OutputFolder &) = delete;
  ~OutputFolder();

  /// Returns the path at which to write the file that `name` gives relative to the folder.
  std::string add(std::string_view name);
  void write(std::string_view name, std::string_view content);
  /// Leaves an equal file untouched, so that a build does not compile it again.
  void writeIfChanged(std::string_view name, std::string_view content);

  /// `stamp` is the file that arrives last, and is then the newest.
  void commit(std::string_view stamp);

private:
  void createStaging();
  std::set<std::string> earlierFiles(std::string_view stamp) const;
  void refuseToReplaceOthers(const std::set<std::string> &earlier) const;

  std::string path_, staging_;
  bool created_;
  int lock_ = -1;
  std::set<std::string> staged_, unchanged_, folders_;
};

} // namespace gradfuse
