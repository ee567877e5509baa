#include "Engines.h"

#include "gradfuse/Driver/Compile.h"
#include "gradfuse/IR/Builder.h"
#include "gradfuse/Run/Run.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>

namespace gradfuse::test {

Tensors runNatively(const Graph &graph, const Tensors &arguments, int level) {
  llvm::SmallString<128> path;
  REQUIRE(!llvm::sys::fs::createUniqueDirectory("gradfuse-native", path));
  const std::string scratch(path);
  const auto cleanUp = llvm::make_scope_exit([&] { std::filesystem::remove_all(scratch); });

  Graph named = sideBySide(graph);
  named.header.target = TargetKind::Cpu;
  CompileOptions options;
  options.level = level;
  options.training.grad = GradSet::None;
  options.dumps = DumpLevel::None;
  compile(std::move(named), scratch + "/out", options, {});

  RunOptions running;
  running.path = scratch + "/out";
  running.inputs = scratch + "/inputs.safetensors";
  running.outputs = scratch + "/outputs.safetensors";
  running.engine = Engine::Native;
  LiteralMap inputs;
  for (const Tensor &argument : arguments)
    inputs.emplace(fmt::format("x{}", inputs.size()), argument.literal());
  writeSafetensors(running.inputs, inputs);
  run(running, Diagnostics([](Severity, const std::string &message) {
        CHECK(message.find("no C compiler") == std::string::npos);
      }),
      {});

  const LiteralMap outputs = readSafetensors(running.outputs);
  Tensors results;
  while (results.size() < graph.outputs.size())
    results.push_back(Tensor::of(outputs.at(fmt::format("y{}", results.size()))));
  return results;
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
