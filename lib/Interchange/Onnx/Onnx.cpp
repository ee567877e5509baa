#include "gradfuse/Interchange/Onnx.h"

#include "Common/Inputs.h"
#include "Common/Wire.h"
#include "Onnx/Fields.h"
#include "Onnx/Initializers.h"
#include "Onnx/Needed.h"
#include "Onnx/Scope.h"
#include "Onnx/TrainingFacts.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace onnx {
namespace {

void addInputs(llvm::ArrayRef<BoundInput> inputs, Scope &scope) {
  for (const BoundInput &input : inputs) {
    if (input.value) {
      scope.bind(input.name, scope.folder().stored(*input.value));
      continue;
    }
    const Expr parameter = scope.builder().parameter(std::string(input.name), input.type);
    scope.bind(input.name, parameter);
    scope.folder().assumeIfGiven(parameter, scope.context().options.givenInputs);
  }
}

void addStoredValues(const StoredValues &stored, Scope &scope) {
  Builder &build = scope.builder();
  for (const StoredValue &one : stored) {
    if (scope.context().options.values.contains(std::string(one.name)))
      continue;
    if (one.isDefault) {
      scope.bind(one.name,
                 build.parameter(std::string(one.name), one.value.type(), {.initial = one.value}));
      continue;
    }
    if (one.storage == Storage::Constant) {
      const Expr constant = scope.folder().stored(one.value);
      build.graph().setName(constant, std::string(one.name));
      scope.bind(one.name, constant);
      continue;
    }
    const Type &type = one.value.type();
    const Expr weight = build.parameter(std::string(one.name), type,
                                        {.role = Role::Weight,
                                         .trainable = one.storage == Storage::TrainedWeight,
                                         .initial = one.value,
                                         .otherNames = one.otherNames});
    scope.bind(one.name, weight);
    if (type.rank() <= 1 && type.elements() <= static_cast<std::int64_t>(2 * maxRank))
      scope.folder().assume(weight, one.value, Source::SmallWeights);
  }
}

void addOutputs(const ModelGraph &source, const Bindings &values, Graph &graph) {
  const Names &names = source.outputs;
  llvm::StringSet<> seen;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (!values[index].tensor) {
      const auto maker = llvm::find_if(source.nodes, [&](const ModelNode &node) {
        return llvm::is_contained(node.outputs, names[index]);
      });
      fail("output {} of {} is a sequence or an absent value; only tensors can be outputs",
           quote(names[index]), describe(*maker));
    }
    if (seen.insert(names[index]).second)
      graph.outputs.push_back({values[index].tensor, std::string(names[index])});
  }
}

/// Gives nothing if a supposed weight turns out to decide a shape. It is then made a constant.
std::optional<Graph> buildGraph(ImportContext context, llvm::ArrayRef<BoundInput> inputs,
                                StoredValues &stored) {
  Graph graph;
  Builder builder(graph);
  ConstantFolder folder(builder);
  Scope scope(context, folder);
  addInputs(inputs, scope);
  addStoredValues(stored, scope);
  addOutputs(context.model.graph, scope.importNodes(context.model.graph), graph);
  for (const std::string &name : context.options.keepTensors)
    scope.requireSupported(name);

  if (folder.weightsRead().empty())
    return graph;
  llvm::StringSet<> settings;
  settings.insert(folder.weightsRead().begin(), folder.weightsRead().end());
  for (StoredValue &one : stored)
    if (settings.contains(one.name))
      one.storage = Storage::Constant;
  return std::nullopt;
}

/// An input that has an initializer counts only if --bind replaces that.
std::vector<ModelInput> inputsToBind(const ModelGraph &graph, const BoundValues &values) {
  std::vector<ModelInput> inputs = openInputs(graph);
  for (const ModelInput &input : graph.inputs)
    if (values.contains(std::string(input.name)) &&
        llvm::none_of(inputs, [&](const ModelInput &open) { return open.name == input.name; }))
      inputs.push_back(input);
  return inputs;
}

void dropUnwantedOutputs(ModelGraph &graph, const std::optional<std::string> &lastTensor) {
  if (graph.outputs.empty())
    fail("the model has no outputs; export it again");
  if (lastTensor && lastTensor->empty())
    graph.outputs.resize(1);
  else if (lastTensor)
    llvm::erase_if(graph.outputs, [&](std::string_view name) { return name != *lastTensor; });
}

Graph importModel(Model &model, TensorReader &tensors, const OnnxImporters &ops,
                  const ImportOptions &options, const Diagnostics &diagnostics) {
  sortNodes(model);
  RuleFile rules =
      options.gradientRules ? RuleFile(*options.gradientRules, model, ops) : RuleFile();
  dropUnwantedOutputs(model.graph, options.lastTensor);
  // An op that only a subgraph holds or needs counts when the import reaches it: its branch may be
  // folded away.
  const auto isUnsupported = [&](const ModelNode &node) {
    return !ops.find(node) && !model.functionFor(node);
  };
  if (llvm::any_of(model.graph.nodes, isUnsupported) &&
      llvm::any_of(llvm::make_pointee_range(surelyNeededNodes(model.graph, options.keepTensors)),
                   isUnsupported))
    throw UnsupportedOp();
  if (model.opset > newestOpset)
    diagnostics.warn(
        fmt::format("the model has opset {}, and is read as opset {}, the newest known",
                    model.opset, newestOpset));

  const std::vector<BoundInput> inputs = bindInputs(
      inputsToBind(model.graph, options.values), options,
      [&](std::string_view name) { return describeReader(model.graph, name); }, diagnostics);
  StoredValues stored = takeInitializers(model, tensors);
  chooseWeights(stored, model, options.weightGlobs);

  const Diagnostics onTraining = options.trains ? diagnostics : Diagnostics();
  recoverTrainingFacts(model, stored, onTraining);

  removeUnneededNodes(model.graph, options.keepTensors);
  std::optional<Graph> graph;
  while (!graph)
    graph = buildGraph({model, options, tensors, ops, rules}, inputs, stored);
  sortKeeping(*graph, options.keepTensors);
  warnOfLostParameters(model, stored, onTraining);
  warnOfTiedWeights(stored, diagnostics);
  rules.warnOfUnused(diagnostics);
  if (options.onConstants)
    options.onConstants(llvm::count_if(stored, [](const StoredValue &one) {
      return one.storage == Storage::Constant && !one.isDefault && isFloat(one.value.type().dtype);
    }));
  return std::move(*graph);
}

} // namespace
} // namespace onnx

Graph importOnnx(const Bytes &file, const std::string &folder, const ImportOptions &options,
                 const Diagnostics &diagnostics) {
  onnx::Model model = onnx::readModel(file.view());
  onnx::TensorReader tensors(file, importing::ExternalFiles(folder, options.onExternalFile));
  const onnx::OnnxImporters ops;
  try {
    return onnx::importModel(model, tensors, ops, options, diagnostics);
  } catch (const onnx::UnsupportedOp &unsupported) {
    onnx::removeUnneededNodes(model.graph, options.keepTensors);
    const auto *inBranch = dynamic_cast<const onnx::UnsupportedBranch *>(&unsupported);
    try {
      ops.refuseUnsupportedOps(model);
    } catch (const Error &error) {
      throw Error(error.kind(),
                  error.what() +
                      (inBranch ? inBranch->advice : ", or give a definition with --grad-rules"));
    }
  }
}

bool looksLikeOnnx(std::string_view bytes) {
  // Field 1, the IR version, as a varint of one byte.
  if (bytes.size() >= 2 && bytes[0] == '\x08' && (bytes[1] & 0x80) == 0)
    return true;
  // Protobuf allows any order of fields.
  try {
    return !importing::bytesField(bytes, onnx::ModelProto::Graph).empty() &&
           !importing::bytesField(bytes, onnx::ModelProto::Opsets).empty();
  } catch (const Error &) {
    return false;
  }
}

std::vector<SupportedOp> supportedOnnxOps() { return onnx::OnnxImporters().support(); }

} // namespace gradfuse
