// The sweep, lazy inference and the cache.
#include "Catch.h"
#include "Differentiator.h"
#include "Harness.h"
#include "gradfuse/IR/TextForm.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::test {
namespace {

constexpr std::string_view layers = R"(
  graph @g(%x: f32[2,3], %w: weight f32[3,3] = 0.5, %v: weight f32[3,3] = 2) {
    %two = Constant(2) : f32[]
    %three = Constant(3) : f32[]
    %a = MatMul(%x, %w) loc("first")
    %b = Tanh(%a) loc("b")
    %c = MatMul(%b, %v) loc("second")
    %d = Tanh(%c) loc("d")
    %e = Pow(%d, %two)
    %f = Pow(%e, %three)
    %p = CumProd(%f) {axis = 1}
    %y = CumProd(%p) {axis = 1}
    return %y
  })";

Step bpropLayers(bool cache, bool lazy) {
  TrainingOptions options;
  options.autodiff.noCache = !cache;
  options.autodiff.inference = lazy ? Inference::Lazy : Inference::Immediate;
  options.autodiff.dumpRules = true;
  return bprop(layers, options);
}

TEST_CASE("neither the cache nor lazy inference changes a byte") {
  const Step usual = bpropLayers(true, true);
  for (const Step &other :
       {bpropLayers(false, true), bpropLayers(true, false), bpropLayers(false, false)}) {
    CHECK(printGraph(other.graph) == printGraph(usual.graph));
    CHECK(other.report.autodiff.ruleDumps == usual.report.autodiff.ruleDumps);
    CHECK(other.report.autodiff.nodesInferred > usual.report.autodiff.nodesInferred);
  }
}

TEST_CASE("the cache skips rules that read a value or hold control flow") {
  // Only the second Tanh is replayed: the MatMuls differ in the gradients that they need.
  CHECK(bpropLayers(true, true).report.autodiff.cacheHits == 1);
  CHECK(bpropLayers(true, true).report.autodiff.rulesExpanded == 7);
  CHECK(bpropLayers(false, true).report.autodiff.cacheHits == 0);
}

TEST_CASE("each dumped rule parses") {
  std::vector<std::string> files;
  for (const auto &[file, text] : bpropLayers(true, true).report.autodiff.ruleDumps) {
    files.push_back(file);
    CHECK(printGraph(parseGraph(text)) == text);
  }
  CHECK(files == std::vector<std::string>{"CumProd_0.ir", "Pow_0.ir", "Pow_1.ir", "Tanh_0.ir",
                                          "MatMul_0.ir", "MatMul_1.ir"});
}

/// Differentiates -x with `Body` as the rule of every op, and gives the error's message.
template <Exprs (*Body)(autodiff::RuleContext &)> std::string errorOfRule() {
  Graph graph = parseGraph("graph @g(%x: f32[2]) { %y = Neg(%x) return %y }");
  const AutodiffOptions options;
  AutodiffReport report;
  autodiff::Differentiator differentiator(options, report, [](Op /*op*/) {
    static const autodiff::Rule rule{Op::Neg, autodiff::unread::all, Body};
    return &rule;
  });
  Builder build(graph, Inference::Lazy);
  const Values x = graph.parameterValues();
  try {
    differentiator.sweep(build, graph.outputValues(), x, x);
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

Exprs oneGradient(autodiff::RuleContext &c) { return {-c.dy()}; }
Exprs twoGradients(autodiff::RuleContext &c) { return {c.dy(), c.dy()}; }
Exprs readsOperand(autodiff::RuleContext &c) { return {c.x()}; }
Exprs readsResult(autodiff::RuleContext &c) { return {c.y()}; }

TEST_CASE("a rule is held to its number of gradients and to what it declares unread") {
  CHECK(errorOfRule<oneGradient>() == "no error");
  CHECK(errorOfRule<twoGradients>().find("gave 2 gradients for 1") != std::string::npos);
  CHECK(errorOfRule<readsOperand>().find("declares unread") != std::string::npos);
  CHECK(errorOfRule<readsResult>().find("declares unread") != std::string::npos);
}

TEST_CASE("the gradients from thousands of users are summed a few at a time") {
  constexpr int depth = 5000;
  Graph graph;
  Builder build(graph);
  const Expr x = build.parameter("x", {DType::Float64, {}});
  Expr sum = x;
  for (int index = 0; index < depth; ++index)
    sum = sum - x;
  graph.outputs.push_back({sum, "y"});
  const Step step = bprop(graph, withRespectTo({"x"}));
  CHECK(step.report.autodiff.rulesExpanded == 1);
  CHECK(
      llvm::all_of(step.graph.nodes(), [](const Node &node) { return node.operands.size() <= 8; }));
  CHECK(run(step.graph).at("x.grad") == Numbers{1 - depth});
}

TEST_CASE("nested Ifs are differentiated through the arms that run") {
  const Graph step = bprop(R"(
    graph @g(%outer: bool[], %inner: bool[], %w: weight f32[] = 3) {
      %y = If(%outer, %inner, %w) region(%c: bool[], %a: f32[]) {
        %r = If(%c, %a) region(%b: f32[]) {
          %s = Square(%b)
          return %s
        } region(%b: f32[]) {
          %cut = StopGradient(%b)
          %s = Mul(%b, %cut)
          return %s
        }
        return %r
      } region(%c: bool[], %a: f32[]) {
        %k = Constant(1) : f32[]
        return %k
      }
      return %y
    })")
                         .graph;
  CHECK(printGraph(step).find("StopGradient") == std::string::npos);
  CHECK(run(step, {{"outer", {1}}, {"inner", {1}}}).at("w.grad") == Numbers{6});
  CHECK(run(step, {{"outer", {1}}, {"inner", {0}}}).at("w.grad") == Numbers{3});
  CHECK(run(step, {{"outer", {0}}, {"inner", {1}}}).at("w.grad") == Numbers{0});
}

} // namespace
} // namespace gradfuse::test
