// Turns a program's signature into the parameters, outputs and in-place writes of a graph.
#include "gradfuse/Interchange/Torch.h"

#include "Common/BoundValues.h"
#include "Torch/Dims.h"
#include "Torch/Interpreter.h"
#include "Torch/Needed.h"
#include "Torch/StoredTensors.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace torch {
namespace {

class ProgramImporter {
public:
  ProgramImporter(const Program &program, ImportContext &context)
      : program_(program), builder_(graph_), folder_(builder_),
        interpreter_(context, folder_, program.graph) {
    context.mainGraph = &graph_;
    context.clampPassesBounds = llvm::StringRef(program.torchVersion).compare_numeric("2.14") < 0;
  }

  /// Gives nothing if a tensor outside the state_dict turns out to change. It is then added to
  /// `changing`, the names of those that must be weights all the same.
  std::optional<Graph> import(llvm::ArrayRef<BoundInput> inputs,
                              llvm::ArrayRef<StoredTensor> stored, llvm::StringSet<> &changing) {
    for (const StoredTensor &one : stored)
      names_.insert(one.name());
    for (const BoundInput &input : inputs)
      addInput(input);
    for (const StoredTensor &one : stored)
      addStored(one, one.isInStateDict() || changing.contains(one.name()));
    try {
      interpreter_.run();
    } catch (const Error &error) {
      throw Error(error.kind(), error.what() + adviceFor(error, inputs));
    }
    addOutputs();
    const std::size_t known = changing.size();
    for (const Held &held : held_)
      if (!storeChanges(held))
        changing.insert(held.name);
    return changing.size() == known ? std::optional(std::move(graph_)) : std::nullopt;
  }

private:
  /// A stored tensor, and the value that it starts each step with.
  struct Held {
    std::string name;
    TensorRef tensor;
    Expr first;
  };

  static std::string adviceFor(const Error &error, llvm::ArrayRef<BoundInput> inputs) {
    std::vector<std::string> flags;
    if (llvm::StringRef(error.what()).contains("depends on data"))
      for (const BoundInput &input : inputs)
        if (!input.value && !isFloat(input.type.dtype) && input.type.rank() < 2 &&
            isSettingSized(input.type))
          flags.push_back(bindFlag(input.name, input.type));
    return adviseBinding(flags);
  }

  void addInput(const BoundInput &input) {
    std::string name(input.name);
    while (!names_.insert(name).second)
      name += "_input";
    const Expr value =
        input.value ? folder_.stored(*input.value) : builder_.parameter(name, input.type);
    interpreter_.bind(input.name,
                      program_.graph.numbers.count(input.name) != 0
                          ? *interpreter_.knownNumber(value)
                          : Value{Tensor::owning(value, &metaOf(program_.graph, input.name))});
  }

  void addStored(const StoredTensor &stored, bool isWeight) {
    Parameter parameter{
        .role = Role::Weight, .trainable = stored.whyUntrained().empty(), .initial = stored.value};
    for (const InputSpec *input : llvm::drop_begin(stored.inputs))
      parameter.otherNames.push_back({OtherName::Kind::Tied, input->target});
    const Expr value = isWeight ? builder_.parameter(stored.name(), stored.value.type(), parameter)
                                : folder_.stored(stored.value);
    const TensorRef tensor = Tensor::owning(
        value, stored.meta, stored.inputs.front()->kind == InputSpec::Kind::Parameter);
    held_.push_back({stored.name(), tensor, value});
    for (const InputSpec *input : stored.inputs) {
      interpreter_.bind(input->placeholder, {tensor});
      byTarget_[input->target] = tensor;
    }
  }

  void addOutputs() {
    std::vector<std::pair<TensorRef, Expr>> updates;
    for (const OutputSpec &output : program_.outputs) {
      // An output that is None or a Python number is left out.
      const auto *tensor =
          output.value.empty() ? nullptr : interpreter_.lookUp(output.value).as<TensorRef>();
      if (!tensor)
        continue;
      const Expr value = (*tensor)->read();
      if (output.updatesBuffer) {
        if (byTarget_.count(output.name) == 0)
          fail("it updates {}, which it does not hold; export the model again", quote(output.name));
        updates.emplace_back(byTarget_[output.name], value);
        continue;
      }
      std::string name = output.name.empty() ? output.value : output.name;
      while (!names_.insert(name).second)
        name += "_output";
      graph_.outputs.push_back({value, name});
    }
    if (graph_.outputs.empty() && !interpreter_.context().options.lastTensor)
      fail("the model returns no tensor; export one that does");
    for (const auto &[tensor, value] : updates)
      tensor->write(cast(value, tensor->read().dtype()), true);
  }

  /// Returns false for a constant that has changed.
  bool storeChanges(const Held &held) {
    const Expr last = held.tensor->read();
    if (last.id() == held.first.id())
      return true;
    if (!graph_.parameterOf(held.first))
      return false;
    if (const ValueId inBuffer = interpreter_.context().newestInBuffer(held.first);
        inBuffer != last.id()) {
      builder_.location = {'%' + held.name};
      builder_.create(Op::Assign, {inBuffer, unary(Op::StopGradient, last)});
    }
    return true;
  }

  const Program &program_;
  Graph graph_;
  Builder builder_;
  ConstantFolder folder_;
  Interpreter interpreter_;
  /// Of the graph's parameters and outputs.
  llvm::StringSet<> names_;
  std::vector<Held> held_;
  llvm::StringMap<TensorRef> byTarget_;
};

/// A dim that is a function of the symbols shows as "?".
ModelOutline::Tensor outlineTensor(const FxGraph &graph, std::string_view value,
                                   std::string_view name) {
  ModelInput declared = declaredInput(graph, value);
  declared.name = name;
  for (std::size_t axis = 0; declared.dims && axis < declared.dims->size(); ++axis)
    if (!isOneSymbol(metaOf(graph, value).sizes[axis].expression))
      (*declared.dims)[axis].name = {};
  return importing::outlineTensor(declared);
}

/// An InstanceNorm with running statistics becomes a BatchNorm over one image, which a raised batch
/// would turn into a real one.
void refuseInstanceStatistics(const Program &program) {
  forEachNode(program.graph, [](const FxGraph &, const FxNode &node) {
    const auto isSet = [&](std::string_view name) {
      return llvm::any_of(node.arguments, [&](const Argument &argument) {
        const bool *flag = argument.value.as<bool>();
        return argument.name == name && (flag ? *flag : !argument.value.isNone());
      });
    };
    if ((node.op == "instance_norm" || node.formerOp == "instance_norm") && isSet("running_mean") &&
        (isSet("use_input_stats") || isSet("training")))
      fail("cannot raise the batch from 1: node {} keeps running statistics of single images; "
           "export the model with an open batch",
           quote(node.name));
  });
}

std::vector<ModelOutline::Weight> outlineWeights(const Archive &archive) {
  std::vector<ModelOutline::Weight> weights;
  for (const StoredTensor &one : readStoredTensors(archive, {})) {
    std::vector<std::string> tied;
    for (const InputSpec *input : llvm::drop_begin(one.inputs))
      tied.push_back(input->target);
    if (one.isInStateDict() || isFloat(one.value.type().dtype))
      weights.push_back({one.name(), one.value.type(), one.whyUntrained(),
                         tied.empty() ? "" : "tied to " + quoteList(tied)});
  }
  return weights;
}

} // namespace
} // namespace torch

Graph importTorch(const Bytes &file, const ImportOptions &options, const Diagnostics &diagnostics) {
  const torch::Archive archive(file);
  const torch::TorchImporters ops;
  // The whole program keeps its assertions, so it is cut down only where that could help.
  std::optional<torch::Program> part;
  if (options.lastTensor || !llvm::all_of(ops.countOps(archive.program()),
                                          std::mem_fn(&ModelOutline::OpCount::supported)))
    part = neededPart(archive.program(), ops, options);
  const torch::Program &program = part ? *part : archive.program();
  ops.requireSupport(program);

  ImportOptions binding = options;
  if (options.onRaisedBatch)
    binding.onRaisedBatch = [&](const RaisedBatch &batch) {
      torch::refuseInstanceStatistics(program);
      options.onRaisedBatch(batch);
    };
  torch::Symbols symbols;
  const std::vector<importing::BoundInput> inputs =
      bindDims(program, binding, symbols, diagnostics);
  const std::vector<torch::StoredTensor> stored = readStoredTensors(archive, diagnostics);

  for (llvm::StringSet<> changing;;) {
    torch::ImportContext context{ops, options, symbols};
    std::optional<Graph> graph =
        torch::ProgramImporter(program, context).import(inputs, stored, changing);
    if (!graph)
      continue;
    importing::sortKeeping(*graph, options.keepTensors);
    if (options.trains && !context.lostGradients.empty())
      diagnostics.warn(
          fmt::format("the nodes {} come from a torch.autograd.Function, whose backward the file "
                      "does not hold, so training may differ; spell the gradient with detach()",
                      quoteList(context.lostGradients)));
    if (options.trains && !context.lostWrites.empty())
      diagnostics.warn(
          fmt::format("the nodes {} wrote in place outside autograd, which run_decompositions() "
                      "has lost, so training will differ; save the program as it was exported",
                      quoteList(context.lostWrites)));
    if (options.onConstants)
      options.onConstants(llvm::count_if(stored, [&](const torch::StoredTensor &one) {
        return !one.isInStateDict() && !changing.contains(one.name()) &&
               isFloat(one.value.type().dtype);
      }));
    return std::move(*graph);
  }
}

ModelOutline outlineTorch(const Bytes &file) {
  const torch::Archive archive(file);
  const torch::Program &program = archive.program();
  ModelOutline outline;
  outline.producer = "PyTorch " + program.torchVersion;
  importing::outlineInputs(declaredInputs(program), outline);
  for (ModelOutline::Tensor &input : outline.inputs)
    input.type = torch::outlineTensor(program.graph, input.name, input.name).type;
  for (const torch::OutputSpec &output : program.outputs) {
    if (!output.updatesBuffer && program.graph.tensors.count(output.value) != 0)
      outline.outputs.push_back(torch::outlineTensor(
          program.graph, output.value, output.name.empty() ? output.value : output.name));
  }
  outline.ops = torch::TorchImporters().countOps(program);
  try {
    outline.weights = torch::outlineWeights(archive);
  } catch (const Error &error) {
    outline.weightsError = error.what();
  }
  return outline;
}

std::vector<SupportedOp> supportedTorchOps() { return torch::TorchImporters().support(); }

} // namespace gradfuse
