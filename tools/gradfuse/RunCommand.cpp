#include "Commands.h"
#include "gradfuse/Driver/Run.h"

namespace gradfuse::tool {

void runCommand(const CommandLine &line) {
  cl::opt<std::string> path(cl::Positional, cl::desc("PATH"));
  cl::opt<std::string> inputs("inputs", cl::desc("The input tensors"), cl::value_desc("FILE"));
  cl::opt<std::string> outputs("outputs", cl::desc("Where the outputs go"), cl::value_desc("FILE"));
  line.parse("Runs a compiled folder, a model or a kernel.\n");
  RunOptions options;
  options.path = path;
  options.inputs = inputs;
  options.outputs = outputs;
  run(options, terminalDiagnostics(), [](const StepProgress &) {});
}

} // namespace gradfuse::tool
