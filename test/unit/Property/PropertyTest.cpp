// Random graphs give the same outputs, gradients and updated weights on every target, at -O0 and at
// -O3, as under plain evaluation. A failure is shrunk, and printed with the flags that repeat it.
//
// For a longer search, run `unit-property [search] --rng-seed N`: it tries 200 seeds from N on.
// [native-search] does the same with the native engine.
#include "Catch.h"
#include "RandomGraph.h"
#include "Shrink.h"
#include "Trial.h"

#include "gradfuse/IR/TextForm.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

template <class Options> struct WithFlags {
  Options options;
  std::string flags;
};

WithFlags<TrainingOptions> randomTraining(Dice &dice, const Graph &graph) {
  TrainingOptions options;
  const bool canTrain =
      llvm::any_of(graph.parameters(), [](const Parameter &weight) { return weight.trainable; }) &&
      llvm::none_of(graph.nodes(), [](const Node &node) { return node.op == Op::Assign; });
  if (!canTrain || dice.oneIn(3)) {
    const bool differentiates = !dice.oneIn(5);
    options.grad = differentiates ? GradSet::All : GradSet::None;
    return {options, differentiates ? "--grad=all" : "--grad=none"};
  }
  const std::string name =
      dice.oneOf<const char *>({"sgd", "momentum", "momentum", "adam", "adamw", "lamb"});
  options.optimizer.name = name;
  options.optimizer.learningRate = 0.02;
  std::string flags = fmt::format("--optimizer={} --lr=0.02", name);
  if (name != "sgd" && name != "momentum") {
    // These would blow up a gradient that is only rounding.
    options.optimizer.epsilon = 0.1;
    flags += " --epsilon=0.1";
  }
  if (name == "lamb" || dice.oneIn(4)) {
    options.optimizer.weightDecay = 0.1;
    flags += " --weight-decay=0.1";
  }
  if (dice.oneIn(4)) {
    options.optimizer.clipNorm = 1;
    flags += " --clip-norm=1";
  }
  return {options, flags};
}

WithFlags<CompileOptions> randomBuild(Dice &dice, TargetKind target, int level, bool mixed) {
  CompileOptions options;
  options.target = target;
  options.level = level;
  options.precision = mixed ? Precision::Mixed : Precision::Fp32;
  std::string flags = fmt::format("--target={} -O{} --precision={}", targetName(target), level,
                                  mixed ? "mixed" : "fp32");
  if (target == TargetKind::Ascend && dice.oneIn(3)) {
    options.device.weightLayout = WeightLayout::Plain;
    flags += " --weight-layout=plain";
  }
  if (target == TargetKind::Ascend && dice.oneIn(3)) {
    options.device.layout = LayoutSearch::Greedy;
    flags += " --layout=greedy";
  }
  return {options, flags};
}

std::vector<WithFlags<CompileOptions>> randomBuilds(Dice &dice, bool smooth, Engine engine) {
  if (engine == Engine::Native) {
    const int level = dice.oneOf({0, 2, 3});
    return {randomBuild(dice, TargetKind::Cpu, level, smooth && dice.oneIn(3))};
  }
  std::vector<WithFlags<CompileOptions>> builds;
  for (const TargetKind target : {TargetKind::Cpu, TargetKind::Gpu, TargetKind::Ascend})
    for (const int level : {0, 3})
      builds.push_back(randomBuild(dice, target, level, false));
  const TargetKind target = dice.oneOf({TargetKind::Ascend, TargetKind::Ascend, TargetKind::Gpu});
  builds.push_back(randomBuild(dice, target, dice.oneOf({0, 1, 2, 2, 3}), smooth));
  return builds;
}

void checkSeed(std::uint64_t seed, const std::string &scratch, Engine engine) {
  Dice dice(seed);
  const bool smooth = dice.oneIn(2);
  const Graph graph = randomGraph(dice, smooth);
  const WithFlags<TrainingOptions> training = randomTraining(dice, graph);
  const Trial trial(graph, training.options, scratch);
  for (const WithFlags<CompileOptions> &build : randomBuilds(dice, smooth, engine)) {
    std::string failure = trial.failureUnder(build.options, engine);
    if (failure.empty())
      continue;
    const Graph small = shrink(graph, [&](const Graph &candidate) {
      std::string found;
      // A candidate that plain evaluation refuses, as one with nothing to train, is no failure.
      refusalOf([&] {
        found = Trial(candidate, training.options, scratch).failureUnder(build.options, engine);
      });
      if (!found.empty())
        failure = found;
      return !found.empty();
    });
    FAIL_CHECK(fmt::format("seed {}: {}\n{} {}\n{}", seed, failure, build.flags, training.flags,
                           printGraph(small)));
    return;
  }
  SUCCEED();
}

void checkSeeds(std::uint64_t first, std::uint64_t count, Engine engine = Engine::Reference) {
  llvm::SmallString<128> path;
  REQUIRE(!llvm::sys::fs::createUniqueDirectory("gradfuse-property", path));
  const std::string scratch(path);
  const auto cleanUp = llvm::make_scope_exit([&] { std::filesystem::remove_all(scratch); });
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    INFO("seed " << seed);
    CHECK_NOTHROW(checkSeed(seed, scratch, engine));
  }
}

} // namespace

TEST_CASE("compiling a random graph does not change its results") { checkSeeds(0, 40); }

TEST_CASE("a longer search finds no wrong result", "[.][search]") {
  checkSeeds(Catch::rngSeed(), 200);
}

TEST_CASE("a random graph has the same results as C") { checkSeeds(0, 10, Engine::Native); }

TEST_CASE("a longer search finds no wrong result in C", "[.][native-search]") {
  checkSeeds(Catch::rngSeed(), 200, Engine::Native);
}
