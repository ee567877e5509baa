#include "Commands.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Driver/CompileFlags.h"
#include "gradfuse/Driver/Details.h"
#include "gradfuse/Driver/LossFile.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"

#include <cstdio>

namespace gradfuse::tool {

static std::string listPasses() {
  const Diagnostics silent;
  const Pipeline pipeline({}, backendOf(defaultTarget), silent);
  std::string text;
  Stage stage = Stage::Import;
  for (const Pipeline::BoundPass &step : pipeline.passes()) {
    if (std::exchange(stage, step.stage) != step.stage)
      text += fmt::format("{}\n", stageName(stage));
    text += fmt::format("  {:26}{}\n", step.name, step.summary);
  }
  return text;
}

static void collectKernels(const Graph &graph, const Backend &backend,
                           const Diagnostics &diagnostics, std::vector<AkgKernel> &kernels) {
  for (const Node &node : graph.nodes()) {
    if (node.op != Op::Fused) {
      for (const Region &block : node.regions)
        collectKernels(*block, backend, diagnostics, kernels);
      continue;
    }
    kernels.push_back(writeAkgKernel(node, backend.kind));
    if (const KernelVerdict verdict = judgeKernel(node, backend.akg, backend.facts);
        verdict.isKnownToFail())
      diagnostics.warn(fmt::format("{}: {}", kernels.back().name, verdict.reason));
  }
}

static std::string printAsAkg(const std::vector<Graph> &graphs, const Diagnostics &diagnostics) {
  std::vector<AkgKernel> kernels;
  for (const Graph &graph : graphs)
    collectKernels(graph, backendOf(graph.header), diagnostics, kernels);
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

static void parsePasses(llvm::StringRef text, std::string_view /*form*/,
                        std::vector<std::string> &passes) {
  llvm::SmallVector<llvm::StringRef> names;
  text.split(names, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (const llvm::StringRef name : names)
    passes.push_back(name.str());
}

void optCommand(CommandLine &line) {
  enum class Emit { Ir, Akg };
  std::vector<std::string> passes;
  bool list = false;
  Emit emit = Emit::Ir;
  std::string output;
  CompileOptions options;
  FlagTable flags;
  flags.addParsed("passes=a,b,c", passes, "Passes or stages, in order", parsePasses);
  flags.add("list-passes", list, "Lists the stages and their passes");
  flags.addChoice(
      "emit=FORM", emit, "What to print",
      {{"ir", Emit::Ir, "text IR (default)"}, {"akg", Emit::Akg, "the fused kernels as AKG JSON"}});
  flags.add("o=FILE", output, "Writes a file in place of standard output");
  addPassFlags(flags, options);
  const std::vector<std::string> paths = line.parse(
      std::move(flags), {"FILE", "Runs passes on a file and prints the result.\n\n"
                                 "  gradfuse opt out/ir/02_simplify.ir --passes=select,ref\n"});
  const std::string file = paths.empty() ? "" : paths.front();
  if (list)
    return print(listPasses());
  if (file.empty())
    fail("opt needs a file, or - for standard input: gradfuse opt FILE --passes=a,b,c");
  refuseFolder(file);

  const Diagnostics diagnostics = line.terminal().diagnostics();
  const Bytes bytes = mapFile(file);
  openLossGraph(options, bytes, file);
  std::vector<Graph> graphs =
      importGraphs(bytes, file, options, diagnostics, /*joinEnvelope=*/false);
  for (Graph &graph : graphs) {
    // Kernels that are printed for AKG are made for it, unless the graph is past that choice.
    if (emit == Emit::Akg && !options.codegen && graph.header.stage < Stage::Simplify)
      graph.header.codegen = Codegen::Akg;
    Pipeline pipeline(withPrecisionOf(graph.header, options), backendOf(graph.header), diagnostics);
    withContext([&]() -> const std::string & { return file; },
                [&] {
                  for (const std::string &pass : passes)
                    pipeline.run(graph, pass);
                });
    std::fputs(describeDetails(options, pipeline.report()).c_str(), stderr);
  }
  const std::string text = emit == Emit::Akg ? printAsAkg(graphs, diagnostics) : printAsIr(graphs);
  if (output.empty() || output == "-")
    print(text);
  else
    writeFile(output, text);
}

} // namespace gradfuse::tool
