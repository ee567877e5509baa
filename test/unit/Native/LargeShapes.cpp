// Shapes that are large enough for threads, tiles and packing, and odd enough for their edges.
#include "Engines.h"

using namespace gradfuse;
using namespace gradfuse::test;

TEST_CASE("loop nests agree with the reference", "[cuda]") {
  checkAgainstEval(R"(
graph @rows(%x: f32[6,50,203], %mask: f32[6,1,203]) {
  %s = Add(%x, %mask) %y = Softmax(%s) {axis = 2} %columns = ReduceSum(%y) {axes = [0, 1]}
  return %y, %columns }
graph @middle_axis(%x: f32[7,10,900]) {
  %mean = ReduceMean(%x) {axes = [0, 2], keep_dims = true} %y = Sub(%x, %mean) return %y }
graph @columns_and_all(%x: f32[3001,21]) {
  %a = ReduceMax(%x) {axes = [0]} %p = Abs(%x) %b = ReduceSum(%p) {axes = [0, 1]} return %a, %b }
graph @transposes(%x: f32[300,131], %z: f32[5,24,16,20]) {
  %t = Transpose(%x) {perm = [1, 0]} %r = Reshape(%t) {shape = [300, 131]} %y = Mul(%r, %x)
  %u = Transpose(%z) {perm = [0, 2, 3, 1]} return %y, %u }
graph @scatter(%x: f32[400,100], %i: i64[400]) {
  %y = UnsortedSegmentSum(%x, %i) {num_segments = 5} %z = Gather(%y, %i) {axis = 0} return %z }
// The maxima are found by vectors, and Cos makes the loop that looks for them again a scalar one.
graph @same_bits(%x: f32[64,48]) {
  %e = Exp(%x) %t = Tanh(%e) %l = Log(%t) %f = Erf(%l)
  %m = ReduceMax(%f) {axes = [1], keep_dims = true} %wins = Equal(%f, %m)
  %d = Sub(%x, %m) %c = Cos(%d) %zero = Constant(0) : f32[] %y = Select(%wins, %c, %zero)
  return %y }
graph @dropout(%step: i64[]) {
  %m = DropoutGenMask(%step) {shape = [1001], keep_prob = 0.7, seed = -5, stream = 3} return %m }
graph @halves(%x: f16[999], %y: bf16[999], %z: f32[999]) {
  %a = Mul(%x, %x) %b = Add(%y, %y) %c = Mul(%z, %z) %d = Mul(%c, %c) %e = Mul(%d, %d)
  %f = Cast(%e) {dst_type = f16} return %a, %b, %f }
)",
                   2);
}

TEST_CASE("products and convolutions agree with the reference", "[cuda]") {
  checkAgainstEval(R"(
graph @products(%a: f32[67,300], %b: f32[300,45], %c: f32[29,300], %d: f32[300,59]) {
  %y = MatMul(%a, %b) %z = MatMul(%a, %c) {transpose_b = true}
  %w = MatMul(%d, %b) {transpose_a = true} return %y, %z, %w }
graph @wide(%a: f32[7,256], %b: f32[256,601]) { %y = MatMul(%a, %b) return %y }
graph @batches(%a: f32[3,1,33,40], %b: f32[5,40,24]) { %y = BatchMatMul(%a, %b) return %y }
graph @winograd(%x: f32[3,32,11,14], %w: f32[48,32,3,3], %dy: f32[3,48,11,13]) {
  %y = Conv2D(%x, %w) {strides = [1, 1], dilations = [1, 1], pads = [1, 0, 1, 1], group = 1}
  %dx = Conv2DBackpropInput(%dy, %w)
    {strides = [1, 1], dilations = [1, 1], pads = [1, 0, 1, 1], group = 1, shape = [3, 32, 11, 14]}
  %dw = Conv2DBackpropFilter(%dy, %x)
    {strides = [1, 1], dilations = [1, 1], pads = [1, 0, 1, 1], group = 1, shape = [48, 32, 3, 3]}
  return %y, %dx, %dw }
graph @one_image(%dy: f32[1,48,30,31], %w: f32[48,1,3,3]) {
  %dx = Conv2DBackpropInput(%dy, %w)
    {strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], group = 48, shape = [1, 48, 30, 31]}
  return %dx }
graph @pools(%x: f32[4,20,31,31]) {
  %y = MaxPool(%x) {kernel_size = [3, 3], strides = [2, 2], dilations = [1, 1], pads = [1, 1, 1, 1]}
  %dx = MaxPoolGrad(%x, %y, %y)
    {kernel_size = [3, 3], strides = [2, 2], dilations = [1, 1], pads = [1, 1, 1, 1]}
  return %y, %dx }
)",
                   0);
}
