#pragma once

#include "Native/BuildCache.h"

#include <map>
#include <optional>
#include <vector>

namespace gradfuse {

/// The system's C compiler, set to build for this machine. No shell is involved.
class CCompiler {
public:
  using Files = std::map<std::string, std::string>;

  /// $CC, or else the first of cc, gcc and clang. It compiles at most `threads` files at once;
  /// zero means one for each core.
  static std::optional<CCompiler> find(unsigned threads);

  /// Links oneDNN into what it builds, and refuses if that is not installed.
  void useOneDnn(BuildCache &cache);

  /// The path of a shared library of the files whose names end in .c. Builds what the cache lacks.
  /// If the compiler has no OpenMP, it warns and builds for one thread.
  std::string buildLibrary(const Files &files, BuildCache &cache,
                           const Diagnostics &diagnostics) const;

private:
  CCompiler with(std::initializer_list<const char *> flags) const;
  std::string identity() const;
  void build(const Files &files, const std::string &library, BuildCache &cache) const;
  /// Whether the compiler makes a shared library of that source.
  bool canBuild(std::string_view source, BuildCache &cache) const;
  /// Runs the compiler. Returns its complaint if it fails.
  std::optional<std::string> tryToMake(const std::string &output,
                                       std::vector<std::string> arguments) const;
  void make(const std::string &output, std::vector<std::string> arguments) const;

  std::vector<std::string> command_, libraries_{"-lm"};
  unsigned threads_ = 0;
};

} // namespace gradfuse
