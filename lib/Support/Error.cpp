#include "gradfuse/Support/Error.h"

namespace gradfuse {

void throwError(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

} // namespace gradfuse
