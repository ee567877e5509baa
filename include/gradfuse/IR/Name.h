#pragma once

#include <llvm/ADT/IntrusiveRefCntPtr.h>

#include <cstdint>
#include <string>

namespace gradfuse {

/// An immutable string that is cheap to copy and to hash.
class Name {
public:
  Name() = default;
  Name(std::string text);
  Name(const char *text) : Name(std::string(text)) {}

  const std::string &str() const { return shared_ ? shared_->text : none(); }
  bool empty() const { return !shared_; }
  std::uint32_t hash() const { return shared_ ? shared_->hash : 0; }
  bool operator==(const Name &other) const {
    return shared_ == other.shared_ || str() == other.str();
  }

private:
  struct Shared : llvm::ThreadSafeRefCountedBase<Shared> {
    std::uint32_t hash = 0;
    std::string text;
  };
  static const std::string &none();

  llvm::IntrusiveRefCntPtr<const Shared> shared_;
};

/// The model's node that a node came from.
struct Location {
  Name node{};
  /// Made by that node's gradient rule.
  bool backward = false;
  /// For a fused kernel, the composite ops and products that it computes, separated by spaces.
  Name ops{};
};

} // namespace gradfuse
