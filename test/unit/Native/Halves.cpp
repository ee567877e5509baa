// 16-bit floats in generated code. The operands of products are small whole numbers, so every sum
// is exact in any order, and the results must be the reference's bit for bit.
#include "Engines.h"

#include <cstdlib>
#include <random>

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

void checkExactly(const Graph &graph, const Tensors &arguments,
                  MathLibrary library = MathLibrary::Builtin) {
  const Tensors actual = runNatively(graph, arguments, 2, library),
                expected = evaluateGraph(graph, arguments);
  for (std::size_t output = 0; output < expected.size(); ++output) {
    const Reals a = valuesOf<double>(actual[output]), e = valuesOf<double>(expected[output]);
    const auto [own, right] = std::mismatch(a.begin(), a.end(), e.begin(), [](double x, double y) {
      return x == y || (std::isnan(x) && std::isnan(y));
    });
    if (own != a.end())
      FAIL_CHECK("output " << output << " has " << *own << " for " << *right << " at "
                           << own - a.begin());
  }
}

bool imitatesPairs() {
  const char *compiler = std::getenv("CC");
  return compiler != nullptr && llvm::StringRef(compiler).contains("GF_IMITATE_PAIRS");
}

void checkOnWholeNumbers(const std::string &text) {
  const Graph all = sideBySide(parseGraphs(text));
  std::mt19937 generator;
  Tensors arguments;
  for (const ValueId parameter : all.parameterValues()) {
    Reals values(all.type(parameter).elements());
    for (double &value : values)
      value = static_cast<double>(generator() % 17) - 8;
    arguments.push_back(tensorOf(all.type(parameter), values));
  }
  checkExactly(all, arguments);
  if (!runsCuda() && !imitatesPairs())
    checkExactly(all, arguments, MathLibrary::OneDnn);
}

/// A convolution and its two gradients.
std::string convolutions(const char *x, const char *w, const char *y, const char *window) {
  return fmt::format(R"(graph @g(%x: bf16{0}, %w: bf16{1}, %dy: bf16{2}) {{
  %y = Conv2D(%x, %w) {{{3}}}
  %dx = Conv2DBackpropInput(%dy, %w) {{{3}, shape = {0}}}
  %dw = Conv2DBackpropFilter(%dy, %x) {{{3}, shape = {1}, dst_type = f32}}
  return %y, %dx, %dw }}
)",
                     x, w, y, window);
}

} // namespace

TEST_CASE("vectors widen every 16-bit float, and round at and beside every midpoint", "[cuda]") {
  const DType half = GENERATE(DType::Float16, DType::BFloat16);
  constexpr std::int64_t count = 1 << 16;
  const Tensor all({half, {count}});
  for (std::int64_t bits = 0; bits < count; ++bits)
    all.data<std::uint16_t>()[bits] = static_cast<std::uint16_t>(bits);
  Reals near{65519, 65520, 1e30, 3.4e38};
  for (std::int64_t bits = 1; bits < count; ++bits) {
    const auto middle = static_cast<float>((all.doubleAt(bits - 1) + all.doubleAt(bits)) / 2);
    near.insert(near.end(),
                {std::nextafter(middle, 0.0F), middle, std::nextafter(middle, 2 * middle)});
  }
  checkExactly(
      parseGraph(fmt::format("graph @g(%h: {0}[{1}], %f: f32[{2}]) {{ %a = Cast(%h) "
                             "{{dst_type = f32}} %b = Cast(%f) {{dst_type = {0}}} return %a, %b }}",
                             dtypeShortName(half), count, near.size())),
      {all, tensorOf({DType::Float32, {std::ssize(near)}}, near)});
}

TEST_CASE("products of 16-bit floats agree with the reference", "[pairs][cuda]") {
  checkOnWholeNumbers(R"(
graph @edges(%a: bf16[67,301], %b: bf16[301,45], %c: bf16[129,301], %d: bf16[301,259], %bias: bf16[45]) {
  %y = MatMul(%a, %b, %bias) %z = MatMul(%a, %c) {transpose_b = true}
  %w = MatMul(%d, %b) {transpose_a = true, dst_type = f32}
  %v = MatMul(%b, %a) {transpose_a = true, transpose_b = true} return %y, %z, %w, %v }
graph @long_sums(%a: bf16[33,4700], %b: bf16[4700,64], %c: bf16[32,2100], %d: bf16[2100,300], %bias: f32[300]) {
  %y = MatMul(%a, %b) %z = MatMul(%c, %d) %w = MatMul(%c, %d, %bias) {dst_type = f32} return %y, %z, %w }
graph @vectors(%a: bf16[1,40], %b: bf16[40,1], %c: bf16[1,1]) {
  %y = MatMul(%a, %b) %z = MatMul(%b, %a) %w = MatMul(%c, %c) return %y, %z, %w }
graph @batches(%a: bf16[3,1,33,40], %b: bf16[5,40,24], %c: bf16[40,7]) {
  %y = BatchMatMul(%a, %b) %z = BatchMatMul(%a, %c) return %y, %z }
graph @float16(%a: f16[200,270], %b: f16[270,261]) {
  %y = MatMul(%a, %b) %z = MatMul(%b, %b) {transpose_a = true, dst_type = f32} return %y, %z }
)");
}

TEST_CASE("convolutions of 16-bit floats agree with the reference", "[pairs][cuda]") {
  checkOnWholeNumbers(
      convolutions("[3,32,9,7]", "[64,32,3,3]", "[3,64,9,6]",
                   "strides = [1, 1], dilations = [1, 1], pads = [1, 0, 1, 1], group = 1") +
      convolutions("[2,32,9,8]", "[32,32,2,3]", "[2,32,13,4]",
                   "strides = [1, 1], dilations = [2, 2], pads = [3, 0, 3, 0], group = 1") +
      convolutions("[2,64,9,9]", "[5,64,3,3]", "[2,5,5,5]",
                   "strides = [2, 2], dilations = [1, 1], pads = [1, 1, 1, 1], group = 1") +
      convolutions("[2,40,7,7]", "[8,40,1,1]", "[2,8,4,4]",
                   "strides = [2, 2], dilations = [1, 1], pads = [0, 0, 0, 0], group = 1") +
      convolutions("[2,3,8,8]", "[6,3,3,3]", "[2,6,6,6]",
                   "strides = [1, 1], dilations = [1, 1], pads = [0, 0, 0, 0], group = 1") +
      convolutions("[2,6,5,5]", "[4,3,3,3]", "[2,4,5,5]",
                   "strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], group = 2"));
}
