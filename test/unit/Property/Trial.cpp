#include "Trial.h"

#include "RandomGraph.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Driver/Compile.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Run/Run.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <cmath>

namespace gradfuse::test {
namespace {

/// Some tens of float32's roundings, or a hundredth of one of float16's.
constexpr double nudge = 4e-6;

/// A tensor's values depend on its name alone, so that they survive shrinking.
LiteralMap randomInputs(const Graph &graph, double noise) {
  LiteralMap inputs;
  for (const Parameter &parameter : graph.parameters()) {
    const std::string &name = graph.name(parameter.value).str();
    const Type &type = graph.type(parameter.value);
    if (parameter.role == Role::State || name == "lr")
      continue;
    Dice dice(stableHash(name));
    std::vector<double> values(type.elements());
    for (double &value : values) {
      value = name.starts_with(positivePrefix) ? 1.5 + dice.number() / 2 : dice.number();
      value *= 1 + noise * dice.number();
    }
    inputs.emplace(name, Literal::ofDoubles(type.dtype, type.shape, values));
  }
  return inputs;
}

/// NaN if either has one.
double largestDifference(const Literal &a, const Literal &b) {
  double largest = 0;
  for (std::int64_t i = 0; i < a.type().elements() && !std::isnan(largest); ++i)
    largest = std::max(std::abs(a.doubleAt(i) - b.doubleAt(i)), largest);
  return largest;
}

} // namespace

Trial::Trial(Graph graph, const TrainingOptions &training, std::string scratch)
    : graph_(std::move(graph)), training_(training), scratch_(std::move(scratch)) {
  const Diagnostics silent;
  CompileOptions options;
  options.training = training;
  Graph step = graph_;
  step.header.target = TargetKind::Cpu;
  Pipeline(options, backendOf(TargetKind::Cpu), silent).runStage(step, Stage::Bprop);
  writeFile(file("plain.ir"), printGraph(step));
  writeSafetensors(file("inputs"), randomInputs(step, 0));
  writeSafetensors(file("nudged"), randomInputs(step, nudge));
  expected_ = resultsOf(file("plain.ir"), file("inputs"));
  nudged_ = resultsOf(file("plain.ir"), file("nudged"));
}

std::string Trial::file(const char *name) const { return joinPath(scratch_, name); }

LiteralMap Trial::resultsOf(const std::string &program, const std::string &inputs,
                            Engine engine) const {
  RunOptions options;
  options.path = program;
  options.inputs = inputs;
  options.outputs = file("outputs");
  options.saveWeights = file("weights");
  options.steps = 2;
  options.engine = engine;
  run(options, {}, {});
  LiteralMap results = readSafetensors(options.outputs);
  results.merge(readSafetensors(options.saveWeights));
  return results;
}

std::string Trial::failureUnder(CompileOptions options, Engine engine) const {
  options.training = training_;
  options.dumps = DumpLevel::None;
  Graph graph = graph_;
  graph.header.target = options.target;
  LiteralMap actual;
  try {
    compile(std::move(graph), file("folder"), options, {});
    actual = resultsOf(file("folder"), file("inputs"), engine);
  } catch (const Error &error) {
    return error.what();
  }

  const double rounding = options.precision == Precision::Mixed ? 4e-3 : nudge;
  for (const auto &[name, expected] : expected_) {
    const auto found = actual.find(name);
    if (found == actual.end() || found->second.type() != expected.type())
      return quote(name) + " is missing or has another type";
    const Type &type = expected.type();
    const double size = largestDifference(expected, Literal::splat(type.dtype, type.shape, 0));
    const double sensitivity = largestDifference(expected, nudged_.at(name)) / nudge;
    const double allowed = 10 * rounding * (1 + size + sensitivity);
    if (const double error = largestDifference(found->second, expected); !(error <= allowed))
      return fmt::format("{} is off by {:.3g}, where {:.3g} is allowed", quote(name), error,
                         allowed);
  }
  return {};
}

} // namespace gradfuse::test
