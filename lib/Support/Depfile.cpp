#include "gradfuse/Support/Depfile.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <algorithm>
#include <vector>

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
  std::vector<std::string> files(inputs.begin(), inputs.end());
  llvm::erase_if(files, [](const std::string &file) { return file == "-"; });
  // To Make, a rule that starts with `epoch=3.onnx` sets a variable, and Ninja knows no escape for
  // that. So another file goes first: if need be the program, on which the target depends too.
  const auto isPlain = [](const std::string &file) { return file.find('=') == std::string::npos; };
  if (std::stable_partition(files.begin(), files.end(), isPlain) == files.begin() && !files.empty())
    files.insert(files.begin(), llvm::sys::fs::getMainExecutable("gradfuse", nullptr));

  std::string rule = escapeForMake(target) + ":";
  for (const std::string &input : files)
    rule += " \\\n  " + escapeForMake(input);
  return rule + '\n';
}

} // namespace gradfuse
