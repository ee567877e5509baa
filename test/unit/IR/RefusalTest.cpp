// What the parser and the verifier refuse.
#include "Catch.h"
#include "gradfuse/IR/TextForm.h"

using namespace gradfuse;

static Graph parseNodes(const std::string &nodes) {
  return parseGraph("graph @g(%x: f32[2,3], %i: i64[2], %p: bool[], %image: f32[1,4,5,5]) {\n" +
                    nodes + "\nreturn\n}");
}

TEST_CASE("bad text is refused at its line and column") {
  CHECK_REFUSES(parseNodes("%y = Mult(%x, %x)"), "2:6: unknown op 'Mult'; did you mean 'Mul'?");
  CHECK_REFUSES(parseNodes("%y = Neg(%z)"), "the value 'z' is not defined");
  CHECK_REFUSES(parseNodes("%x = Neg(%x)"), "defined twice");
  CHECK_REFUSES(parseNodes("%y = Neg(%x) {axis = 1}"), "Neg takes no attribute 'axis'");
  CHECK_REFUSES(parseNodes("%y = Constant(300) : u8[]"), "300 does not fit into uint8");
  CHECK_REFUSES(parseNodes("%y = Constant([1, 2]) : f32[3]"), "takes 12 bytes, but has 8");
  CHECK_REFUSES(parseNodes("%y, %z = Neg(%x)"), "Neg has 1 result");
  CHECK_REFUSES(parseGraph("graph @g("), "the text ends");
  CHECK_REFUSES(parseGraph("ir_version 2 graph @g() { return }"), "use a newer one");
  CHECK_REFUSES(parseGraph("graph @g(%x: f32[4294967296,4294967296]) { return }"), "2^48");
}

TEST_CASE("type rules refuse operands that do not fit") {
  CHECK_REFUSES(parseNodes("%y = Add(%x, %i)"), "one element type");
  CHECK_REFUSES(parseNodes("%y = Add(%x, %image)"), "do not broadcast");
  CHECK_REFUSES(parseNodes("%y = Add(%x)"), "operands must be 2");
  CHECK_REFUSES(parseNodes("%y = MatMul(%x, %x)"), "3 columns, but the right one has 2 rows");
  CHECK_REFUSES(parseNodes("%y = Reshape(%x) {shape = [4]}"), "cannot reshape 6 elements");
  CHECK_REFUSES(parseNodes("%y = Reshape(%x)"), "'shape' is missing");
  CHECK_REFUSES(parseNodes("%y = Transpose(%x) {perm = [0,0]}"), "no permutation");
  CHECK_REFUSES(parseNodes("%y = ReduceSum(%x) {axes = [1,1]}"), "distinct");
  CHECK_REFUSES(parseNodes("%y = Gather(%x, %x) {axis = 0}"), "expected an integer type");
  CHECK_REFUSES(parseNodes("%y = StridedSlice(%x) {begin = [0,0], end = [2,4], strides = [1,1]}"),
                "leaves axis 1");
  CHECK_REFUSES(parseNodes("%y = Conv2D(%image, %image) {group = 2, strides = [1,1], dilations = "
                           "[1,1], pads = [0,0,0,0]}"),
                "with group = 2");
  CHECK_REFUSES(parseNodes("%y = MaxPool(%image) {kernel_size = [6,6], strides = [1,1], dilations "
                           "= [1,1], pads = [0,0,0,0]}"),
                "does not fit into the padded input");
  CHECK_REFUSES(parseNodes("%y = If(%p) region() { %a = Constant(1) : f32[] return %a } region() { "
                           "%a = Constant(1) : i32[] return %a }"),
                "the second arm's results");
}

TEST_CASE("the verifier checks declared types, views, aliases and names") {
  CHECK_REFUSES(parseNodes("%y = Neg(%x) : f32[3,2]"), "but its operands give f32[2,3]");
  CHECK_REFUSES(parseNodes("%y = Reformat(%x) {shape = [2,3]} : f32[2,3]{FRACTAL_NZ}"),
                "device size");
  CHECK_REFUSES(parseNodes("%y = TransData(%i) : i64[2]{FRACTAL_NZ}"), "multiple of 16");
  CHECK_REFUSES(parseNodes("%y = Neg(%x) alias %y to %image"), "cannot be an alias");
  CHECK_REFUSES(parseNodes("%y = Neg(%x) alias %y to %x alias %y to %x"), "aliased twice");
  CHECK_REFUSES(parseGraph("graph @g(%x: f32[]) { return %x, %x }"), "two outputs are named 'x'");
}
