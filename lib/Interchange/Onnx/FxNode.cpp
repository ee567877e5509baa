#include "Onnx/FxNode.h"

#include "Common/Wire.h"
#include "Onnx/Fields.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::onnx {
namespace {

/// The text is like: %y : [num_users=1] = call_function[target=torch.ops.aten.mul.Tensor](args =
/// (%x, 2), kwargs = {})
void parseFxNode(llvm::StringRef text, FxNode &node) {
  node.name = text.split(' ').first.ltrim('%');
  node.op = text.split("target=torch.ops.aten.").second.split('.').first;
  const llvm::StringRef arguments = text.split("(args = (").second;
  int depth = 0;
  for (std::size_t start = 0, at = 0; at < arguments.size() && depth >= 0; ++at) {
    const char letter = arguments[at];
    depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
    if (depth < 0 || (depth == 0 && letter == ',')) {
      node.arguments.push_back(arguments.slice(start, at).trim());
      start = at + 1;
    }
  }
}

} // namespace

llvm::StringRef FxNode::referenceAt(std::size_t position) const {
  llvm::StringRef argument = position < arguments.size() ? arguments[position] : "";
  return argument.consume_front("%") ? argument : "";
}

llvm::SmallVector<llvm::StringRef> FxNode::references() const {
  llvm::SmallVector<llvm::StringRef> names;
  for (const llvm::StringRef argument : arguments)
    for (const llvm::StringRef part : llvm::drop_begin(llvm::split(argument, '%')))
      names.push_back(part.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; }));
  return names;
}

FxNode fxNodeOf(const ModelNode &node) {
  FxNode origin;
  forEachField(node.message, [&](const Field &field) {
    if (field.number() != NodeProto::Metadata)
      return;
    const Entry entry(field.bytes());
    if (entry.key == "pkg.torch.onnx.fx_node")
      parseFxNode(entry.value, origin);
    else if (entry.key == "pkg.onnxscript.rewriter.rule_name")
      origin.rule = entry.value;
    // The exporter runs a region as generated code, which is then all that the trace shows.
    else if (entry.key == "pkg.torch.onnx.stack_trace")
      origin.isInRegion = entry.value.starts_with("File \"<eval_with_key>") &&
                          llvm::StringRef(entry.value).contains("= torch.ops.");
  });
  return origin;
}

FxSignature::FxSignature(const ModelGraph &graph) {
  // Each line is like: p_fc_weight: PARAMETER target='fc.weight'
  for (const llvm::StringRef line : llvm::split(graph.signature, '\n')) {
    const auto [placeholder, rest] = line.split(": ");
    const Attribute attribute{rest.split('\'').second.split('\'').first, rest.split(' ').first};
    if (attribute.kind == "USER_INPUT")
      userInputs_.push_back(placeholder);
    if (attribute.kind == "USER_OUTPUT")
      userOutputs_.push_back(placeholder);
    if (attribute.target.empty() || attribute.kind.contains("MUTATION"))
      continue;
    attributes_[placeholder] = attribute;
    placeholders_[attribute.target] = placeholder;
    if (attribute.isParameter())
      parameters_.push_back(attribute.target);
  }
}

const FxSignature::Attribute *FxSignature::find(llvm::StringRef placeholder) const {
  const auto found = attributes_.find(placeholder);
  return found == attributes_.end() ? nullptr : &found->second;
}

bool FxSignature::isParameter(llvm::StringRef target) const {
  const Attribute *attribute = find(placeholderOf(target));
  return attribute != nullptr && attribute->isParameter();
}

Folding::Folding(const ModelGraph &graph, const FxSignature &signature, std::string_view name) {
  const auto found = graph.provenance.find(name);
  if (found == graph.provenance.end() || found->second.foldedFrom.empty())
    return;
  for (llvm::StringRef part :
       llvm::split(llvm::StringRef(found->second.foldedFrom).trim("[]"), ',')) {
    part = part.trim(" '");
    const bool isKnown =
        signature.isParameter(part) ||
        (graph.provenance.contains(part) && graph.provenance.at(part).kind == "PARAMETER");
    (isKnown ? parameters : steps).push_back(part);
  }
  steps.push_back(name);
}

bool Folding::onlyRearranges() const {
  // A "val" is a step within one op, such as the Transpose of a Linear's weight.
  constexpr std::array ops{
      "val",          "t",       "transpose", "permute", "numpy_t",   "view",
      "_unsafe_view", "reshape", "flatten",   "squeeze", "unsqueeze", "clone",
      "contiguous",   "alias",   "slice",     "select",  "split",     "split_with_sizes",
      "chunk",        "getitem", "cat",       "flip",    "_to_copy",  "to"};
  return llvm::all_of(
      steps, [&](llvm::StringRef step) { return llvm::is_contained(ops, opOfFxName(step)); });
}

} // namespace gradfuse::onnx
