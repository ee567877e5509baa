#include "gradfuse/Support/Error.h"

#include <cerrno>
#include <system_error>

namespace gradfuse {

void throwError(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  // A list from the input can have any length. The advice is at the end.
  constexpr std::size_t kept = 4000;
  std::string message = fmt::vformat(format, args);
  if (message.size() > 3 * kept)
    message.replace(kept, message.size() - 2 * kept, " ... ");
  throw Error(kind, message);
}

std::string lastSystemError() { return std::generic_category().message(errno); }

} // namespace gradfuse
