#include "gradfuse/Interchange/MindIR.h"

#include "MindIR/Interpreter.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace mindir {
namespace {

class ModelImporter {
public:
  ModelImporter(const Bytes &file, const std::string &path, const Model &model,
                const ImportOptions &options, const Diagnostics &diagnostics)
      : model_(model), options_(options), diagnostics_(diagnostics),
        external_(parentPath(path), options.onExternalFile), decoder_(file, external_),
        interpreter_(model, decoder_, ops_) {
    ops_.requireAll(model);
    addInputs();
    addWeights(model.main().weights, decoder_);
    if (model.main().weights.empty())
      addSeparateWeights(path);
  }

  Graph run() {
    addOutputs(interpreter_.run(block_, arguments_));
    sortKeeping(block_.graph(), options_.keepTensors);
    return std::move(block_.graph());
  }

private:
  Variable addVariable(std::string_view name, const Type &type, Parameter parameter) {
    if (name.empty() || !names_.insert(name).second)
      fail("the name {} is empty or repeated; export the model again", quote(name));
    return {block_.builder().parameter(std::string(name), type, std::move(parameter))};
  }

  void addInputs() {
    std::vector<ModelInput> inputs = model_.main().inputs;
    for (ModelInput &input : inputs)
      if (!options_.inputShapes.contains(std::string(input.name)) &&
          !options_.givenInputs.contains(input.name))
        input.name = localName(input.name);
    for (const BoundInput &input : bindInputs(inputs, options_)) {
      const Variable variable = addVariable(input.name, input.type, {});
      arguments_.push_back(Value::of(variable));
      block_.folder().assumeIfGiven(variable.parameter, options_.givenInputs);
    }
  }

  void addWeights(llvm::ArrayRef<std::string_view> messages, const Decoder &decoder) {
    for (const TensorHeader &header : weightHeaders(messages)) {
      const std::string_view name = header.checkpointName;
      const Literal value = withContext([&] { return "weight " + quote(name); },
                                        [&] { return decoder.tensor(header); });
      const bool trainable = isTrainedByDefault(name, value.type().dtype);
      const Parameter weight{.role = Role::Weight, .trainable = trainable, .initial = value};
      interpreter_.define(header.name, Value::of(addVariable(name, value.type(), weight)));
    }
  }

  /// MindSpore 1.5 puts the weights of a large NAME_graph.mindir into graphs of their own.
  void addSeparateWeights(const std::string &path) {
    const std::string stem = pathStem(path);
    llvm::StringRef name = stem;
    if (!name.consume_back("_graph"))
      return;
    for (int index = 0;; ++index) {
      std::string location = fmt::format("{}_variables/data_{}", name.str(), index);
      if (!pathExists(joinPath(parentPath(path), location)))
        return;
      const Bytes &file = external_.whole(location);
      withContext([&] { return location; },
                  [&] { addWeights(weightsOfGraph(file.view()), Decoder(file, external_)); });
    }
  }

  void addOutputs(const Value &result) {
    const std::vector<Value> leaves = leavesOf(result);
    for (std::size_t index = 0; index < leaves.size(); ++index) {
      const Value &leaf = leaves[index];
      if (leaf.isNone())
        diagnostics_.warn(fmt::format(
            "output {} is left out: it is None, or what it holds depends on the device", index));
      if (!leaf.isTensor() && !leaf.isNumber() && !leaf.dependsOnUnique())
        continue;
      std::string name =
          result.as(CompoundKind::Tuple) ? fmt::format("output_{}", index) : "output";
      while (names_.contains(name))
        name += '_';
      block_.graph().outputs.push_back({block_.tensorOf(leaf), name});
    }
    if (block_.graph().outputs.empty() && block_.written().empty())
      fail("the model returns no tensor and writes no weight; export it again");
  }

  const Model &model_;
  const ImportOptions &options_;
  const Diagnostics &diagnostics_;
  const MindIRImporters ops_;
  ExternalFiles external_;
  Decoder decoder_;
  Block block_;
  Interpreter interpreter_;
  std::vector<Value> arguments_;
  llvm::StringSet<> names_;
};

} // namespace
} // namespace mindir

Graph importMindIR(const Bytes &file, const std::string &path, const ImportOptions &options,
                   const Diagnostics &diagnostics) {
  const mindir::Model model(file.view());
  if (model.isNewer())
    diagnostics.warn("the file's MindIR version is newer than 3, and is read as that one");
  return mindir::ModelImporter(file, path, model, options, diagnostics).run();
}

bool looksLikeMindIR(std::string_view bytes) {
  return mindir::isEncrypted(bytes) || mindir::hasFieldsOfModel(bytes);
}

std::vector<SupportedOp> supportedMindIROps() {
  const mindir::MindIRImporters table;
  std::vector<SupportedOp> ops;
  for (const auto &[name, row] : table.rows())
    ops.push_back({std::string(name), row.mainOp});
  return ops;
}

} // namespace gradfuse
