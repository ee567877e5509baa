// Shapes for each way in which a GPU's threads share a nest out. The CPU runs them too.
#include "Engines.h"

using namespace gradfuse;
using namespace gradfuse::test;

TEST_CASE("rows and columns of any length agree with the reference", "[cuda]") {
  checkAgainstEval(R"(
graph @layer_norm(%x: f32[1603,96], %dy: f32[1603,96], %gamma: f32[96], %beta: f32[96]) {
  %y, %mean, %variance = LayerNorm(%x, %gamma, %beta) {axis = 1, epsilon = 1e-5}
  %dx, %dgamma, %dbeta = LayerNormGrad(%x, %dy, %variance, %mean, %gamma) {axis = 1, epsilon = 1e-5}
  return %y, %dx, %dgamma, %dbeta }
graph @several_warps(%x: f32[37,776], %gamma: f32[776]) {
  %y, %mean, %variance = LayerNorm(%x, %gamma, %gamma) {axis = 1, epsilon = 1e-5}
  %dx, %dgamma, %dbeta = LayerNormGrad(%x, %y, %variance, %mean, %gamma) {axis = 1, epsilon = 1e-5}
  return %y, %dgamma }
graph @beyond_registers(%x: f32[3,9001]) { %y = LogSoftmax(%x) {axis = 1} return %y }
graph @few_long_rows(%x: f32[2,70004]) { %y = Softmax(%x) {axis = 1} return %y }
graph @batch_norm(%x: f32[5003,40], %scale: f32[40], %bias: f32[40]) {
  %y, %mean, %variance = BatchNorm(%x, %scale, %bias, %bias, %scale) {epsilon = 1e-5, is_training = true}
  %dx, %dscale, %dbias = BatchNormGrad(%x, %y, %scale, %mean, %variance) {epsilon = 1e-5, is_training = true}
  return %y, %dx, %dscale }
graph @wide_columns(%x: f32[70,1100], %z: f32[3,20000]) {
  %a = ReduceSum(%x) {axes = [0]} %b = ReduceMin(%z) {axes = [0]} return %a, %b }
graph @both_ways(%x: f32[30,50,24]) {
  %p = Abs(%x) %a = ReduceSum(%p) {axes = [1]} %b = ReduceSum(%p) {axes = [0, 2]}
  %c = ReduceMax(%p) {axes = [2]} return %a, %b, %c }
graph @unaligned(%x: f32[64,260], %i: i64[5000]) {
  %s = StridedSlice(%x) {begin = [0, 1], end = [64, 257], strides = [1, 1]} %y = Exp(%s)
  %n = ReduceSum(%i) {axes = [0]} %m = Argmax(%x) {axis = 0, dst_type = i64} return %y, %n, %m }
graph @short_transposes(%w: f32[70,64,9]) { %y = Transpose(%w) {perm = [0, 2, 1]} return %y }
)",
                   2);
}

TEST_CASE("scatters with many equal indices agree with the reference", "[cuda]") {
  checkAgainstEval(R"(
graph @large_table(%x: f32[300,70], %i: i64[300]) {
  %y = UnsortedSegmentSum(%x, %i) {num_segments = 90} return %y }
graph @small_table(%x: f32[1000,33], %i: i64[1000]) {
  %y = UnsortedSegmentSum(%x, %i) {num_segments = 5} return %y }
graph @last_wins(%base: f32[6,40], %i: i64[99,1], %x: f32[99,40]) {
  %y = TensorScatterUpdate(%base, %i, %x) return %y }
graph @by_element(%base: f32[7,50], %i: i64[45,50], %x: f32[45,50]) {
  %y = TensorScatterElements(%base, %i, %x) {axis = 0, reduction = none} return %y }
graph @rankings(%x: f32[3,700], %z: f32[5,300]) {
  %v, %i = TopK(%x) {axis = 1, k = 9} %s = CumSum(%z) {axis = 1} return %v, %i, %s }
)",
                   2);
}

TEST_CASE("windows with padding, gaps and overlap agree with the reference", "[cuda]") {
  checkAgainstEval(R"(
graph @average(%x: f32[2,8,17,19]) {
  %y = AvgPool(%x) {kernel_size = [3, 4], strides = [2, 1], dilations = [1, 1], pads = [1, 2, 1, 1]}
  %dx = AvgPoolGrad(%y)
    {kernel_size = [3, 4], strides = [2, 1], dilations = [1, 1], pads = [1, 2, 1, 1], shape = [2, 8, 17, 19]}
  return %y, %dx }
graph @dilated(%x: f32[2,8,20,21]) {
  %y = MaxPool(%x) {kernel_size = [2, 3], strides = [3, 1], dilations = [1, 2], pads = [0, 1, 0, 1]}
  %dx = MaxPoolGrad(%x, %y, %y)
    {kernel_size = [2, 3], strides = [3, 1], dilations = [1, 2], pads = [0, 1, 0, 1]}
  return %y, %dx }
graph @doubles(%dy: f64[2,4,6,6], %w: f64[4,3,3,3]) {
  %dx = Conv2DBackpropInput(%dy, %w)
    {strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], group = 1, shape = [2, 3, 6, 6]}
  return %dx }
)",
                   2);
}

TEST_CASE("a large product of unaligned sizes agrees with the reference", "[cuda]") {
  checkAgainstEval(R"(graph @g(%a: bf16[650,649], %b: bf16[650,651], %bias: bf16[651]) {
  %y = MatMul(%a, %b, %bias) {transpose_a = true} return %y })",
                   2, 0x1p-10);
}
