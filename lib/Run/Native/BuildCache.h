#pragma once

#include "gradfuse/Support/Diagnostics.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>
#include <string_view>

namespace gradfuse {

/// Built files by the digest of all that went into them, in a folder that only the user can write
/// to. Several processes may share it.
class BuildCache {
public:
  /// Without such a folder, files last only as long as this object.
  explicit BuildCache(const Diagnostics &diagnostics);
  BuildCache(const BuildCache &) = delete;
  BuildCache &operator=(const BuildCache &) = delete;
  ~BuildCache();

  std::string pathOf(llvm::ArrayRef<std::string_view> ingredients, std::string_view suffix) const;
  /// Whether the cache has an undamaged file at `path`.
  static bool holds(const std::string &path);
  /// Copies the file `built` to `path` in the cache.
  static void store(const std::string &built, const std::string &path);
  /// Unless the cache holds `path`, stores the file that `build` makes. If another process is at
  /// that already, this waits for it or, without `waits`, does nothing.
  void provide(const std::string &path, bool waits, llvm::function_ref<std::string()> build) const;

  /// A private folder for one build, which goes away with this object.
  const std::string &workFolder();

private:
  std::string folder_, workFolder_;
};

} // namespace gradfuse
