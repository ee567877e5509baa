// Two comparisons find the kernel at fault. Every kernel must give what its node in kernel_graph.ir
// gives, which shows a wrong .info file, alias or plan. And the results must be those of the model;
// if they are not, the tensors that kept their names through the pipeline show where they part.
//
// Rounding to 16 bits flips choices of ReLU and MaxPool, which moves gradients far. So under mixed
// precision the second comparison is loose, and is made again with that rounding taken out.
#include "Check/Check.h"

#include "Check/Tolerances.h"
#include "Check/Widen.h"
#include "Data/Checkpoint.h"
#include "Data/Fit.h"
#include "Reference/Reference.h"
#include "gradfuse/Driver/Source.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Driver/Entries.h"
#include "gradfuse/Driver/Pipeline.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace {

template <class... Args> [[noreturn]] void failCheck(fmt::string_view format, const Args &...args) {
  throwError(ErrorKind::Mismatch, format, fmt::make_format_args(args...));
}

/// Outputs, and weights and state as they are now.
LiteralMap resultsOfStep(const Executable &executable) {
  LiteralMap results = weightsOf(executable);
  for (std::size_t i = 0; i < executable.outputs.size(); ++i)
    if (executable.hasOutput(i))
      results.insert_or_assign(executable.outputs[i].first, executable.output(i));
  return results;
}

/// Evaluates one step of a graph. `start` has a value for each of its parameters.
LiteralMap resultsOfGraph(Graph graph, const LiteralMap &start) {
  const std::unique_ptr<Executable> executable = executableOfGraph(std::move(graph));
  for (std::size_t i = 0; i < executable->ports.size(); ++i)
    executable->set(i, fitToPort(start.at(executable->ports[i].name), executable->ports[i]));
  executable->step();
  return resultsOfStep(*executable);
}

/// The same. `inner` receives the intermediate tensors whose names also occur in the planned graph.
LiteralMap resultsOfModel(Graph graph, const LiteralMap &start, const Graph &planned,
                          LiteralMap &inner) {
  llvm::StringSet<> wanted;
  for (const Node &node : planned.nodes())
    for (const ValueId result : node.results())
      wanted.insert(planned.name(result).str());
  wanted.erase("");
  for (const Output &output : graph.outputs)
    wanted.erase(output.name.str());
  std::vector<std::string> added;
  for (const Node &node : graph.nodes())
    for (const ValueId result : node.results())
      if (wanted.erase(graph.name(result).str()))
        graph.outputs.push_back({result, added.emplace_back(graph.name(result).str())});
  LiteralMap results = resultsOfGraph(std::move(graph), start);
  for (const std::string &name : added)
    inner.insert(results.extract(name));
  return results;
}

/// Evaluates the planned graph without any buffers, in step with the executor.
class PlannedEvaluation {
public:
  PlannedEvaluation(const Graph &graph, const LiteralMap &start)
      : graph_(graph), uses_(graph), values_(graph), next_(graph.nodes().begin()) {
    for (const ValueId parameter : graph.parameterValues()) {
      const auto found = start.find(graph.name(parameter).str());
      if (found == start.end() || found->second.type() != graph.type(parameter).plain())
        failCheck("kernel_graph.ir and {} differ in {}", folder::kernelGraph,
                  quote(graph.name(parameter).str()));
      values_[parameter] = toDevice(found->second, graph.type(parameter));
    }
  }

  /// Runs up to the next launch, and returns it; null if there is none.
  const Node *advance() {
    while (next_ != graph_.nodes().end()) {
      const Node &node = *next_++;
      Tensors operands;
      for (const ValueId operand : node.operands)
        operands.push_back(values_[operand]);
      for (const ValueId operand : node.operands)
        if (uses_.users(operand).back() == node.id)
          values_[operand] = {};
      const Tensors results = evaluate(node, operands, graph_.types(node.results()));
      for (std::size_t i = 0; i < results.size(); ++i)
        values_[node.result(i)] = results[i];
      if (isLaunch(node))
        return &node;
    }
    return nullptr;
  }

  Literal valueOf(ValueId value) const { return toHost(values_[value]); }

private:
  const Graph &graph_;
  Uses uses_;
  ValueTable<Tensor> values_;
  StableVector<Node>::Iterator next_;
};

std::string describeKernel(const KernelEntry &kernel) {
  return fmt::format("kernel {} ({}{})", quote(kernel.name),
                     kernel.bodyFile.empty() ? std::string(opName(kernel.op)) : kernel.bodyFile,
                     kernel.sources.empty() ? "" : ", from " + quoteList(kernel.sources, 3));
}

/// Runs the folder on the reference executor, and throws at a kernel that leaves its plan. Returns
/// the first kernel for which `differs(name, value)` holds of a result, or nothing.
std::string traceKernels(const FolderContents &contents, std::size_t entry, const Graph &planned,
                         const LiteralMap &start,
                         llvm::function_ref<bool(const std::string &, const Literal &)> differs) {
  std::string first;
  PlannedEvaluation plan(planned, start);
  const auto observe = [&](const KernelEntry &kernel, const Tensors &outputs) {
    const Node *node = plan.advance();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Literal actual = toHost(outputs[i]);
      if (!node || node->resultCount != outputs.size() ||
          relativeError(actual, plan.valueOf(node->result(i)), 0) > 1e-5)
        failCheck("the first kernel that differs is {}: its output {} is not what kernel_graph.ir "
                  "computes",
                  describeKernel(kernel), quote(kernel.outputs[i]));
      if (first.empty() && (differs(kernel.outputs[i], actual) ||
                            differs(planned.name(node->result(i)).str(), actual)))
        first = describeKernel(kernel);
    }
  };
  const std::unique_ptr<Executable> executor = executableOfFolder(contents, observe);
  executor->select(entry);
  for (std::size_t i = 0; i < executor->ports.size(); ++i)
    executor->set(i, start.at(executor->ports[i].name));
  executor->step();
  return first;
}

/// Returns the largest error, or throws at the first result that is too far off.
double compareResults(const LiteralMap &actual, const Tolerances &tolerances,
                      const std::string &model, const std::string &remark) {
  double largest = 0;
  for (const std::string &name : tolerances.names()) {
    if (!actual.contains(name))
      failCheck("{} gives {}, and the folder does not", model, quote(name));
    const double error = tolerances.errorOfResult(name, actual);
    if (error > tolerances.limitOf(name))
      failCheck("{}{} differs from the unoptimized graph of {} by {:.2g}, where {} is allowed{}",
                tolerances.isWeight(name) ? "the update of " : "", quote(name), model, error,
                tolerances.limitOf(name), remark);
    largest = std::max(largest, error);
  }
  return largest;
}

} // namespace

Checker::Checker(const FolderReader &reader, const FolderContents &contents,
                 const GivenTensors &given, const RunOptions &options)
    : contents_(contents), given_(given), options_(options),
      compiled_(readSourceOptions(reader.folder())), model_(options.check) {
  if (!model_.empty())
    return;
  constexpr std::string_view dump = "ir/00_import.ir";
  model_ = reader.pathOf(dump);
  if (!pathExists(model_))
    fail("--check-gradients needs the folder's model, but there is no {}; give it with --check",
         model_);
  for (std::size_t entry = 0; entry < contents.program.entries.size(); ++entry)
    dumps_.push_back(mapFile(reader.pathOf(folder::ofEntry(entry, dump))));
}

std::pair<Graph, CompileOptions> Checker::importedGraph(std::size_t entry) const {
  const EntryLabel &label = contents_.program.entries[entry].label;
  CompileOptions exact = compiled_;
  for (const auto &[dim, size] : label.dims)
    exact.import.dims[dim] = size;
  const Bytes file = dumps_.empty() ? mapFile(model_) : dumps_[entry];
  Graph graph = std::move(importGraphs(file, model_, exact, {}, /*joinEnvelope=*/true).front());
  if (label.evaluates && !contents_.program.entries.front().label.evaluates)
    exact = forEvaluation(std::move(exact));
  exact.precision.reset();
  return {std::move(graph), std::move(exact)};
}

Graph Checker::unoptimizedGraph(std::size_t entry) const {
  const Diagnostics silent;
  auto [graph, options] = importedGraph(entry);
  if (graph.header.stage < Stage::Bprop)
    Pipeline(options, backendOf(graph.header), silent).runStage(graph, Stage::Bprop);
  return std::move(graph);
}

/// The model starts from weights of its own, so that a folder with other ones fails the check. A
/// dump has none.
LiteralMap Checker::startOfModel(const Graph &model, const LiteralMap &startOfFolder) const {
  const StepInterface step = *executableOfGraph(model);
  LiteralMap start;
  if (dumps_.empty())
    start = readStartingState(step, given_, options_.loadWeights, {}).values;
  for (const Port &port : step.ports) {
    const auto found = startOfFolder.find(port.name);
    if (found == startOfFolder.end() || found->second.type() != port.type)
      failCheck("{} has {} as {}, and the folder does not; was it compiled from this model?",
                model_, quote(port.name), toString(port.type));
    start.insert(*found);
  }
  return start;
}

double Checker::step(Executable &subject, const Graph &planned) const {
  LiteralMap start, inner;
  for (std::size_t i = 0; i < subject.ports.size(); ++i)
    start.emplace(subject.ports[i].name, subject.get(i));
  const Graph model = unoptimizedGraph(subject.selected);
  const LiteralMap modelStart = startOfModel(model, start);
  const LiteralMap expected = resultsOfModel(model, modelStart, planned, inner);
  const bool isMixed = compiled_.precision != Precision::Fp32;
  const Tolerances tolerances(expected, modelStart,
                              isMixed ? Rounding::Everywhere : Rounding::None);
  inner.insert(expected.begin(), expected.end());

  const std::string suspect = traceKernels(
      contents_, subject.selected, planned, start,
      [&](const std::string &name, const Literal &actual) {
        const auto found = inner.find(name);
        return found != inner.end() && !start.contains(name) &&
               found->second.type().shape == actual.type().shape &&
               tolerances.errorOf(name, actual, found->second) > tolerances.limitOf(name);
      });
  subject.step();
  const double largest =
      compareResults(resultsOfStep(subject), tolerances, model_,
                     suspect.empty() ? "" : "; the first kernel that differs is " + suspect);
  if (isMixed) {
    const LiteralMap unrounded = resultsOfGraph(widened(model), modelStart);
    compareResults(resultsOfGraph(widened(planned), start),
                   Tolerances(unrounded, modelStart, Rounding::InConstants), model_,
                   ", when kernel_graph.ir computes in float32");
  }
  return largest;
}

} // namespace gradfuse
