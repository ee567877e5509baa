// Writes the launches back as a graph. Views and constants are made where something needs them.
#include "Cluster/Kernels.h"
#include "Outline/Body.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::fusion {
namespace {

class Outliner {
public:
  Outliner(const Graph &source, const Kernels &kernels)
      : source_(source), kernels_(kernels), graph_(kernels.graph), rewriter_(source),
        parts_(source, graph_), needed_(graph_.tensors.size()), inPlace_(graph_.tensors.size()),
        expansionValues_(graph_.tensors.size()) {}

  Graph run() {
    for (TensorId id = 0; id < graph_.tensors.size(); ++id)
      needed_[id] = graph_.tensors[id].escapes;
    // Backwards, so that a kernel stores only what the finished later ones read.
    const std::vector<KernelId> order = kernels_.order();
    std::vector<Outlined> launches;
    launches.reserve(order.size());
    for (const KernelId id : llvm::reverse(order))
      if (std::optional<Outlined> launch = prepare(id))
        launches.push_back(std::move(*launch));
    for (Outlined &launch : llvm::reverse(launches))
      launch.fused ? emitFused(launch) : emitLibraryCall(*launch.node);

    for (const Output &output : source_.outputs)
      materialize(output.value);
    return finish();
  }

private:
  struct Outlined {
    /// The library call, or the source node that gives a fused kernel its location.
    const Node *node;
    std::optional<FusedKernel> fused{};
    Name ops{};
  };

  /// Whether the kernel is one op and nothing else, which the library does as well.
  bool goesBackToLibrary(KernelId id, const Node &node) const {
    const Kernel &kernel = kernels_.all[id];
    const Unit &unit = graph_.units[node.id.index];
    const auto isAtHome = [&](StepId step) { return kernels_.home[step] == id; };
    return unit.isSingleOp && kernel.steps == unit.steps && kernel.companions.empty() &&
           llvm::all_of(kernel.steps, isAtHome) && !readsUniformTensor(node) &&
           !atomicSumOf(kernels_, id) && isInLibrary(node);
  }

  bool isInLibrary(const Node &node) const {
    const VendorLibrary *library = kernels_.policy.library;
    return library == nullptr || library->callOf(source_, node).has_value();
  }

  /// A kernel holds a uniform tensor as a number, while the library would need it in memory.
  bool readsUniformTensor(const Node &node) const {
    return llvm::any_of(node.operands, [&](ValueId operand) {
      const StepTensor &tensor = graph_.tensors[graph_.tensorOf[operand.index]];
      return tensor.isInline && tensor.type->elements() > 1;
    });
  }

  /// The node of the kernel's first product, else of its first reduction, else of its largest op.
  const Node &dominantNode(KernelId id) const {
    const auto rank = [&](StepId stepId) {
      const Step &step = graph_.steps[stepId];
      return std::tuple(kernels_.home[stepId] == id, step.product || step.is(Walk::Product),
                        step.is(Walk::Reduce), step.primitive ? step.primitive->extent : 0);
    };
    const Steps &steps = kernels_.all[id].steps;
    const auto isLesser = [&](StepId a, StepId b) { return rank(a) < rank(b); };
    return *graph_.steps[*std::max_element(steps.begin(), steps.end(), isLesser)].source;
  }

  /// The value of Location::ops. What the kernel only computes again does not count.
  Name opsOf(KernelId id) const {
    llvm::SmallVector<llvm::StringRef> names;
    const auto add = [&](llvm::StringRef name) {
      if (!name.empty() && !llvm::is_contained(names, name))
        names.push_back(name);
    };
    for (const StepId step : kernels_.all[id].steps) {
      const Node &source = *graph_.steps[step].source;
      if (kernels_.home[step] != id)
        continue;
      if (source.op == Op::Fused)
        llvm::for_each(llvm::split(source.location.ops.str(), ' '), add);
      else if (isComposite(source.op) || opInfo(source.op).kind == OpKind::Contraction)
        add(opName(source.op));
    }
    return llvm::join(names, " ");
  }

  std::optional<Outlined> prepare(KernelId id) {
    const Node &node = dominantNode(id);
    if (kernels_.isLibraryCall(id) || goesBackToLibrary(id, node)) {
      for (const ValueId operand : node.operands)
        needed_[graph_.tensorOf[operand.index]] = true;
      for (const StepId step : kernels_.all[id].steps)
        if (graph_.steps[step].is(Walk::Store))
          needed_[graph_.steps[step].target()] = inPlace_[graph_.steps[step].result] = true;
      return Outlined{&node};
    }
    std::optional<FusedKernel> fused =
        buildKernel(parts_, bodies_, kernels_, id, [&](TensorId tensor) {
          return needed_[tensor] || tensor == kernels_.all[id].kept;
        });
    if (!fused)
      return std::nullopt;
    for (const Read &operand : fused->operands)
      needed_[operand.tensor] = true;
    return Outlined{&node, std::move(fused), node.location.node.empty() ? Name() : opsOf(id)};
  }

  /// Makes the constant and the views that lead to a source value, if that has not happened.
  ValueId materialize(ValueId value) {
    llvm::SmallVector<const Node *> missing;
    for (ValueId next = value; !rewriter_.isMapped(next);) {
      const Node &node = *source_.producer(next);
      const ValueId first = graph_.tensors[graph_.tensorOf[next.index]].source;
      if (node.op != Op::Constant) {
        missing.push_back(&node);
        next = node.operands[0];
      } else if (first && first != next) {
        rewriter_.map(next, materialize(first));
      } else {
        rewriter_.keep(node);
      }
    }
    for (const Node *view : llvm::reverse(missing))
      rewriter_.keep(*view);
    return rewriter_[value];
  }

  ValueId materialize(const Read &read) {
    const StepTensor &tensor = graph_.tensors[read.tensor];
    if (const ValueId value = read.source ? read.source : tensor.source)
      return materialize(value);
    ValueId &value = expansionValues_[read.tensor];
    if (!value)
      value = rewriter_.builder().constant(*tensor.constant);
    return value;
  }

  void emitLibraryCall(const Node &node) {
    for (const ValueId operand : node.operands)
      materialize(operand);
    rewriter_.keep(node);
  }

  Type outsideType(TensorId id) const {
    const StepTensor &tensor = graph_.tensors[id];
    return tensor.source ? source_.type(tensor.source) : tensor.type->plain();
  }

  void emitFused(Outlined &launch) {
    FusedKernel &kernel = *launch.fused;
    Builder &build = rewriter_.at(*launch.node);
    Values operands;
    for (const Read &operand : kernel.operands)
      operands.push_back(materialize(operand));
    Types types;
    for (const TensorId result : kernel.results)
      types.push_back(outsideType(result));
    if (kernel.atomicResult) {
      const Graph &body = *kernel.operation.regions[0];
      const Operation clean = cleanKernel(bodies_, body.type(body.parameters().back().value));
      operands.push_back(build.createTyped(clean, {}, {types[*kernel.atomicResult]})[0]);
    }

    build.location.ops = launch.ops;
    const Refs refs = refsOf(kernel.operation, operands.size());
    const Exprs results = build.createTyped(std::move(kernel.operation), operands, types);
    for (std::size_t index = 0; index < results.size(); ++index)
      if (const ValueId value = graph_.tensors[kernel.results[index]].source)
        rewriter_.map(value, results[index]);
      else
        expansionValues_[kernel.results[index]] = results[index];
    for (const Ref &ref : refs)
      rewriter_.target().aliases.push_back({results[ref.result], operands[ref.operand]});
  }

  /// A fused kernel has declared its own aliases, and has none for a buffer that is gone.
  Graph finish() {
    std::vector<Alias> aliases;
    for (const Alias &alias : source_.aliases) {
      const TensorId id = graph_.tensorOf[alias.value.index];
      const StepId producer = graph_.tensors[id].producer;
      if (producer != none && graph_.steps[producer].is(Walk::Store) && !inPlace_[id])
        continue;
      const ValueId origin = materialize(alias.origin);
      aliases.push_back({materialize(alias.value), origin});
    }
    Graph &target = rewriter_.target();
    for (const Output &output : source_.outputs)
      target.outputs.push_back({rewriter_[output.value], output.name});
    target.aliases.insert(target.aliases.begin(), aliases.begin(), aliases.end());
    return std::move(target);
  }

  const Graph &source_;
  const Kernels &kernels_;
  const StepGraph &graph_;
  Rewriter rewriter_;
  Parts parts_;
  BodyPool bodies_;
  std::vector<bool> needed_;
  /// The results of the Stores that have gone back to the library.
  std::vector<bool> inPlace_;
  /// What the tensors that the source graph lacks have become.
  Values expansionValues_;
};

} // namespace

Graph outline(const Graph &source, const Kernels &kernels) {
  return Outliner(source, kernels).run();
}

} // namespace gradfuse::fusion
