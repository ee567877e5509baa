// --derivative on graphs whose derivatives are known in closed form.
#include "../Autodiff/Harness.h"
#include "Catch.h"

#include <algorithm>
#include <cmath>

namespace gradfuse::test {
namespace {

TrainingOptions taking(std::vector<Derivative> derivatives) {
  TrainingOptions options;
  options.grad = GradSet::None;
  options.derivatives = std::move(derivatives);
  return options;
}

TEST_CASE("derivatives go to any order") {
  const Step step =
      bprop("graph @g(%x: f64[2]) { %s = Sin(%x) %y = Mul(%x, %s) return %y }",
            taking({{"a", "y", "x"}, {"b", "a", "x"}, {"c", "b", "x"}, {"d", "c", "x"}}));
  const auto fourth = [](double x) { return x * std::sin(x) - 4 * std::cos(x); };
  checkClose(run(step.graph, {{"x", {0.3, -2}}}).at("d"), {fourth(0.3), fourth(-2)}, 1e-12);
}

TEST_CASE("all orders and the loss's gradient see one dropout mask") {
  TrainingOptions options = taking({{"a", "y", "x"}, {"b", "a", "x"}});
  options.grad = GradSet::Inputs;
  options.loss = LossKind::Output;
  options.lossOn = "b";
  const Step step = bprop(R"(graph @g(%x: f64[32]) {
    %kept, %mask = Dropout(%x) {keep_prob = 0.5}
    %y = Exp(%kept)
    return %y, %kept
  })",
                          options);
  const NamedNumbers results = run(step.graph, {{"x", Numbers(32, 1)}});
  const Numbers &factors = results.at("kept");
  REQUIRE(std::count(factors.begin(), factors.end(), 0) % 32 != 0);
  const auto derivative = [&](int order, double scale) {
    Numbers values = factors;
    for (double &value : values)
      value = std::pow(value, order) * std::exp(value) * scale;
    return values;
  };
  checkClose(results.at("a"), derivative(1, 1), 1e-12);
  checkClose(results.at("b"), derivative(2, 1), 1e-12);
  checkClose(results.at("x.grad"), derivative(3, 1.0 / 32), 1e-12);
}

TEST_CASE("the second derivative of binary cross-entropy is finite at any logit") {
  const Step step = bprop(R"(graph @g(%x: f32[3], %labels: f32[3]) {
    %y = SigmoidCrossEntropyWithLogits(%x, %labels)
    return %y
  })",
                          taking({{"a", "y", "x"}, {"b", "a", "x"}}));
  checkClose(run(step.graph, {{"x", {-200, 0, 200}}}).at("b"), {0, 0.25, 0}, 1e-6);
}

TEST_CASE("the second derivatives of a power are finite at a base of zero") {
  const Step step = bprop("graph @g(%x: f32[2], %n: f32[2]) { %y = Pow(%x, %n) return %y }",
                          taking({{"a", "y", "x"}, {"b", "a", "x"}, {"c", "a", "n"}}));
  const NamedNumbers results = run(step.graph, {{"x", {0, 0}}, {"n", {2, 3}}});
  checkClose(results.at("b"), {2, 0}, 0);
  checkClose(results.at("c"), {0, 0}, 0);
}

} // namespace
} // namespace gradfuse::test
