#include "Engines.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

using namespace gradfuse;
using namespace gradfuse::test;

TEST_CASE("the code of every primitive agrees with NumPy or PyTorch", "[cuda]") {
  Metadata calls;
  const LiteralMap file = readSafetensors(GRADFUSE_TESTDATA "/eval/ops.safetensors", &calls);
  std::vector<Graph> graphs;
  Tensors arguments, expected;
  std::vector<std::string> labels;
  for (const auto &[number, call] : calls) {
    const Tensors operands = numberedTensors(file, number + ".in");
    const Tensors results = numberedTensors(file, number + ".out");
    graphs.push_back(graphOfCall(call, operands, results.size()));
    llvm::append_range(arguments, operands);
    llvm::append_range(expected, results);
    labels.resize(expected.size(), fmt::format("{}: {}", number, call));
  }
  const Tensors actual = runNatively(sideBySide(graphs), arguments, 0);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    INFO(labels[index]);
    checkClose(actual[index], expected[index]);
  }
}

TEST_CASE("vector functions are within 3 units in the last place of libm's in double") {
  const Graph graph = parseGraph(R"(graph @g(%x: f32[262144]) {
    %a = Exp(%x) %b = Log(%x) %c = Tanh(%x) %d = Erf(%x) return %a, %b, %c, %d })");
  // Bit patterns that are evenly spread, with the zeros, the infinities and NaN among them.
  const Tensor x({DType::Float32, {1 << 18}});
  for (std::uint32_t index = 0; index < x.size(); ++index)
    x.data<std::uint32_t>()[index] = index << 14 | (index % 512 * 7919 & 0x3fff);
  const Tensors actual = runNatively(graph, {x}, 2), expected = evaluateGraph(graph, {x});
  for (std::size_t function = 0; function < expected.size(); ++function) {
    for (std::int64_t index = 0; index < x.size(); ++index) {
      const float a = actual[function].data<float>()[index];
      const float e = expected[function].data<float>()[index];
      const std::int64_t distance =
          std::abs(std::int64_t{std::bit_cast<std::uint32_t>(a)} - std::bit_cast<std::uint32_t>(e));
      if (std::isnan(e) ? !std::isnan(a) : distance > (std::isinf(e) ? 0 : 2))
        FAIL("function " << function << " of " << x.doubleAt(index) << " is off by " << distance);
    }
  }
}

TEST_CASE("an index out of range is an error in generated code too", "[cuda]") {
  const Tensor x = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const auto run = [](const std::string &call, const Tensors &operands) {
    return runNatively(graphOfCall(call, operands), operands, 2);
  };
  CHECK_REFUSES(run("Gather() {axis = 1}", {x, wholes({2}, {0, INT64_MAX})}),
                "index 9223372036854775807 is out of range for an axis of size 3");
  CHECK_REFUSES(run("UnsortedSegmentSum() {num_segments = 2}", {x, wholes({2}, {0, -3})}),
                "index -3");
  CHECK_REFUSES(run("Gather() {axis = 0}", {floats({0}, {}), wholes({1}, {0})}), "size 0");
}
