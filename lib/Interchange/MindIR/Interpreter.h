// Runs a MindIR graph at compile time, with IR values for the tensors that are not known. Calls are
// inlined, and so a loop, which MindIR writes as recursion, unrolls.
#pragma once

#include "MindIR/Buffers.h"
#include "MindIR/Importers.h"

namespace gradfuse::mindir {

class Interpreter {
public:
  Interpreter(const Model &model, const Decoder &decoder, const MindIRImporters &ops)
      : model_(model), decoder_(decoder), ops_(ops), needsBuffers_(ops.hasInPlaceOps(model)) {}

  /// Gives a name its value for the whole model.
  void define(std::string_view name, Value value) { bindings_[name] = std::move(value); }

  /// Applies the main graph.
  Value run(Block &block, std::vector<Value> inputs);

private:
  /// A call in progress.
  struct Frame {
    const ModelGraph *graph;
    std::size_t nextNode;
    /// How many entries `shadowed_` had when it began.
    std::size_t shadowedBefore;
  };
  using Frames = std::vector<Frame>;

  /// Applies a function. Only a branch that depends on data recurses; other calls use the heap.
  Value call(Block &block, const Value &function, std::vector<Value> arguments);
  Value branch(Block &block, const Compound &choice, const std::vector<Value> &arguments);
  /// Gives the result, or nothing after adding a frame that will compute it.
  std::optional<Value> enter(Block &block, Value function, std::vector<Value> arguments,
                             Frames &frames);
  Value leave(Frames &frames);
  std::optional<Value> evaluate(Block &block, const ModelNode &node, Frames &frames);
  /// applyOp in a model with in-place ops.
  Value applyOpToBuffers(Block &block, const ModelNode &node, llvm::ArrayRef<Value> arguments);
  Value applyOp(Block &block, const ModelNode &node, llvm::ArrayRef<Value> arguments) const;

  Value lookUp(std::string_view name) const;
  void bind(std::string_view name, Value value);
  void countSteps(std::size_t count);

  const Model &model_;
  const Decoder &decoder_;
  const MindIRImporters &ops_;
  const bool needsBuffers_;
  Buffers buffers_;
  /// Names are unique in a model, so one table serves all graphs, and a graph sees its callers'
  /// values. A call puts back what it shadowed when it ends.
  llvm::DenseMap<llvm::StringRef, Value> bindings_;
  std::vector<std::pair<std::string_view, std::optional<Value>>> shadowed_;
  /// The first pass through the main graph is no unrolling, and takes no steps.
  bool isRunning_ = false;
  std::size_t steps_ = 0;
};

} // namespace gradfuse::mindir
