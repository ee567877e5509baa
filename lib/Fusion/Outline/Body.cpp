#include "Outline/Body.h"

#include "gradfuse/IR/Analysis.h"

#include "Lower/Lower.h"

#include <llvm/ADT/DenseSet.h>

#include <numeric>

namespace gradfuse::fusion {
namespace {

/// Joins the parts of a launch, and ends the body with its writes in place.
class KernelBuilder {
public:
  KernelBuilder(Parts &parts, const Kernels &kernels)
      : parts_(parts), kernels_(kernels), graph_(kernels.graph), build_(body_) {}

  void addPart(KernelId id, llvm::function_ref<bool(TensorId)> isNeeded) {
    const Steps &steps = kernels_.all[id].steps;
    const std::optional<StepId> atomicSum = atomicSumOf(kernels_, id);
    llvm::SmallVector<std::size_t> outputs;
    for (std::size_t position = 0; position < steps.size(); ++position) {
      const Step &step = graph_.steps[steps[position]];
      if (step.is(Walk::Store) && !kernels_.computes(steps, step.target()))
        targets_[step.result] = step.reads[1];
      else if (kernels_.home[steps[position]] != id || !isNeeded(step.result))
        continue;
      if (steps[position] == atomicSum)
        kernel_.atomicResult = outputs.size();
      outputs.push_back(position);
      kernel_.results.push_back(step.result);
      partOf_.push_back(std::ssize(partBytes_));
    }
    if (outputs.empty())
      return;
    append(parts_.get(steps, outputs));
    partBytes_.push_back(kernels_.all[id].nest.bytes);
  }

  std::optional<FusedKernel> finish(BodyPool &pool) {
    if (kernel_.results.empty())
      return std::nullopt;
    // The targets become parameters first, since the buffer of an atomic sum must be the last.
    Exprs targets;
    for (const TensorId result : kernel_.results)
      targets.push_back(targets_.count(result) != 0 ? parameter(targets_[result]) : Expr());
    if (kernel_.atomicResult)
      targets[*kernel_.atomicResult] = build_.parameter({}, values_[*kernel_.atomicResult].type());
    for (std::size_t index = 0; index < values_.size(); ++index)
      if (!targets[index])
        values_[index] = ownValue(values_[index], kernel_.results[index]);
    for (std::size_t index = 0; index < values_.size(); ++index)
      if (targets[index])
        values_[index] = assignedValue(values_[index], targets[index].type());
    for (std::size_t index = 0; index < values_.size(); ++index)
      body_.outputs.push_back(
          {targets[index] ? assign(targets[index], values_[index]) : values_[index]});

    locateNext({});
    kernel_.operation = {Op::Fused, attributes()};
    kernel_.operation.regions.push_back(pool.share(std::move(body_), std::move(locations_)));
    return std::move(kernel_);
  }

private:
  /// The nodes that are built from now on come from there.
  void locateNext(const Location &location) {
    locations_.resize(body_.nodes().size(), location_);
    location_ = location;
  }

  /// A tensor that is overwritten comes in as the value that its alias names, not as a view.
  Expr parameter(Read read) {
    Expr &value = parameters_[read.tensor];
    if (!value) {
      for (const auto &[result, target] : targets_)
        if (target.tensor == read.tensor)
          read = target;
      value = build_.parameter({}, parts_.boundaryType(read));
      kernel_.operands.push_back(read);
    }
    return value;
  }

  void append(const Part &part) {
    const Graph &graph = part.body->graph;
    ValueTable<Expr> mapped(graph);
    const auto valueOf = [&](ValueId value) {
      if (!mapped[value])
        mapped[value] = viewAs(parameter(part.inputs[graph.resultIndex(value)]), graph.type(value));
      return mapped[value];
    };
    const Node *atomic = nullptr;
    if (kernel_.atomicResult)
      atomic = graph.producer(graph.outputs[*kernel_.atomicResult].value, Op::ReduceSum);
    if (!atomic)
      kernel_.atomicResult.reset();

    for (const Node &node : graph.nodes()) {
      if (!part.body->live[node.id])
        continue;
      locateNext(part.locationOf(node));
      Values operands;
      for (const ValueId operand : node.operands)
        operands.push_back(valueOf(operand));
      if (node.op == Op::Select && !selectsWithoutBroadcast(graph, node))
        spellOutBroadcasts(operands, graph.type(node.result()));
      Operation operation = node;
      if (opInfo(node.op).kind == OpKind::Reduction)
        operation.attrs.set({attr::stitch, part.body->stitched[node.id]})
            .set({attr::atomicAdd, &node == atomic});
      mapped[node.result()] =
          build_.createTyped(std::move(operation), operands, {graph.type(node.result())})[0];
    }
    for (const Output &output : graph.outputs)
      values_.push_back(valueOf(output.value));
  }

  /// AKG's Select does not broadcast. It takes one number, which is best left one.
  void spellOutBroadcasts(Values &operands, const Type &result) {
    bool hasNumber = false;
    for (std::size_t index = 0; index < operands.size(); ++index) {
      const Expr operand = build_(operands[index]);
      const bool isNumber = body_.constantOf(operand) != nullptr;
      if (isNumber && index > 0 && !std::exchange(hasNumber, true))
        continue;
      if (isNumber || operand.shape() != result.shape)
        operands[index] = broadcastAs(operand, {operand.dtype(), result.shape, result.layout});
    }
  }

  /// AKG gives an assigned value its target's buffer, so one that has a buffer already is copied.
  Expr assignedValue(Expr value, const Type &type) {
    if (body_.constantOf(value))
      return broadcastAs(viewAs(value, {type.dtype}), type);
    const Expr view = viewAs(value, type);
    const Node *producer = body_.producer(behindViews(body_, view));
    const bool isFree = producer != nullptr && outputs_.insert(value.id().index).second;
    return isFree ? view : broadcastAs(view, type);
  }

  /// Each output is the result of an op of its own, under the shape that it has outside.
  Expr ownValue(Expr value, TensorId tensor) {
    const Type type = parts_.boundaryType({tensor, graph_.tensors[tensor].source});
    if (body_.constantOf(value))
      return broadcastAs(viewAs(value, {type.dtype}), type);
    if (value.type() == type && body_.producer(value) && outputs_.insert(value.id().index).second)
      return value;
    return build_.createTyped({Op::Reshape, {{attr::shape, type.shape}}}, {value}, {type})[0];
  }

  Expr assign(Expr target, Expr value) {
    return build_.createTyped({Op::InplaceAssign, {{attr::fakeOutput, true}}},
                              {target, value, value}, {target.type()})[0];
  }

  Attrs attributes() const {
    Attrs attrs{{attr::tag, kernel_.atomicResult ? "atomic_add" : "fusion"}};
    if (partBytes_.size() == 1)
      return attrs;
    // Each part gets one core, and the rest are shared out by traffic.
    const std::int64_t total =
        std::accumulate(partBytes_.begin(), partBytes_.end(), std::int64_t{1});
    const auto spare = kernels_.policy.facts.cores - static_cast<std::int64_t>(partBytes_.size());
    Ints cores;
    for (const std::int64_t bytes : partBytes_)
      cores.push_back(1 + spare * bytes / total);
    return attrs.set({attr::parallelParts, partOf_}).set({attr::coreNum, cores});
  }

  Parts &parts_;
  const Kernels &kernels_;
  const StepGraph &graph_;
  Graph body_;
  Builder build_;
  Location location_;
  std::vector<Location> locations_;
  FusedKernel kernel_;
  llvm::SmallDenseMap<TensorId, Expr, 16> parameters_;
  /// The tensors that are overwritten, by the result that replaces each.
  llvm::SmallDenseMap<TensorId, Read> targets_;
  llvm::SmallDenseSet<std::uint32_t> outputs_;
  /// The value of each result, and the part that computes it.
  Exprs values_;
  Ints partOf_;
  Ints partBytes_;
};

} // namespace

std::optional<FusedKernel> buildKernel(Parts &parts, BodyPool &pool, const Kernels &kernels,
                                       KernelId launch,
                                       llvm::function_ref<bool(TensorId)> isNeeded) {
  KernelBuilder builder(parts, kernels);
  builder.addPart(launch, isNeeded);
  for (const KernelId companion : kernels.all[launch].companions)
    builder.addPart(companion, isNeeded);
  return builder.finish(pool);
}

Operation cleanKernel(BodyPool &pool, const Type &type) {
  Graph body;
  Builder build(body);
  body.outputs.push_back({broadcastAs(build.scalar(type.dtype, 0), type)});
  std::vector<Location> locations(body.nodes().size());
  return {Op::Fused,
          {{attr::tag, "atomic_clean"}},
          {pool.share(std::move(body), std::move(locations))}};
}

} // namespace gradfuse::fusion
