#include "Engines.h"

#include "gradfuse/Driver/Compile.h"
#include "gradfuse/IR/Builder.h"
#include "gradfuse/Run/Run.h"

#include <llvm/Support/FileSystem.h>

#include <cstdlib>
#include <random>

namespace gradfuse::test {

bool runsCuda() { return std::getenv("GRADFUSE_TEST_CUDA") != nullptr; }

ScratchFolder::ScratchFolder() {
  llvm::SmallString<128> created;
  REQUIRE(!llvm::sys::fs::createUniqueDirectory("gradfuse-native", created));
  path = created.str();
}

ScratchFolder::~ScratchFolder() { llvm::sys::fs::remove_directories(path); }

Tensors runNatively(const Graph &graph, const Tensors &arguments, int level, MathLibrary library,
                    unsigned threads) {
  const ScratchFolder folder;
  const std::string &scratch = folder.path;
  Graph named = sideBySide(graph);
  named.header.target = runsCuda() ? TargetKind::Gpu : TargetKind::Cpu;
  named.header.codegen = Codegen::Native;
  CompileOptions options;
  options.level = level;
  if (!runsCuda())
    options.library = library;
  options.training.grad = GradSet::None;
  options.dumps = DumpLevel::None;
  compile(std::move(named), scratch + "/out", options, {});

  RunOptions running;
  running.path = scratch + "/out";
  running.inputs = scratch + "/inputs.safetensors";
  running.outputs = scratch + "/outputs.safetensors";
  running.engine = Engine::Native;
  running.threads = threads;
  LiteralMap inputs;
  for (const Tensor &argument : arguments)
    inputs.emplace(fmt::format("x{}", inputs.size()), argument.literal());
  writeSafetensors(running.inputs, inputs);
  const RunSummary summary = run(running, {}, {});
  REQUIRE(summary.engine == Engine::Native);

  const LiteralMap outputs = readSafetensors(running.outputs);
  Tensors results;
  while (results.size() < graph.outputs.size())
    results.push_back(Tensor::of(outputs.at(fmt::format("y{}", results.size()))));
  return results;
}

Tensors randomArguments(const Graph &graph, unsigned seed) {
  std::mt19937 generator(seed);
  Tensors arguments;
  for (const Type &type : graph.types(graph.parameterValues())) {
    Reals values(type.elements());
    for (double &value : values)
      value = isFloat(type.dtype) ? std::ldexp(generator(), -31) - 1
                                  : static_cast<double>(generator() % 5);
    arguments.push_back(tensorOf(type, values));
  }
  return arguments;
}

void checkAgainstEval(std::string_view text, int level, double tolerance, MathLibrary library) {
  const std::vector<Graph> graphs = parseGraphs(text);
  const Graph all = sideBySide(graphs);
  const Tensors arguments = randomArguments(all, level);
  const Tensors actual = runNatively(all, arguments, level, library),
                expected = evaluateGraph(all, arguments);
  std::size_t next = 0;
  for (const Graph &graph : graphs) {
    for (std::size_t output = 0; output < graph.outputs.size(); ++output, ++next) {
      const Reals a = valuesOf<double>(actual[next]), e = valuesOf<double>(expected[next]);
      double error = 0, size = 0;
      for (std::size_t index = 0; index < e.size(); ++index) {
        error += std::abs(a.at(index) - e[index]);
        size += std::abs(e[index]);
      }
      INFO(graph.header.name << ", output " << output);
      CHECK(error <= tolerance * size);
    }
  }
}

Graph sideBySide(llvm::ArrayRef<Graph> graphs) {
  Graph all;
  Builder build(all);
  for (const Graph &graph : graphs) {
    Values arguments;
    for (const ValueId parameter : graph.parameterValues())
      arguments.push_back(
          build.parameter(fmt::format("x{}", all.parameters().size()), graph.type(parameter)));
    for (const Expr result : build.inlineGraph(graph, arguments))
      all.outputs.push_back({result, fmt::format("y{}", all.outputs.size())});
  }
  return all;
}

} // namespace gradfuse::test
