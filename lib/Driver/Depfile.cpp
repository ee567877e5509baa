#include "Depfile.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/Path.h>

namespace gradfuse {

static std::string escapeForMake(const std::string &path) {
  // A model chooses the names of its external files, and Make has no escape for these.
  if (path.find_first_of("\n\r\t\\;|") != std::string::npos)
    fail("--depfile: the path {} cannot be written in a Make rule; rename the file", quote(path));
  llvm::SmallString<128> tidy(path);
  llvm::sys::path::remove_dots(tidy);
  std::string escaped;
  for (const char letter : tidy) {
    if (letter == ' ' || letter == '#' || letter == ':')
      escaped += '\\';
    escaped += letter == '$' ? "$$" : std::string(1, letter);
  }
  return escaped;
}

std::string depfileRule(const std::string &target, const std::set<std::string> &inputs) {
  std::string rule = escapeForMake(target) + ":";
  for (const std::string &input : inputs)
    if (input != "-")
      rule += " \\\n  " + escapeForMake(input);
  return rule + '\n';
}

} // namespace gradfuse
