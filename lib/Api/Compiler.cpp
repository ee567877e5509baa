#include "gradfuse/Compiler.h"

#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse {

/// `internal` lists the driver's values in the order of the public enum.
template <class Public, class Internal>
static Internal translate(Public value, std::initializer_list<Internal> internal) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= internal.size())
    fail("the request holds {}, which is no value of its enum", index);
  return std::data(internal)[index];
}

static CompileOptions optionsOf(const CompileRequest &request) {
  CompileOptions options;
  if (request.target)
    options.target =
        translate(*request.target, {TargetKind::Ascend, TargetKind::Gpu, TargetKind::Cpu});
  if (request.precision)
    options.precision = translate(*request.precision, {Precision::Fp32, Precision::Mixed});
  options.level = request.optLevel;
  for (const auto &[name, shape] : request.inputShapes)
    options.import.inputShapes[name].assign(shape.begin(), shape.end());
  options.import.dims = request.dims;
  if (!request.name.empty())
    options.name = request.name;

  TrainingOptions &training = options.training;
  if (request.grad)
    training.grad =
        translate(*request.grad, {GradSet::None, GradSet::Weights, GradSet::Inputs, GradSet::All});
  training.wrt = request.wrt;
  training.freeze = request.freeze;
  training.loss =
      translate(request.loss, {LossKind::None, LossKind::SoftmaxCrossEntropy,
                               LossKind::MeanSquaredError, LossKind::BinaryCrossEntropy});
  training.optimizer.name =
      translate(request.optimizer, {"", "sgd", "momentum", "adam", "adamw", "lamb"});
  training.optimizer.learningRate = request.lr;
  training.optimizer.weightDecay = request.weightDecay;
  return options;
}

CompileResult compileModel(const CompileRequest &request) {
  CompileResult result;
  const Diagnostics diagnostics([&](Severity severity, const std::string &message) {
    if (severity == Severity::Warning)
      result.warnings.push_back(message);
  });
  try {
    const CompileSummary summary =
        compile(request.model, request.outputFolder, optionsOf(request), diagnostics);
    result.kernels = summary.afterFusion.all.launches;
    result.arenaBytes = summary.arenaBytes;
  } catch (const std::exception &error) {
    result.status = exitStatusOf(error);
    result.error = error.what();
  }
  return result;
}

} // namespace gradfuse
