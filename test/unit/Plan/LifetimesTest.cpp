#include "Catch.h"

#include "gradfuse/Program/Program.h"

using namespace gradfuse;

namespace {

TensorEntry tensorNamed(std::string name, TensorRole role = TensorRole::Temp) {
  return {std::move(name), {DType::Float32, {4}}, role};
}

KernelEntry launchOf(std::vector<std::string> inputs, std::vector<std::string> outputs) {
  KernelEntry kernel;
  kernel.inputs = std::move(inputs);
  kernel.outputs = std::move(outputs);
  return kernel;
}

std::string lifetimesOf(const KernelGraph &graph) {
  std::string text;
  for (const auto &[tensor, first, last] : tempLifetimes(graph))
    text += fmt::format("{}:{}-{} ", graph.tensors[tensor].name, first, last);
  return text;
}

} // namespace

TEST_CASE("views, ref pairs and outputs keep their owner's buffer alive") {
  KernelGraph graph;
  graph.tensors = {
      tensorNamed("x", TensorRole::Input), tensorNamed("a"), tensorNamed("view"),
      tensorNamed("overwritten"),          tensorNamed("b"), tensorNamed("y", TensorRole::Output)};
  graph.tensors[2].viewOf = "a";
  graph.tensors[5].viewOf = "b";
  graph.refPairs = {{"overwritten", "view"}};
  graph.kernels = {launchOf({"x"}, {"a"}), launchOf({"view"}, {"overwritten"}),
                   launchOf({"overwritten"}, {"b"})};
  graph.outputs = {{"y", "y"}};
  CHECK(lifetimesOf(graph) == "a:0-2 b:2-3 ");

  graph.tensors[2].type.shape = {5};
  CHECK_REFUSES(tempLifetimes(graph), "cannot lie in the buffer of 'a'");
}

TEST_CASE("what an If copies lives until its last block has ended") {
  KernelGraph graph;
  graph.tensors = {tensorNamed("x", TensorRole::Input)};
  for (const char *name : {"operand", "result", "p", "inner", "r", "q", "s"})
    graph.tensors.push_back(tensorNamed(name));
  graph.kernels = {launchOf({"x"}, {"operand"}), launchOf({"operand"}, {"result"})};
  graph.kernels[1].blocks = {
      {{"p"}, {"r"}, {launchOf({"p"}, {"inner"}), launchOf({"inner"}, {"r"})}},
      {{"q"}, {"s"}, {launchOf({"q"}, {"s"})}}};
  CHECK(lifetimesOf(graph) == "operand:0-4 result:1-4 p:1-4 inner:2-3 r:3-4 q:1-4 s:4-4 ");
}
