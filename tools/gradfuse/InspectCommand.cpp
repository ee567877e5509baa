#include "Commands.h"
#include "gradfuse/Driver/Inspect.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse::tool {

void inspectCommand(const CommandLine &line) {
  cl::opt<std::string> path(cl::Positional, cl::desc("PATH"));
  cl::opt<bool> ops("ops", cl::desc("Lists each op with what supports it"));
  ShapeFlags shapes;
  line.parse("Describes a model, text IR, an AKG kernel or a compiled folder.\n\n"
             "  gradfuse inspect out\n");
  if (ops == !path.empty())
    fail("inspect takes either a path or --ops: gradfuse inspect PATH");
  print(ops ? describeOps() : describePath(path, shapes.options(), line.terminal().diagnostics()));
}

} // namespace gradfuse::tool
