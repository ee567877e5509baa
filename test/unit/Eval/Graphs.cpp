#include "Evaluate.h"
#include "gradfuse/Tensor/Convert.h"

using namespace gradfuse;
using namespace gradfuse::test;

TEST_CASE("a composite op runs as its expansion") {
  checkClose(runCall("Softmax() {axis = 0}", {floats({2}, {0, std::log(3.0)})})[0],
             floats({2}, {0.25, 0.75}));
}

TEST_CASE("If runs one arm only") {
  const Graph graph = parseGraph(R"(
    graph @g(%p: bool[], %x: f32[2]) {
      %y = If(%p, %x) region(%a: f32[2]) {
        %b = Neg(%a)
        return %b
      } region(%a: f32[2]) {
        %i = Constant([0, 2]) : i64[2]
        %b = Gather(%a, %i) {axis = 0} loc("lookup")
        return %b
      }
      return %y
    })");
  const auto run = [&](double condition) {
    return evaluateGraph(graph,
                         {tensorOf<double>({DType::Bool}, {condition}), floats({2}, {1, 2})});
  };
  checkClose(run(1)[0], floats({2}, {-1, -2}));
  CHECK_REFUSES(run(0), "Gather at node 'lookup': index 2");
}

TEST_CASE("While tests before each round") {
  const Graph graph = parseGraph(R"(
    graph @g(%x: f32[]) {
      %y = While(%x) region(%a: f32[]) {
        %limit = Constant(100) : f32[]
        %go = Less(%a, %limit)
        return %go
      } region(%a: f32[]) {
        %b = Add(%a, %a)
        return %b
      }
      return %y
    })");
  checkClose(evaluateGraph(graph, {floats({}, {3})})[0], floats({}, {192}));
  checkClose(evaluateGraph(graph, {floats({}, {100})})[0], floats({}, {100}));
  CHECK_REFUSES(evaluateGraph(graph, {floats({1}, {3})}), "parameter 'x' is f32[]");
}

TEST_CASE("ops that work in place return the new value, and leave their operands") {
  const Tensor old = floats({2}, {1, 2}), fresh = floats({2}, {3, 4});
  const auto run = [&](Op op, const Types &results) {
    return evaluate({op}, {old, fresh}, results);
  };
  checkClose(run(Op::Assign, {old.type()})[0], fresh);
  checkClose(run(Op::Broadcast, {old.type(), old.type()})[1], fresh);
  checkClose(run(Op::AllReduce, {old.type(), old.type()})[1], fresh);
  checkClose(old, floats({2}, {1, 2}));
}

TEST_CASE("a fused kernel's fake output is the new value, and its readers see the old one") {
  const Graph body = parseGraph(R"(
    graph @body(%w: f32[2]) {
      %new = Mul(%w, %w)
      %other = Neg(%w)
      %fake = InplaceAssign(%w, %new, %other) {fake_output = true}
      %sum = Add(%w, %fake)
      return %fake, %sum
    })");
  const Tensor w = floats({2}, {2, 3});
  const Tensors results =
      evaluate({Op::Fused, {}, {std::make_shared<Graph>(body)}}, {w}, {w.type(), w.type()});
  checkClose(results[0], floats({2}, {4, 9}));
  checkClose(results[1], floats({2}, {0, 0}));
}

TEST_CASE("a fused kernel sees device shapes") {
  const Graph body = parseGraph(R"(
    graph @body(%x: f32[1,1,1,1,16]{NC1HWC0,lowered}) {
      %y = Exp(%x) : f32[1,1,1,1,16]{NC1HWC0,lowered}
      return %y
    })");
  const Tensor x = convertLayout(floats({3}, {0, 0, 0}), {Format::NC1HWC0});
  checkClose(evaluate({Op::Fused, {}, {std::make_shared<Graph>(body)}}, {x}, x.type())[0],
             tensorOf(x.type(), Reals(16, 1)));
}

TEST_CASE("lowered FRACTAL_NZ is padded, multiplied with a short bias, and cropped") {
  const Graph body = parseGraph(R"(
    graph @body(%a: f32[1,2], %b: f32[17,2], %bias: f32[17]) {
      %left = TransData(%a) {shape = [1,1,16,16]} : f32[1,1,16,16]{FRACTAL_NZ,lowered}
      %right = TransData(%b) {shape = [1,2,16,16]} : f32[1,2,16,16]{FRACTAL_NZ,lowered}
      %c = MatMul(%left, %right, %bias) {transpose_b = true} : f32[2,1,16,16]{FRACTAL_NZ,lowered}
      %y = TransData(%c) {shape = [1,17]} : f32[1,17]
      return %y, %c
    })");
  Reals b, expected;
  for (int column = 0; column < 17; ++column) {
    b.insert(b.end(), {1.0 * column, 1});
    expected.push_back(2 * column + 3 + 0.5);
  }
  const Tensors results = evaluateGraph(
      body, {floats({1, 2}, {2, 3}), floats({17, 2}, b), floats({17}, Reals(17, 0.5))});
  checkClose(results[0], floats({1, 17}, expected));
  CHECK(results[1].doubleAt(16) == 0.5); // A row of padding gets the bias.
  CHECK(results[1].doubleAt(257) == 0);  // A column of padding has none.
}
