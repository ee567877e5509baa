#include "Evaluate.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <numeric>
#include <set>

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

Reals dropoutMaskOf(std::int64_t count, double keep, int step, int seed, int stream) {
  const std::string call =
      fmt::format("DropoutGenMask() {{shape = [{}], keep_prob = {}, seed = {}, stream = {}}}",
                  count, keep, seed, stream);
  return valuesOf<double>(runCall(call, {wholes({}, {step})})[0]);
}

} // namespace

TEST_CASE("every primitive agrees with NumPy or PyTorch") {
  Metadata calls;
  const LiteralMap file = readSafetensors(GRADFUSE_TESTDATA "/eval/ops.safetensors", &calls);
  // These have tests of their own.
  std::set<Op> covered{Op::Constant, Op::Reformat,      Op::TransData,      Op::DropoutGenMask,
                       Op::Assign,   Op::InplaceAssign, Op::Broadcast,      Op::If,
                       Op::While,    Op::Fused,         Op::CustomGradient, Op::AllReduce};
  for (const auto &[number, call] : calls) {
    INFO(number << ": " << call);
    covered.insert(parseOp(call.substr(0, call.find('('))).value());
    const Tensors expected = numberedTensors(file, number + ".out");
    const Tensors actual = runCall(call, numberedTensors(file, number + ".in"), expected.size());
    for (std::size_t index = 0; index < expected.size(); ++index)
      checkClose(actual[index], expected[index]);
  }
  for (const Op op : allOps()) {
    INFO(opName(op));
    CHECK((isComposite(op) || covered.contains(op)));
  }
}

TEST_CASE("a layout without padding changes no result") {
  Metadata calls;
  const LiteralMap file = readSafetensors(GRADFUSE_TESTDATA "/eval/ops.safetensors", &calls);
  const auto layoutFor = [](const Tensor &tensor, Format format) {
    return Layout{tensor.type().rank() <= 4 ? format : Format::Default};
  };
  for (const auto &[number, call] : calls) {
    INFO(number << ": " << call);
    const Tensors expected = numberedTensors(file, number + ".out");
    Tensors operands = numberedTensors(file, number + ".in");
    const Operation operation = graphOfCall(call, operands, expected.size()).nodes().back();
    if (isView(operation))
      continue;
    for (Tensor &operand : operands)
      operand = convertLayout(operand, layoutFor(operand, Format::HWCN));
    Types results;
    for (const Tensor &result : expected)
      results.push_back(result.type().with(layoutFor(result, Format::NHWC)));
    const Tensors actual = evaluate(operation, operands, results);
    for (std::size_t index = 0; index < expected.size(); ++index)
      checkClose(convertLayout(actual[index], {}), expected[index]);
  }
}

TEST_CASE("broadcasts and reductions carry on across chunks") {
  constexpr std::int64_t width = chunkSize + 3;
  Reals row(width);
  std::iota(row.begin(), row.end(), 1);
  const Tensor table = runCall("Mul()", {floats({3, 1}, {1, 2, -1}), floats({width}, row)})[0];
  constexpr double total = width * (width + 1.0) / 2;
  checkClose(runCall("ReduceSum() {axes = [1]}", {table})[0],
             floats({3}, {total, 2 * total, -total}));
  checkClose(runCall("ReduceMin() {axes = [0]}", {table})[0],
             runCall("Neg()", {floats({width}, row)})[0]);
}

TEST_CASE("a negative power of an integer truncates") {
  checkClose(runCall("Pow()", {wholes({4}, {1, -1, -1, 2}), wholes({4}, {-3, -3, -2, -1})})[0],
             wholes({4}, {1, -1, 1, 0}));
}

TEST_CASE("an index out of range is named") {
  const Tensor x = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK_REFUSES(runCall("Gather() {axis = 1}", {x, wholes({2}, {0, 3})}),
                "Gather: index 3 (element 1 of the indices) is out of range for axis 1");
  CHECK_REFUSES(runCall("GatherD() {axis = 0}", {x, wholes({1, 1}, {-3})}), "index -3");
  CHECK_REFUSES(runCall("GatherNd()", {x, wholes({2}, {1, 7})}), "index 7");
  CHECK_REFUSES(runCall("UnsortedSegmentSum() {num_segments = 2}", {x, wholes({2}, {0, 2})}),
                "index 2");
  CHECK_REFUSES(runCall("Gather() {axis = 0}", {x, wholes({}, {-1}).viewAs({DType::UInt64})}),
                "index 18446744073709551615");
}

TEST_CASE("dropout masks come from Philox4x32-10") {
  // The published answer for a zero key and counter. Each word is kept by a bound just above it.
  const std::array words{0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U};
  for (std::size_t index = 0; index < words.size(); ++index) {
    CHECK(dropoutMaskOf(4, std::ldexp(words[index] + 1.0, -32), 0, 0, 0)[index] == 1);
    CHECK(dropoutMaskOf(4, std::ldexp(words[index], -32), 0, 0, 0)[index] == 0);
  }
  const Reals mask = dropoutMaskOf(10000, 0.75, 1, 2, 3);
  CHECK(std::abs(std::accumulate(mask.begin(), mask.end(), 0.0) - 7500) < 200);
  CHECK(mask != dropoutMaskOf(10000, 0.75, 0, 2, 3));
  CHECK(mask != dropoutMaskOf(10000, 0.75, 1, 0, 3));
  CHECK(mask != dropoutMaskOf(10000, 0.75, 1, 2, 0));
}
