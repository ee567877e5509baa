#include "Commands.h"
#include "gradfuse/Inspect/Inspect.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

namespace gradfuse::tool {

/// To standard output for "-".
static void deliver(const std::string &file, std::string_view text) {
  if (file == "-")
    print(text);
  else
    writeFile(file, text);
}

/// Since --dot may stand alone, the parser takes the FILE of `--dot FILE` for one more path.
static std::string takeDotFile(std::vector<std::string> &paths, unsigned flagPosition,
                               const cl::list<std::string> &positional) {
  for (std::size_t index = 0; paths.size() == 2 && index < paths.size(); ++index) {
    if (positional.getPosition(index) == flagPosition + 1 && !isFolder(paths[index])) {
      std::string file = paths[index];
      paths.erase(paths.begin() + index);
      return file;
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

void inspectCommand(const CommandLine &line) {
  cl::list<std::string> positional(cl::Positional, cl::desc("PATH [OTHER]"));
  cl::opt<bool> ops("ops", cl::desc("Lists each op with what supports it"));
  cl::opt<std::string> html("html", cl::desc("Writes a page about a compiled folder"),
                            cl::value_desc("FILE"));
  cl::opt<std::string> dot("dot", cl::desc("Draws the graph for Graphviz, to a file or the output"),
                           cl::value_desc("FILE"), cl::ValueOptional);
  ShapeFlags shapes;
  line.parse("Describes a model, text IR, an AKG kernel or a compiled folder, or compares two "
             "folders.\n\n"
             "  gradfuse inspect model.onnx\n"
             "  gradfuse inspect out --html out.html\n"
             "  gradfuse inspect before after\n");

  std::vector<std::string> paths(positional.begin(), positional.end());
  const bool writesPage = html.getNumOccurrences() > 0, draws = dot.getNumOccurrences() > 0;
  const std::string dotFile =
      draws && dot.empty() ? takeDotFile(paths, dot.getPosition(), positional) : dot.getValue();
  for (std::string &path : paths)
    path = folderIfStamp(path);
  if (ops ? !paths.empty() : paths.empty() || paths.size() > 2)
    fail("inspect takes a path, two compiled folders, or --ops: gradfuse inspect PATH");
  if ((writesPage || draws) && paths.size() != 1)
    fail("{} takes one path", writesPage ? "--html" : "--dot");
  if (writesPage && html.empty())
    fail("--html needs the name of a file");
  const ImportOptions options = shapes.options();
  if ((ops || isFolder(paths[0])) && !(options.dims.empty() && options.inputShapes.empty()))
    fail("--dim and --input-shape apply only to a model");

  const Diagnostics diagnostics = line.terminal().diagnostics();
  if (writesPage) {
    requireFolder(paths[0], "--html");
    deliver(html, pageOfFolder(paths[0]));
  }
  if (draws)
    deliver(dotFile, drawPath(paths[0], options, diagnostics));
  if (writesPage || draws)
    return;

  if (ops) {
    print(describeOps());
  } else if (paths.size() == 2) {
    for (const std::string &path : paths)
      requireFolder(path, "comparing");
    print(compareFolders(paths[0], paths[1]));
  } else {
    print(isFolder(paths[0]) ? describeFolder(paths[0])
                             : describeFile(paths[0], options, diagnostics));
  }
}

} // namespace gradfuse::tool
