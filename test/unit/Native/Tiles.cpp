// Products and convolutions with prologues and epilogues, and oneDNN in their place.
#include "Engines.h"

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

constexpr std::string_view joinedProducts = R"(
graph @activation(%a: f32[203,401], %b: f32[401,167], %bias: f32[167], %skip: f32[203,167]) {
  %p = MatMul(%a, %b) %s = Add(%p, %bias) %g = GeLU(%s) %y = Add(%g, %skip) return %s, %y }
graph @column_sums(%a: f32[700,24], %b: f32[75,24], %x: f32[700,75]) {
  %p = MatMul(%a, %b) {transpose_b = true} %m = Mul(%p, %x) %q = Square(%m)
  %s = ReduceSum(%q) {axes = [0]} %t = ReduceMax(%p) {axes = [0]} return %m, %s, %t }
graph @long_sum(%a: f32[900,190], %b: f32[900,180], %w: f32[190,180]) {
  %p = MatMul(%a, %b) {transpose_a = true} %y = Sub(%w, %p) return %y }
graph @heads(%x: f32[3,4,90,32], %w: f32[128,128]) {
  %t = Transpose(%x) {perm = [0, 2, 1, 3]} %a = Reshape(%t) {shape = [270, 128]} %p = MatMul(%a, %w)
  %r = Reshape(%p) {shape = [3, 90, 4, 32]} %y = Transpose(%r) {perm = [0, 2, 1, 3]} return %y }
graph @batch(%a: f32[5,70,9], %b: f32[5,9,110], %bias: f32[110]) {
  %p = BatchMatMul(%a, %b) %s = Add(%p, %bias) %y = ReLU(%s) %t = ReduceSum(%y) {axes = [0, 1]}
  return %y, %t }
graph @vocabulary(%logits: f32[53,2101], %labels: i64[53], %w: f32[2101,20], %x: f32[53,20]) {
  %d = SparseSoftmaxCrossEntropyWithLogits(%logits, %labels) {is_grad = true}
  %dx = MatMul(%d, %w) %dw = MatMul(%d, %x) {transpose_a = true}
  %turned = MatMul(%x, %d) {transpose_a = true} return %dx, %dw, %turned }
graph @wide(%a: f32[100,50], %b: f32[100,1100]) {
  %y = MatMul(%a, %b) {transpose_a = true} return %y }
graph @convolution(%x: f32[2,8,25,27], %w: f32[32,8,1,1], %skip: f32[2,32,25,27], %v: f32[16,16,3,2]) {
  %c = Conv2D(%x, %w) {strides = [1, 1], dilations = [1, 1], pads = [0, 0, 0, 0], group = 1}
  %s = Add(%c, %skip) %y = ReLU(%s)
  %z = Conv2D(%y, %v) {strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1], group = 2}
  %dy = Conv2DBackpropInput(%z, %v) {strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1],
                                     group = 2, shape = [2, 32, 25, 27]}
  %dv = Conv2DBackpropFilter(%z, %y) {strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1],
                                      group = 2, shape = [16, 16, 3, 2]}
  return %y, %z, %dy, %dv }
)";

} // namespace

TEST_CASE("products with prologues and epilogues agree with the reference") {
  checkAgainstEval(joinedProducts, 2);
}

TEST_CASE("their bits do not depend on the number of threads") {
  const Graph all = sideBySide(parseGraphs(joinedProducts));
  const Tensors arguments = randomArguments(all, 0);
  const Tensors alone = runNatively(all, arguments, 2, MathLibrary::Builtin, 1);
  const Tensors shared = runNatively(all, arguments, 2, MathLibrary::Builtin, GENERATE(3, 64));
  for (std::size_t output = 0; output < alone.size(); ++output) {
    const bool isSame = valuesOf<double>(alone[output]) == valuesOf<double>(shared[output]);
    INFO("output " << output);
    CHECK(isSame);
  }
}

TEST_CASE("oneDNN agrees with the reference") {
  checkAgainstEval(std::string(joinedProducts) + R"(
graph @vectors(%a: f32[1,40], %b: f32[40,1], %c: f32[1,1], %d: f32[3,1,33,40], %e: f32[5,40,24]) {
  %y = MatMul(%a, %b) %z = MatMul(%b, %a) %w = MatMul(%c, %c) %v = BatchMatMul(%d, %e)
  %u = BatchMatMul(%d, %b) return %y, %z, %w, %v, %u }
graph @views(%a: f32[20,60], %row: f32[1,30], %b: f32[30,7]) {
  %s = StridedSlice(%a) {begin = [19, 0], end = [1, 60], strides = [-1, 2]} %y = MatMul(%s, %b)
  %r = BroadcastTo(%row) {shape = [9, 30]} %z = MatMul(%r, %b) return %y, %z }
graph @depthwise(%x: f32[2,16,9,9], %w: f32[16,1,3,3]) {
  %y = Conv2D(%x, %w) {strides = [2, 2], dilations = [1, 1], pads = [1, 1, 1, 1], group = 16}
  return %y }
)",
                   2, 3e-6, MathLibrary::OneDnn);
}
