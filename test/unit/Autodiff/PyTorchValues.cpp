// Composite ops, ties, kinks and infinities against PyTorch's values and gradients.
// scripts/fixtures/training.py has the cases, and makes the two files.
#include "Catch.h"
#include "Harness.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Tensor/Elements.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <cmath>

namespace gradfuse::test {
namespace {

TEST_CASE("ops and their gradients agree with PyTorch") {
  const std::string folder = GRADFUSE_TESTDATA "/autodiff/";
  const LiteralMap stored = readSafetensors(folder + "ops.safetensors");
  const std::vector<Graph> graphs = parseGraphs(mapFile(folder + "ops.ir").view());
  REQUIRE_FALSE(graphs.empty());
  for (const Graph &graph : graphs) {
    const std::string prefix = graph.header.name + "/";
    NamedNumbers numbers;
    for (const auto &[name, literal] : stored)
      if (name.starts_with(prefix))
        numbers[name.substr(prefix.size())] = valuesOf<double>(Tensor::of(literal));

    const Graph step = bprop(graph, withRespectTo({"*"})).graph;
    const NamedNumbers actual = run(step, numbers);
    for (const Output &output : step.outputs) {
      const std::string &name = output.name.str();
      INFO(prefix << name);
      // An exact case has no floor, so that a zero must be exactly zero.
      const double tolerance = isHalf(step.type(output.value).dtype) ? 2e-3 : 1e-5;
      checkClose(actual.at(name), numbers.at(name), tolerance, prefix.starts_with("exact") ? 0 : 1);
    }
  }
}

// As torch.clamp in PyTorch 2.10. Version 2.16 gives zero or a half, by the kind of the bounds.
TEST_CASE("at a bound of ClipByValue the whole gradient goes to x") {
  const NamedNumbers results = run(bprop(R"(
    graph @g(%x: f32[2] = [0, 6], %low: f32[] = 0, %high: f32[] = 6) {
      %y = ClipByValue(%x, %low, %high)
      return %y
    })",
                                         withRespectTo({"*"}))
                                       .graph);
  CHECK(results.at("x.grad") == Numbers{1, 1});
  CHECK(results.at("low.grad") == Numbers{0});
  CHECK(results.at("high.grad") == Numbers{0});
}

TEST_CASE("LogSoftmax keeps the tiny logarithm of a class that is all but certain") {
  const NamedNumbers results = run(parseGraph(R"(
    graph @g(%x: f32[3,3] = [0, -18, -18, 5, -inf, -5, 4, 4, -96]) {
      %y = LogSoftmax(%x) {axis = 1}
      return %y
    })"));
  const Numbers &y = results.at("y");
  checkClose({y[0], y[3], y[6]},
             {-std::log1p(2 * std::exp(-18)), -std::log1p(std::exp(-10)), -std::log(2)}, 1e-6, 0);
}

TEST_CASE("batch statistics stay accurate when the mean is far larger than the spread") {
  const NamedNumbers results = run(parseGraph(R"(
    graph @g(%x: f32[4,1] = [100001, 99999, 100003, 99997], %one: f32[1] = 1, %zero: f32[1] = 0) {
      %y, %mean, %variance = BatchNorm(%x, %one, %zero, %zero, %one) {epsilon = 4, is_training = true}
      return %y, %mean, %variance
    })"));
  CHECK(results.at("mean") == Numbers{100000});
  CHECK(results.at("variance") == Numbers{5});
  checkClose(results.at("y"), {1.0 / 3, -1.0 / 3, 1, -1}, 1e-6);
}

} // namespace
} // namespace gradfuse::test
