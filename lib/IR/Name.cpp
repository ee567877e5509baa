#include "gradfuse/IR/Name.h"

namespace gradfuse {

Name::Name(std::string text) {
  if (text.empty())
    return;
  auto shared = llvm::makeIntrusiveRefCnt<Shared>();
  shared->hash = static_cast<std::uint32_t>(std::hash<std::string>()(text));
  shared->text = std::move(text);
  shared_ = std::move(shared);
}

const std::string &Name::none() {
  static const std::string empty;
  return empty;
}

} // namespace gradfuse
