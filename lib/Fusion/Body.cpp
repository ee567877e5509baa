#include "Body.h"

#include "Lower.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Transforms/Transforms.h"

#include <llvm/ADT/DenseSet.h>

#include <numeric>

namespace gradfuse::fusion {
namespace {

Expr broadcastAs(Expr scalar, const Type &type) {
  return scalar.builder()
      .createTyped({Op::BroadcastTo, {{attr::shape, type.shape}}}, {scalar}, {type})
      .front();
}

/// The type under which a kernel takes or gives a tensor: the device shape of the value outside.
Type boundaryType(const Graph &source, const StepGraph &graph, const Read &read) {
  return loweredType(read.source ? source.type(read.source) : *graph.tensors[read.tensor].type);
}

/// One kernel of a launch, as a pure function from its inputs to its results.
struct Part {
  Graph graph{};
  llvm::SmallVector<Read, 4> inputs{};
  llvm::SmallVector<TensorId, 4> results{};
};

class PartBuilder {
public:
  PartBuilder(const Graph &source, const StepGraph &graph)
      : source_(source), graph_(graph), build_(part_.graph) {}

  void add(const Step &step) {
    const Primitive &primitive = *step.primitive;
    const bool copies = step.is(Walk::Store) || primitive.is(Op::TensorMove);
    const bool isLocated = !copies && !primitive.node->location.node.empty();
    build_.location = isLocated ? primitive.node->location : step.source->location;
    Values operands;
    for (std::size_t index = 0; index < (copies ? 1 : step.reads.size()); ++index)
      operands.push_back(read(step.reads[index], *primitive.operandTypes[index]));
    values_[step.result] =
        copies ? build_(operands[0])
               : build_.createTyped(*primitive.node, operands, {*primitive.type})[0];
  }

  void output(TensorId tensor) {
    part_.graph.outputs.push_back({values_[tensor]});
    part_.results.push_back(tensor);
  }

  Part finish() { return std::move(part_); }

private:
  Expr read(const Read &read, const Type &type) {
    if (const StepTensor &tensor = graph_.tensors[read.tensor]; tensor.isInline) {
      const Bytes element = tensor.constant->compacted().bytes();
      if (type.elements() == 1)
        return viewAs(build_.constant(Literal(type.dtype, type.shape, element)), type);
      return broadcastAs(build_.constant(Literal(type.dtype, {}, element)), type);
    }
    Expr &value = values_[read.tensor];
    if (!value) {
      value = build_.parameter({}, boundaryType(source_, graph_, read));
      part_.inputs.push_back(read);
    }
    return viewAs(value, type);
  }

  const Graph &source_;
  const StepGraph &graph_;
  Part part_;
  Builder build_;
  llvm::SmallDenseMap<TensorId, Expr, 32> values_;
};

/// Marks the reductions whose results are broadcast again, where AKG cuts and stitches a kernel.
NodeTable<bool> stitchPoints(const Graph &body) {
  ValueTable<bool> spreads(body, false);
  NodeTable<bool> points(body, false);
  for (const Node &node : llvm::reverse(body.nodes())) {
    if (opInfo(node.op).kind == OpKind::Reduction) {
      points[node.id] = spreads[node.result()];
      continue;
    }
    for (const ValueId operand : node.operands)
      spreads[operand] |= spreads[node.result()] ||
                          body.type(operand).elements() < body.type(node.result()).elements();
  }
  return points;
}

/// Joins the parts of a launch, and ends the body with its writes in place.
class KernelBuilder {
public:
  KernelBuilder(const Graph &source, const Kernels &kernels)
      : source_(source), kernels_(kernels), graph_(kernels.graph), build_(body_) {}

  void addPart(KernelId id, llvm::function_ref<bool(TensorId)> isNeeded) {
    const Steps &steps = kernels_.all[id].steps;
    PartBuilder builder(source_, graph_);
    for (const StepId stepId : steps) {
      const Step &step = graph_.steps[stepId];
      builder.add(step);
      if (step.is(Walk::Store) && !kernels_.computes(steps, step.target()))
        targets_[step.result] = step.reads[1];
      if (targets_.count(step.result) != 0 ||
          (kernels_.home[stepId] == id && isNeeded(step.result)))
        builder.output(step.result);
    }
    Part part = builder.finish();
    if (part.results.empty())
      return;
    simplifyAlgebra(part.graph);
    eliminateCommonSubexpressions(part.graph);
    const std::optional<StepId> sum = atomicSumOf(kernels_, id);
    append(part, sum ? graph_.steps[*sum].result : none);
    partBytes_.push_back(kernels_.all[id].nest.bytes);
  }

  std::optional<FusedKernel> finish() {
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
      else
        values_[index] = viewAs(values_[index], targets[index].type());
    for (std::size_t index = 0; index < values_.size(); ++index)
      body_.outputs.push_back(
          {targets[index] ? assign(targets[index], values_[index]) : values_[index]});

    kernel_.operation = {Op::Fused, attributes(), {std::make_shared<Graph>(std::move(body_))}};
    return std::move(kernel_);
  }

private:
  Expr parameter(const Read &read) {
    Expr &value = parameters_[read.tensor];
    if (!value) {
      value = build_.parameter({}, boundaryType(source_, graph_, read));
      kernel_.operands.push_back(read);
    }
    return value;
  }

  void append(const Part &part, TensorId atomicSum) {
    const Graph &graph = part.graph;
    const NodeTable<bool> live = liveNodes(graph);
    const NodeTable<bool> stitched = stitchPoints(graph);
    ValueTable<Expr> mapped(graph);
    const auto valueOf = [&](ValueId value) {
      if (!mapped[value])
        mapped[value] = viewAs(parameter(part.inputs[graph.resultIndex(value)]), graph.type(value));
      return mapped[value];
    };
    const auto *const sum = llvm::find(part.results, atomicSum);
    const Node *atomic = nullptr;
    if (sum != part.results.end())
      atomic = graph.producer(graph.outputs[sum - part.results.begin()].value, Op::ReduceSum);
    if (atomic)
      kernel_.atomicResult = sum - part.results.begin();

    for (const Node &node : graph.nodes()) {
      if (!live[node.id])
        continue;
      build_.location = node.location;
      Values operands;
      for (const ValueId operand : node.operands)
        operands.push_back(valueOf(operand));
      Operation operation = node;
      operation.attrs.set({attr::stitch, stitched[node.id]})
          .set({attr::atomicAdd, &node == atomic});
      mapped[node.result()] =
          build_.createTyped(std::move(operation), operands, {graph.type(node.result())})[0];
    }
    for (std::size_t index = 0; index < part.results.size(); ++index) {
      values_.push_back(valueOf(graph.outputs[index].value));
      kernel_.results.push_back(part.results[index]);
      partOf_.push_back(static_cast<std::int64_t>(partBytes_.size()));
    }
  }

  /// Each output is the result of an op of its own, under the shape that it has outside.
  Expr ownValue(Expr value, TensorId tensor) {
    const Type type = boundaryType(source_, graph_, {tensor, graph_.tensors[tensor].source});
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
    const auto spare = kernels_.policy.target.cores - static_cast<std::int64_t>(partBytes_.size());
    Ints cores;
    for (const std::int64_t bytes : partBytes_)
      cores.push_back(1 + spare * bytes / total);
    return attrs.set({attr::parallelParts, partOf_}).set({attr::coreNum, cores});
  }

  const Graph &source_;
  const Kernels &kernels_;
  const StepGraph &graph_;
  Graph body_;
  Builder build_;
  FusedKernel kernel_;
  llvm::SmallDenseMap<TensorId, Expr, 16> parameters_;
  /// By the result that overwrites them.
  llvm::SmallDenseMap<TensorId, Read> targets_;
  llvm::SmallDenseSet<std::uint32_t> outputs_;
  /// For each result.
  Exprs values_;
  Ints partOf_;
  Ints partBytes_;
};

} // namespace

std::optional<FusedKernel> buildKernel(const Graph &source, const Kernels &kernels, KernelId launch,
                                       llvm::function_ref<bool(TensorId)> isNeeded) {
  KernelBuilder builder(source, kernels);
  builder.addPart(launch, isNeeded);
  for (const KernelId companion : kernels.all[launch].companions)
    builder.addPart(companion, isNeeded);
  return builder.finish();
}

Operation cleanKernel(const Type &type) {
  Graph body;
  Builder build(body);
  body.outputs.push_back({broadcastAs(build.scalar(type.dtype, 0), type)});
  return {Op::Fused, {{attr::tag, "atomic_clean"}}, {std::make_shared<Graph>(std::move(body))}};
}

} // namespace gradfuse::fusion
