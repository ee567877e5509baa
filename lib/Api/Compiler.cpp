#include "gradfuse/Compiler.h"

#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Driver/CompileFlags.h"
#include "gradfuse/Driver/Details.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {

/// `internal` lists the driver's values in the order of the public enum.
template <class Internal, class Public>
static Internal translate(Public value, llvm::ArrayRef<Internal> internal) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= internal.size())
    fail("the request holds {}, which is no value of its enum", index);
  return internal[index];
}

static CompileOptions optionsOf(const CompileRequest &request) {
  CompileOptions options;
  // The public enum lists the first targets of IR/Targets.def, in the same order.
  if (request.target)
    options.target = translate(*request.target, allTargets());
  if (request.precision)
    options.precision = translate<Precision>(*request.precision,
                                             {Precision::Fp32, Precision::Mixed, Precision::Bf16});
  options.level = request.optLevel;
  for (const auto &[name, shape] : request.inputShapes)
    options.import.inputShapes[name].assign(shape.begin(), shape.end());
  options.import.dims = request.dims;
  if (!request.name.empty())
    options.name = request.name;

  TrainingOptions &training = options.training;
  if (request.grad)
    training.grad = translate<GradSet>(
        *request.grad, {GradSet::None, GradSet::Weights, GradSet::Inputs, GradSet::All});
  training.wrt = request.wrt;
  training.freeze = request.freeze;
  training.loss =
      translate<LossKind>(request.loss, {LossKind::None, LossKind::SoftmaxCrossEntropy,
                                         LossKind::MeanSquaredError, LossKind::BinaryCrossEntropy});
  training.optimizer.name =
      translate<const char *>(request.optimizer, {"", "sgd", "momentum", "adam", "adamw", "lamb"});
  training.optimizer.learningRate = request.lr;
  training.optimizer.weightDecay = request.weightDecay;
  return options;
}

static void applyFlags(const std::vector<std::string> &flags, CompileOptions &options) {
  FlagTable table;
  addCompileFlags(table, options);
  addThreadsFlag(table, options.threads);
  if (const std::vector<std::string> others = table.parse(flags); !others.empty())
    fail("expected a flag, found {}", quote(others.front()));
}

CompileResult compileModel(const CompileRequest &request) { return compileWithFlags(request, {}); }

CompileResult compileWithFlags(const CompileRequest &request, const std::vector<std::string> &flags,
                               std::string *details) {
  CompileResult result;
  const Diagnostics diagnostics([&](Severity severity, const std::string &message) {
    if (severity == Severity::Warning)
      result.warnings.push_back(message);
  });
  try {
    CompileOptions options = optionsOf(request);
    applyFlags(flags, options);
    const CompileSummary summary =
        compile(request.model, request.outputFolder, options, diagnostics);
    if (details)
      *details = describeDetails(options, summary.passes);
    result.kernels = summary.afterFusion.all.launches;
    result.arenaBytes = summary.arenaBytes;
  } catch (const std::exception &error) {
    result.status = exitStatusOf(error);
    result.error = error.what();
  }
  return result;
}

} // namespace gradfuse
