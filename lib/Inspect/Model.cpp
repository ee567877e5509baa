// Describes a model, text IR or a kernel.
#include "Table.h"
#include "gradfuse/Inspect/Inspect.h"
#include "gradfuse/Interchange/Load.h"
#include "gradfuse/Interchange/MindIR.h"
#include "gradfuse/Interchange/ModelOutline.h"
#include "gradfuse/Interchange/Torch.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>

namespace gradfuse::inspect {
namespace {

class WeightList {
public:
  void add(const ModelOutline::Weight &weight) {
    const Type &type = weight.type;
    const bool trainable = weight.whyUntrained.empty();
    std::string remark =
        trainable ? "" : fmt::format("not trained by default: {}", weight.whyUntrained);
    remark += (trainable || weight.remark.empty() ? "" : "; ") + weight.remark;
    table_.add({weight.name, toString(type), remark});
    tensors_ += trainable ? 1 : 0;
    elements_ += trainable ? static_cast<double>(type.elements()) : 0;
  }

  std::string section() const {
    return table_.section(fmt::format("weights; {} with {:.0f} elements trainable",
                                      plural(tensors_, "tensor"), elements_));
  }

private:
  Table table_{"<<<"};
  std::int64_t tensors_ = 0;
  /// A sum of sizes that a file only declares could overflow an integer.
  double elements_ = 0;
};

std::string inputsAndOutputs(const Graph &graph) {
  Table inputs("<<"), outputs("<<");
  for (const Parameter &parameter : graph.parameters())
    if (parameter.role == Role::Input)
      inputs.add({graph.name(parameter.value).str(), toString(graph.type(parameter.value))});
  for (const Output &output : graph.outputs)
    outputs.add({output.name.str(), toString(graph.type(output.value))});
  return inputs.section("inputs") + outputs.section("outputs");
}

void countOps(const Graph &graph, std::map<std::string_view, std::int64_t> &counts) {
  for (const Node &node : graph.nodes()) {
    if (node.op != Op::Constant && node.op != Op::Fused)
      ++counts[opName(node.op)];
    for (const Region &region : node.regions)
      countOps(*region, counts);
  }
}

std::string describeGraph(const Graph &graph) {
  WeightList weights;
  for (const Parameter &parameter : graph.parameters())
    if (parameter.role != Role::Input)
      weights.add({graph.name(parameter.value).str(), graph.type(parameter.value),
                   parameter.trainable             ? ""
                   : parameter.role == Role::State ? "state"
                                                   : "a buffer"});
  std::map<std::string_view, std::int64_t> counts;
  countOps(graph, counts);
  Table ops("><");
  for (const auto &[name, count] : counts)
    ops.add({std::to_string(count), std::string(name)});

  std::string title = "graph " + quote(graph.header.name);
  if (graph.header.target)
    title += fmt::format(" for {} ({})", targetName(*graph.header.target),
                         processName(*graph.header.target));
  return fmt::format("{}\n{}{}{}", title, inputsAndOutputs(graph), weights.section(),
                     ops.section("ops"));
}

/// Lists the inputs as the file declares them, and the flags that would bind their open dims.
std::string declaredInputsAndOutputs(const ModelOutline &outline) {
  Table inputs("<<"), outputs("<<"), open("<<");
  for (const ModelOutline::OpenDim &dim : outline.openDims)
    open.add({dim.name, dim.flag});
  for (const ModelOutline::Tensor &input : outline.inputs) {
    inputs.add({input.name, input.type});
    if (!input.flag.empty())
      open.add({"in " + input.name, input.flag});
  }
  for (const ModelOutline::Tensor &output : outline.outputs)
    outputs.add({output.name, output.type});
  return inputs.section("inputs") + outputs.section("outputs") +
         open.section("open dims, with sizes to try");
}

std::string weightsAndOps(const ModelOutline &outline, bool isImported = false) {
  WeightList weights;
  for (const ModelOutline::Weight &weight : outline.weights)
    weights.add(weight);
  Table ops("><"), unsupported("><<");
  for (const ModelOutline::OpCount &op : outline.ops) {
    if (op.supported)
      ops.add({std::to_string(op.count), op.name});
    else
      unsupported.add({std::to_string(op.count), op.name, "first at node " + quote(op.firstNode)});
  }
  return weights.section() + ops.section("ops") +
         unsupported.section(isImported ? "unsupported ops, which nothing needs"
                                        : "unsupported ops");
}

std::string faultSection(const std::string &fault) {
  Table table("<");
  if (!fault.empty())
    table.add({fault});
  return table.section("cannot be imported");
}

bool isBound(const ModelOutline &outline, const ImportOptions &options) {
  return !options.inputFlags().empty() ||
         llvm::none_of(outline.inputs, [](const auto &input) { return input.isOpen; });
}

bool isSupported(const ModelOutline &outline) {
  return llvm::all_of(outline.ops, [](const auto &op) { return op.supported; });
}

std::string describeOutline(const ModelOutline &outline, const Bytes &file, const std::string &path,
                            const ImportOptions &options, const Diagnostics &diagnostics) {
  // Only an import finds the real shapes, and an attribute or a type that is unsupported.
  std::string fault = outline.weightsError;
  if (fault.empty() && isBound(outline, options)) {
    try {
      const LoadedFile loaded = loadModel(file, path, options, diagnostics);
      return inputsAndOutputs(loaded.graphs.front()) + weightsAndOps(outline, true);
    } catch (const Error &error) {
      if (error.kind() != ErrorKind::Input)
        throw;
      fault = std::string_view(error.what()).substr(path.size() + std::strlen(": "));
    }
  }
  return declaredInputsAndOutputs(outline) + weightsAndOps(outline) + faultSection(fault);
}

/// Returns nothing for a kind of file that is better described from its graph.
std::optional<std::string> describeModel(const Bytes &file, const std::string &path,
                                         const ImportOptions &options,
                                         const Diagnostics &diagnostics) {
  const FileKind kind = kindOfFile(file.view());
  if (kind == FileKind::Onnx) {
    const ModelOutline outline = outlineOnnx(
        file, parentPath(path), options.gradientRules ? &*options.gradientRules : nullptr);
    return fmt::format("ONNX model, opset {}, from {}\n{}", outline.opset, quote(outline.producer),
                       describeOutline(outline, file, path, options, diagnostics));
  }
  if (kind == FileKind::Torch) {
    const ModelOutline outline = outlineTorch(file);
    return fmt::format("PyTorch exported program, from {}\n{}", quote(outline.producer),
                       describeOutline(outline, file, path, options, diagnostics));
  }
  if (kind != FileKind::MindIR)
    return std::nullopt;
  const ModelOutline outline = outlineMindIR(file, path);
  if (isBound(outline, options) && isSupported(outline))
    return std::nullopt;
  return fmt::format("MindIR model\n{}{}{}", declaredInputsAndOutputs(outline),
                     weightsAndOps(outline), faultSection(outline.weightsError));
}

} // namespace
} // namespace gradfuse::inspect

namespace gradfuse {

std::string describeFile(const std::string &path, const ImportOptions &options,
                         const Diagnostics &diagnostics) {
  const Bytes file = mapFile(path);
  if (const std::optional<std::string> model =
          withContext([&] { return path; },
                      [&] { return inspect::describeModel(file, path, options, diagnostics); }))
    return *model;
  std::string text;
  for (const Graph &graph : loadModel(file, path, options, diagnostics).graphs)
    text += (text.empty() ? "" : "\n") + inspect::describeGraph(graph);
  return text;
}

} // namespace gradfuse
