#include "Commands.h"
#include "CompileFlags.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

#include <cstdio>

namespace gradfuse::tool {

static std::string listPasses() {
  const Diagnostics silent;
  const Pipeline pipeline({}, TargetKind::Ascend, silent);
  std::string text;
  Stage stage = Stage::Import;
  for (const Pipeline::Step &step : pipeline.steps()) {
    if (std::exchange(stage, step.stage) != step.stage)
      text += fmt::format("{}\n", stageName(stage));
    text += fmt::format("  {:26}{}\n", step.name, step.summary);
  }
  return text;
}

static void collectKernels(const Graph &graph, TargetKind target, std::vector<AkgKernel> &kernels) {
  for (const Node &node : graph.nodes()) {
    if (node.op == Op::Fused)
      kernels.push_back(writeAkgKernel(node, target));
    else
      for (const Region &block : node.regions)
        collectKernels(*block, target, kernels);
  }
}

static std::string printAsAkg(const std::vector<Graph> &graphs) {
  std::vector<AkgKernel> kernels;
  for (const Graph &graph : graphs)
    collectKernels(graph, *graph.header.target, kernels);
  if (kernels.empty())
    fail("--emit=akg: the graph has no fused kernel; add the fuse stage to --passes");
  return kernels.size() == 1 ? kernels.front().json : writeAkgEnvelope(kernels);
}

static std::string printAsIr(const std::vector<Graph> &graphs) {
  std::string text;
  for (const Graph &graph : graphs)
    text += (text.empty() ? "" : "\n") + printGraph(graph);
  return text;
}

void optCommand(const CommandLine &line) {
  enum class Emit { Ir, Akg };
  cl::opt<std::string> file(cl::Positional, cl::desc("FILE"));
  cl::list<std::string> passes("passes", cl::CommaSeparated, cl::desc("Passes or stages, in order"),
                               cl::value_desc("a,b,c"));
  cl::opt<bool> list("list-passes", cl::desc("Lists the stages and their passes"));
  cl::opt<Emit> emit("emit", cl::desc("What to print"),
                     cl::values(clEnumValN(Emit::Ir, "ir", "text IR (default)"),
                                clEnumValN(Emit::Akg, "akg", "the fused kernels as AKG JSON")));
  cl::opt<std::string> output("o", cl::desc("Writes a file in place of standard output"),
                              cl::value_desc("FILE"));
  const CompileFlags flags;
  line.parse("Runs passes on a file and prints the result.\n\n"
             "  gradfuse opt out/ir/02_simplify.ir --passes=select,ref\n");
  if (list)
    return print(listPasses());
  if (file.empty())
    fail("opt needs a file, or - for standard input: gradfuse opt FILE --passes=a,b,c");
  refuseFolder(file);

  const CompileOptions options = flags.options();
  const Diagnostics diagnostics = line.terminal().diagnostics();
  std::vector<Graph> graphs = importGraphs(file, options, diagnostics, /*joinEnvelope=*/false);
  for (Graph &graph : graphs) {
    Pipeline pipeline(options, *graph.header.target, diagnostics);
    withContext([&] { return file.getValue(); },
                [&] {
                  for (const std::string &pass : passes)
                    if (!pass.empty())
                      pipeline.run(graph, pass);
                });
    std::fputs(flags.details(pipeline.report()).c_str(), stderr);
  }
  const std::string text = emit == Emit::Akg ? printAsAkg(graphs) : printAsIr(graphs);
  if (output.empty() || output == "-")
    print(text);
  else
    writeFile(output, text);
}

} // namespace gradfuse::tool
