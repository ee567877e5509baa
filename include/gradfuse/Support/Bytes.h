#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace gradfuse {

/// A read-only range of bytes that keeps its storage (a mapped file or a heap block) alive.
/// Copies and slices share the storage. The range need not be aligned.
class Bytes {
public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::string_view range, bool isMapped = false)
      : owner_(std::move(owner)), range_(range), isMapped_(isMapped) {}
  explicit Bytes(std::string content) {
    auto owned = std::make_shared<const std::string>(std::move(content));
    range_ = *owned;
    owner_ = std::move(owned);
  }

  std::string_view view() const { return range_; }
  const char *data() const { return range_.data(); }
  std::size_t size() const { return range_.size(); }
  /// `part` must lie inside view().
  Bytes share(std::string_view part) const { return {owner_, part, isMapped_}; }
  /// Whether the storage is a read-only mapping of a file.
  bool isMapped() const { return isMapped_; }

private:
  std::shared_ptr<const void> owner_;
  std::string_view range_;
  bool isMapped_ = false;
};

} // namespace gradfuse
