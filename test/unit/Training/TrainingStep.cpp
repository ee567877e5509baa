// The values of a training step. test/lit/Autodiff has its structure, its messages, and whole runs
// against PyTorch.
#include "../Autodiff/Harness.h"
#include "Catch.h"
#include "gradfuse/IR/TextForm.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse::test {
namespace {

/// The gradient of w is the input `y.sens`.
constexpr std::string_view bareWeight =
    "graph @g(%w: weight f32[2] = [1, -2]) { %y = TensorMove(%w) return %y }";

TrainingOptions training(const char *optimizer) {
  TrainingOptions options;
  options.optimizer.name = optimizer;
  options.optimizer.learningRate = 0.5;
  return options;
}

TEST_CASE("the learning rate is an input, by default the flag's") {
  const Graph step = bprop(bareWeight, training("sgd")).graph;
  CHECK(run(step, {{"y.sens", {2, 4}}}).at("w") == Numbers{0, -4});
  CHECK(run(step, {{"y.sens", {2, 4}}, {"lr", {1}}}).at("w") == Numbers{-1, -6});
}

TEST_CASE("clipping sees the gradient without the loss scale") {
  TrainingOptions options = training("sgd");
  options.optimizer.lossScale = 1024;
  options.optimizer.clipNorm = 10;
  const Graph step = bprop(bareWeight, options).graph;
  checkClose(run(step, {{"y.sens", {3, 4}}}).at("w"), {-0.5, -4}, 1e-6);
  checkClose(run(step, {{"y.sens", {30, 40}}}).at("w"), {-2, -6}, 1e-6);
}

TEST_CASE("a step that overflows changes neither weight nor state") {
  for (const char *optimizer : {"sgd", "momentum", "adam", "adamw", "lamb"}) {
    TrainingOptions options = training(optimizer);
    options.optimizer.lossScale = 1024;
    options.optimizer.weightDecay = 0.1;
    const Graph step = bprop(bareWeight, options).graph;
    NamedNumbers before = run(step, {{"y.sens", {1, 2}}});
    CHECK(before.at("overflow") == Numbers{0});
    CHECK(before.at("w") != Numbers{1, -2});
    for (const double gradient : {1e38, std::nan("")}) {
      before["y.sens"] = {1, gradient};
      const NamedNumbers after = run(step, before);
      CHECK(after.at("overflow") == Numbers{1});
      for (const auto &[name, values] : after)
        if (name.starts_with("w"))
          CHECK(values == before.at(name));
    }
  }
}

TEST_CASE("gradients that are outputs come without the loss scale") {
  TrainingOptions options;
  options.optimizer.lossScale = 8;
  CHECK(run(bprop(bareWeight, options).graph, {{"y.sens", {3, 4}}}).at("w.grad") == Numbers{3, 4});
}

TEST_CASE("the losses give the mean") {
  constexpr std::string_view logits =
      "graph @g(%w: weight f64[2,3] = 0) { %y = TensorMove(%w) return %y }";
  TrainingOptions options;
  const auto check = [&](const Numbers &labels, double loss, Numbers gradient, double count) {
    const NamedNumbers results = run(bprop(logits, options).graph, {{"labels", labels}});
    for (double &value : gradient)
      value /= count;
    checkClose(results.at("loss"), {loss}, 1e-12);
    checkClose(results.at("w.grad"), gradient, 1e-12);
  };
  options.loss = LossKind::MeanSquaredError;
  check({1, 2, 0, 0, 0, -1}, 1, {-2, -4, 0, 0, 0, 2}, 6);
  options.loss = LossKind::BinaryCrossEntropy;
  check({1, 0, 0, 0.5, 1, 1}, std::log(2), {-0.5, 0.5, 0.5, 0, -0.5, -0.5}, 6);
  options.loss = LossKind::SoftmaxCrossEntropy;
  check({2, -100}, std::log(3), {1, 1, -2, 0, 0, 0}, 3);
  CHECK(llvm::any_of(bprop(logits, options).graph.parameters(),
                     [](const Parameter &parameter) { return parameter.classes == 3; }));
  options.classAxis = 0;
  check({0, -100, 1}, std::log(2), {-1, 0, 1, 1, 0, -1}, 4);
}

TEST_CASE("a BatchNorm that is applied twice updates its statistics twice") {
  const NamedNumbers results = run(bprop(R"(
    graph @g(%a: f32[2,1] = [1, 3], %b: f32[2,1] = [8, 12], %scale: weight f32[1] = 1,
             %bias: weight f32[1] = 0, %mean: buffer f32[1] = 0, %var: buffer f32[1] = 4) {
      %p, %m1, %v1 = BatchNorm(%a, %scale, %bias, %mean, %var)
          {epsilon = 0, momentum = 0.5, is_training = true}
      %q, %m2, %v2 = BatchNorm(%b, %scale, %bias, %mean, %var)
          {epsilon = 0, momentum = 0.5, is_training = true}
      return %p, %q
    })",
                                         training("sgd"))
                                       .graph);
  CHECK(results.at("mean") == Numbers{5.5});
  CHECK(results.at("var") == Numbers{5.5});
}

TEST_CASE("a graph that assigns only to a buffer holds no optimizer") {
  constexpr std::string_view model = R"(
    graph @g(%w: weight f32[2] = [1, -2], %total: buffer f32[2] = 10) {
      %y = Mul(%w, %total)
      %sum = Add(%total, %w)
      %kept = Assign(%total, %sum) loc("tally")
      return %y
    })";
  CHECK(!run(bprop(model).graph).contains("w.grad"));
  TrainingOptions gradients;
  gradients.grad = GradSet::Weights;
  CHECK(run(bprop(model, gradients).graph).at("w.grad") == Numbers{10, 10});
  TrainingOptions options = training("sgd");
  const NamedNumbers results = run(bprop(model, options).graph, {{"y.sens", {1, 2}}});
  CHECK(results.at("w") == Numbers{-4, -12});
  CHECK(results.at("total") == Numbers{11, 8});
  options.wrt = {"total"};
  CHECK_REFUSES(bprop(model, options), "cannot train 'total', which Assign at node 'tally'");
  CHECK_REFUSES(bprop(bprop(model, training("sgd")).graph, options), "already updates its weights");
}

TEST_CASE("dropout depends on the seed, the node and the step, and its gradient on the same mask") {
  constexpr std::string_view model = R"(
    graph @g(%w: weight f32[1000] = 1, %c: bool[] = true) {
      %a, %maskA = Dropout(%w) {keep_prob = 0.8}
      %b = If(%c, %w) region(%x: f32[1000]) {
        %y, %mask = Dropout(%x) {keep_prob = 0.8}
        return %y
      } region(%x: f32[1000]) { return %x }
      return %a, %b
    })";
  TrainingOptions options;
  const Graph step = bprop(model, options).graph;
  const NamedNumbers first = run(step, {{"a.sens", Numbers(1000, 0)}});
  const auto kept = llvm::count(first.at("a"), 1.25);
  CHECK(kept + llvm::count(first.at("a"), 0) == 1000);
  CHECK(std::abs(kept - 800) < 50);
  CHECK(first.at("w.grad") == first.at("b"));
  CHECK(first.at("a") != first.at("b"));
  CHECK(first.at("dropout.step") == Numbers{1});

  const NamedNumbers second = run(step, {{"dropout.step", {1}}, {"b.sens", Numbers(1000, 0)}});
  CHECK(second.at("w.grad") == second.at("a"));
  CHECK(second.at("a") != first.at("a"));
  CHECK(second.at("b") != first.at("b"));

  options.grad = GradSet::None;
  CHECK(run(bprop(model, options).graph).at("a") == first.at("a"));
  options.seed = 1;
  CHECK(run(bprop(model, options).graph).at("a") != first.at("a"));
}

TEST_CASE("each trip of a loop draws a new dropout mask") {
  const Numbers y = run(bprop(R"(
    graph @g(%x: f32[1000] = 1, %start: i64[] = 0) {
      %end, %y = While(%start, %x) region(%i: i64[], %a: f32[1000]) {
        %two = Constant(2) : i64[]
        %more = Less(%i, %two)
        return %more
      } region(%i: i64[], %a: f32[1000]) {
        %one = Constant(1) : i64[]
        %next = Add(%i, %one)
        %b, %mask = Dropout(%a) {keep_prob = 0.5}
        return %next, %b
      }
      return %y
    })")
                            .graph)
                        .at("y");
  CHECK(std::abs(llvm::count(y, 4) - 250) < 50);
}

TEST_CASE("a new head starts as the seed says, within PyTorch's bounds") {
  constexpr std::string_view model = "graph @g(%x: f32[1,4] = 0) { %y = Neg(%x) return %y }";
  TrainingOptions options;
  options.newHead = {"y", 200};
  const Numbers bias = run(bprop(model, options).graph).at("logits");
  const auto [lowest, highest] = std::minmax_element(bias.begin(), bias.end());
  CHECK((*lowest >= -0.5 && *lowest < -0.45));
  CHECK((*highest <= 0.5 && *highest > 0.45));
  CHECK(run(bprop(model, options).graph).at("logits") == bias);
  options.seed = 1;
  CHECK(run(bprop(model, options).graph).at("logits") != bias);
}

} // namespace
} // namespace gradfuse::test
