#pragma once

#include "gradfuse/Support/Bytes.h"

#include <cstdint>
#include <map>
#include <vector>

namespace gradfuse {

inline bool looksLikeZip(std::string_view bytes) { return bytes.starts_with("PK\x03\x04"); }

/// A zip archive in memory. Errors are input errors, which do not name the archive.
class ZipArchive {
public:
  explicit ZipArchive(Bytes file);

  /// Sorted.
  std::vector<std::string_view> names() const;
  bool has(std::string_view name) const { return members_.contains(name); }
  /// A member that is stored without compression points into the archive, and is not read.
  Bytes read(std::string_view name) const;

private:
  struct Member {
    /// Where its entry is in the central directory, and which one that is.
    std::uint64_t entryOffset, entryNumber;
    std::uint64_t size;
    bool isCompressed;
  };

  Bytes file_;
  std::map<std::string, Member, std::less<>> members_;
};

} // namespace gradfuse
