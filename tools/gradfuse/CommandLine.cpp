#include "CommandLine.h"

#include "gradfuse/Driver/CompileFlags.h"
#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/Support/Path.h>

#include <cstdlib>

namespace gradfuse::tool {

std::vector<std::string> CommandLine::parse(FlagTable flags, const Usage &usage) {
  bool wantsHelp = false;
  flags.heading("For every command");
  flags.add("quiet", terminal_.quiet, "Prints no summary, progress or notes");
  flags.addChoice("diagnostics=FORM", terminal_.format, "The form of messages on standard error",
                  {{"text", MessageFormat::Text, "for people (default)"},
                   {"json", MessageFormat::Json, "one object on each line"}});
  addThreadsFlag(flags, threads_);
  flags.add("help", wantsHelp, "Prints this text");
  flags.add("h", wantsHelp, "The same as --help");

  std::vector<std::string> paths;
  try {
    paths = flags.parse(words_);
  } catch (const Error &) {
    if (!wantsHelp)
      throw;
  }
  const std::string synopsis = fmt::format("gradfuse {} {} [FLAG...]", command_, usage.arguments);
  if (wantsHelp) {
    print(fmt::format("usage: {}\n\n{}{}", synopsis, usage.overview, flags.help()));
    std::exit(0);
  }
  if (paths.size() > usage.mostPaths)
    fail("unexpected argument {}; usage: {}", quote(paths[usage.mostPaths]), synopsis);
  return paths;
}

std::string folderIfStamp(const std::string &path) {
  llvm::StringRef name = llvm::sys::path::filename(path);
  name.consume_back(".zst");
  return std::string_view(name) == folder::kernelGraph ? parentPath(path) : path;
}

void refuseFolder(const std::string &path) {
  if (isFolder(path))
    fail("{} is a folder; give a model or a file of text IR, such as a compiled folder's "
         "kernel_graph.ir",
         path);
}

} // namespace gradfuse::tool
