#pragma once

#include <set>
#include <string>
#include <string_view>

namespace gradfuse {

/// Replaces the files of an earlier compilation, and no others.
///
/// New files gather in a hidden folder inside it, so that the earlier output stays as it was until
/// commit() moves them into place. A list of them is kept, by which the next compilation knows
/// what is stale.
class OutputFolder {
public:
  explicit OutputFolder(std::string path);
  OutputFolder(const OutputFolder &) = delete;
  OutputFolder &operator=(const OutputFolder &) = delete;
  ~OutputFolder();

  /// Returns the path at which to write the file that `name` gives relative to the folder.
  std::string add(std::string_view name);
  void write(std::string_view name, std::string_view content);

  /// `stamp` is the file that arrives last.
  void commit(std::string_view stamp);

private:
  void install(const std::string &name);
  std::set<std::string> earlierFiles() const;

  std::string path_, staging_;
  bool created_;
  std::set<std::string> files_, folders_;
};

} // namespace gradfuse
