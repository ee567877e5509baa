#include "Commands.h"
#include "gradfuse/Driver/CompileFlags.h"
#include "gradfuse/Inspect/Inspect.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::tool {

/// Writes `text` to a file, or to standard output if the file is "-".
static void deliver(const std::string &file, std::string_view text) {
  if (file == "-")
    print(text);
  else
    writeFile(file, text);
}

/// Since --dot may stand alone, the parser takes the FILE of `--dot FILE` for one more path. This
/// removes such a file from `paths` and returns it, or else returns "-".
static std::string takeDotFile(std::vector<std::string> &paths, llvm::ArrayRef<std::string> words) {
  for (std::size_t index = 1; paths.size() == 2 && index < words.size(); ++index) {
    const bool followsFlag = words[index - 1] == "--dot" || words[index - 1] == "-dot";
    if (const auto path = llvm::find(paths, words[index]);
        followsFlag && path != paths.end() && !isFolder(*path)) {
      paths.erase(path);
      return words[index];
    }
  }
  return "-";
}

static void requireFolder(const std::string &path, std::string_view purpose) {
  if (!isFolder(path))
    fail(
        "{} needs a compiled folder, and {} is none; make one with `gradfuse compile MODEL -o DIR`",
        purpose, path);
}

void inspectCommand(CommandLine &line) {
  bool ops = false;
  std::optional<std::string> html, dot;
  std::string entry;
  ImportOptions options;
  FlagTable flags;
  flags.add("ops", ops, "Lists each op with what supports it");
  flags.add("html=FILE", html, "Writes a page about a compiled folder");
  flags.add("dot[=FILE]", dot, "Draws the graph for Graphviz, to a file or to standard output");
  flags.add("entry=NAME", entry, "The entry of a folder to show (default: the first)");
  addShapeFlags(flags, options);
  std::vector<std::string> paths =
      line.parse(std::move(flags), {.arguments = "PATH [OTHER]",
                                    .overview = "Describes a model, text IR, an AKG kernel or a "
                                                "compiled folder, or compares two folders.\n\n"
                                                "  gradfuse inspect model.onnx\n"
                                                "  gradfuse inspect out --html out.html\n"
                                                "  gradfuse inspect before after\n",
                                    .mostPaths = 2});

  const bool writesPage = html.has_value(), draws = dot.has_value();
  if (draws && dot->empty())
    dot = takeDotFile(paths, line.words());
  for (std::string &path : paths)
    path = folderIfStamp(path);
  if (ops ? !paths.empty() : paths.empty())
    fail("inspect takes a path, two compiled folders, or --ops: gradfuse inspect PATH");
  if ((writesPage || draws) && paths.size() != 1)
    fail("{} takes one path", writesPage ? "--html" : "--dot");
  if (writesPage && html->empty())
    fail("--html needs the name of a file");
  if ((ops || isFolder(paths[0])) && !(options.dims.empty() && options.inputShapes.empty()))
    fail("--dim and --input-shape apply only to a model");

  if (!entry.empty() && (paths.size() != 1 || !isFolder(paths[0])))
    fail("--entry applies only to one compiled folder");

  const Diagnostics diagnostics = line.terminal().diagnostics();
  if (writesPage) {
    requireFolder(paths[0], "--html");
    deliver(*html, pageOfFolder(paths[0], entry));
  }
  if (draws)
    deliver(*dot, drawPath(paths[0], options, diagnostics, entry));
  if (writesPage || draws)
    return;

  if (ops) {
    print(describeOps());
  } else if (paths.size() == 2) {
    for (const std::string &path : paths)
      requireFolder(path, "comparing");
    print(compareFolders(paths[0], paths[1]));
  } else {
    print(isFolder(paths[0]) ? describeFolder(paths[0], entry)
                             : describeFile(paths[0], options, diagnostics));
  }
}

} // namespace gradfuse::tool
