// Attention in blocks, against its definition. The lengths are odd, and span several blocks.
#include "Engines.h"

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

struct Shapes {
  const char *queries, *keys, *values, *result;
};

/// `prelude` may compute %bias from %raw, and `more` are the operands after the values.
std::string attention(const char *name, const char *dtype, Shapes shapes, const char *attrs,
                      const char *more = "", const char *raw = "[]", const char *prelude = "") {
  return fmt::format(R"(graph @{0}(%q: {1}{2}, %k: {1}{3}, %v: {1}{4}, %dy: {1}{5}, %raw: f32{8}) {{
  %step = Constant(7) : i64[]
  {9}
  %y = Attention(%q, %k, %v{7}) {{{6}}}
  %dq, %dk, %dv = AttentionGrad(%dy, %q, %k, %v{7}) {{{6}}}
  return %y, %dq, %dk, %dv }}
)",
                     name, dtype, shapes.queries, shapes.keys, shapes.values, shapes.result, attrs,
                     more, raw, prelude);
}

/// Hides the keys whose %raw is above `limit`.
std::string maskAbove(double limit, const char *fill) {
  return fmt::format(R"(%limit = Constant({}) : f32[]
  %fill = Constant({}) : f32[]
  %hidden = Greater(%raw, %limit)
  %bias = Select(%hidden, %fill, %raw))",
                     limit, fill);
}

/// A window of keys around each query, which leaves whole blocks out at both ends.
constexpr const char *slidingWindow = R"(%ones = Constant(1) : f32[301]
  %column = CumSum(%ones) {axis = 0}
  %row = Reshape(%column) {shape = [301, 1]}
  %distance = Sub(%row, %column)
  %size = Abs(%distance)
  %limit = Constant(40) : f32[]
  %fill = Constant(-3e38) : f32[]
  %hidden = Greater(%size, %limit)
  %bias = Select(%hidden, %fill, %raw))";

std::string allKinds(const char *dtype) {
  Shapes square{"[2,301,8]", "[2,301,8]", "[2,301,5]", "[2,301,5]"};
  Shapes grouped{"[2,2,3,19,7]", "[2,2,1,37,7]", "[2,2,1,37,18]", "[2,2,3,19,18]"};
  const Shapes single{"[1,4]", "[1,4]", "[1,3]", "[1,3]"};
  // The GPU's own kernels take only widths that are multiples of 8.
  if (runsCuda() && dtype != std::string_view("f32")) {
    square = {"[2,301,8]", "[2,301,8]", "[2,301,16]", "[2,301,16]"};
    grouped = {"[2,2,3,19,24]", "[2,2,1,37,24]", "[2,2,1,37,8]", "[2,2,3,19,8]"};
  }
  return attention("single", dtype, single, "scale = 1") +
         attention("causal", dtype, square, "scale = 2, causal = true") +
         attention("window", dtype, square, "scale = 1", ", %bias", "[301,301]", slidingWindow) +
         attention("padded", dtype, grouped, "scale = 0.5", ", %bias", "[2,1,1,1,37]",
                   maskAbove(0, "-inf").c_str()) +
         attention("blind_rows", dtype, grouped, "scale = 0.5, causal = true", ", %bias", "[19,37]",
                   maskAbove(-0.7, "-inf").c_str()) +
         attention("swamped_rows", dtype, grouped, "scale = 1", ", %bias", "[19,1]",
                   maskAbove(0, "-3e38").c_str()) +
         attention("dropout", dtype, square,
                   "scale = 1, causal = true, keep_prob = 0.7, seed = 5, stream = 2", ", %step");
}

} // namespace

TEST_CASE("attention agrees with its definition", "[cuda]") {
  checkAgainstEval(allKinds("f32") + allKinds("f64"), 2);
}

// Both sides round the weights, the slopes and the result, each by up to 2^-8 of its size.
TEST_CASE("attention in bfloat16 agrees with its definition", "[pairs][cuda]") {
  checkAgainstEval(allKinds("bf16"), 2, 0x1p-8);
}

TEST_CASE("attention on wide heads agrees with its definition", "[cuda]") {
  const Shapes usual{"[2,128,64]", "[2,128,64]", "[2,128,64]", "[2,128,64]"};
  const Shapes widest{"[70,128]", "[130,128]", "[130,128]", "[70,128]"};
  checkAgainstEval(attention("plain", "bf16", usual, "scale = 0.5") +
                       attention("masked", "bf16", usual,
                                 "scale = 0.5, keep_prob = 0.5, stream = 1", ", %raw, %step",
                                 "[2,1,128]") +
                       attention("more_keys", "bf16", widest, "scale = 0.25, causal = true") +
                       attention("float16", "f16", usual, "scale = 0.5, causal = true"),
                   2, 0x1p-8);
}

// A GPU leaves these forward passes to cuDNN.
TEST_CASE("attention on long rows agrees with its definition", "[cuda]") {
  const Shapes shapes{"[2,512,16]", "[2,512,16]", "[2,512,16]", "[2,512,16]"};
  checkAgainstEval(attention("causal", "bf16", shapes, "scale = 2, causal = true") +
                       attention("plain", "f16", shapes, "scale = 1"),
                   2, 0x1p-8);
}

// The sums that the backward pass takes over, and heads that are slices of one product.
TEST_CASE("attention between transposes agrees with its definition", "[cuda]") {
  checkAgainstEval(R"(graph @g(%x: bf16[2,75,144], %dy: bf16[2,75,3,16]) {
  %a, %b, %c = Split(%x) {axis = 2, size_splits = [48, 48, 48]}
  %a4 = Reshape(%a) {shape = [2, 75, 3, 16]} %q = Transpose(%a4) {perm = [0, 2, 1, 3]}
  %b4 = Reshape(%b) {shape = [2, 75, 3, 16]} %k = Transpose(%b4) {perm = [0, 2, 1, 3]}
  %c4 = Reshape(%c) {shape = [2, 75, 3, 16]} %v = Transpose(%c4) {perm = [0, 2, 1, 3]}
  %heads = Attention(%q, %k, %v) {scale = 1, causal = true}
  %y = Transpose(%heads) {perm = [0, 2, 1, 3]}
  %d = Transpose(%dy) {perm = [0, 2, 1, 3]}
  %dq, %dk, %dv = AttentionGrad(%d, %q, %k, %v) {scale = 1, causal = true}
  %q4 = Transpose(%dq) {perm = [0, 2, 1, 3]} %q3 = Reshape(%q4) {shape = [2, 75, 48]}
  %k4 = Transpose(%dk) {perm = [0, 2, 1, 3]} %k3 = Reshape(%k4) {shape = [2, 75, 48]}
  %v4 = Transpose(%dv) {perm = [0, 2, 1, 3]} %v3 = Reshape(%v4) {shape = [2, 75, 48]}
  %dx = Concat(%q3, %k3, %v3) {axis = 2}
  return %y, %dx })",
                   2, 0x1p-8);
}
