#include "Torch/Program.h"

#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

namespace gradfuse::torch {
namespace {

constexpr std::int64_t knownSchema = 8, stridedLayout = 7;

const std::string &textOf(const Json &json) { return json.get_ref<const std::string &>(); }
const Json::array_t &listOf(const Json &json) { return json.get_ref<const Json::array_t &>(); }

std::int64_t integerOf(const Json &json) {
  if (!json.is_number_integer())
    fail("malformed JSON: expected an integer, but found {}", json.type_name());
  return json.get<std::int64_t>();
}

/// A union is an object with one member.
std::pair<llvm::StringRef, const Json &> choiceOf(const Json &json) {
  if (!json.is_object() || json.size() != 1)
    fail("malformed JSON: expected an object with one member");
  return {json.begin().key(), json.begin().value()};
}

SymbolicInt readSymbolic(const Json &json) {
  const auto [kind, value] = choiceOf(json);
  if (kind == "as_int")
    return {integerOf(value)};
  if (kind != "as_expr")
    return {0, value.dump()};
  const auto hint = value.find("hint");
  const bool hasExample = hint != value.end() && hint->contains("as_int");
  return {hasExample ? integerOf(hint->at("as_int")) : 0, textOf(value.at("expr_str"))};
}

TensorMeta readTensorMeta(const Json &json) {
  TensorMeta meta{.scalarType = integerOf(json.at("dtype")),
                  .offset = readSymbolic(json.at("storage_offset")),
                  .requiresGrad = json.at("requires_grad").get<bool>(),
                  .isDense = integerOf(json.at("layout")) == stridedLayout};
  for (const Json &size : listOf(json.at("sizes")))
    meta.sizes.push_back(readSymbolic(size));
  for (const Json &stride : listOf(json.at("strides")))
    meta.strides.push_back(readSymbolic(stride));
  if (meta.isDense && meta.strides.size() != meta.sizes.size())
    fail("a tensor has {} sizes, but {} strides", meta.sizes.size(), meta.strides.size());
  return meta;
}

/// JSON has no infinity, so those are strings.
double realOf(const Json &json) {
  if (!json.is_string())
    return json.get<double>();
  return textOf(json) == "Infinity"    ? HUGE_VAL
         : textOf(json) == "-Infinity" ? -HUGE_VAL
                                       : std::nan("");
}

FxGraph readGraph(const Json &json, int depth);

Value readValue(llvm::StringRef kind, const Json &json, int depth) {
  if (kind == "as_none")
    return {};
  if (kind == "as_tensor")
    return {Reference{textOf(json.at("name"))}};
  if (kind == "as_name")
    return {Reference{textOf(json)}};
  if (kind == "as_int" || kind == "as_scalar_type")
    return {integerOf(json)};
  if (kind == "as_float")
    return {realOf(json)};
  if (kind == "as_bool")
    return {json.get<bool>()};
  if (kind == "as_string")
    return {textOf(json)};
  if (kind == "as_graph")
    return {std::make_shared<const FxGraph>(readGraph(json.at("graph"), depth + 1))};
  if (json.is_array() && std::string_view(kind).ends_with("s")) {
    Value::List list;
    for (const Json &element : json)
      list.push_back(readValue(kind.drop_back(), element, depth));
    return {std::move(list)};
  }
  if (!std::string_view(kind).starts_with("as_sym_") && kind != "as_optional_tensor")
    return {Opaque{kind.str()}};
  const auto [innerKind, inner] = choiceOf(json);
  return readValue(innerKind, inner, depth);
}

Value readArgument(const Json &json, int depth = 0) {
  const auto [kind, value] = choiceOf(json);
  return readValue(kind, value, depth);
}

void appendResultNames(const Value &value, std::vector<std::string> &names) {
  if (const auto *list = value.as<Value::List>())
    for (const Value &element : *list)
      appendResultNames(element, names);
  else
    names.push_back(value.as<Reference>() ? value.as<Reference>()->name : "");
}

/// A stack trace has two lines for each frame: its place, and its source text.
bool callsAutogradFunction(llvm::StringRef trace) {
  for (bool callerApplies = false; !trace.empty();) {
    const auto [line, rest] = trace.split('\n');
    if (!std::string_view(line.ltrim()).starts_with("File \""))
      callerApplies |= line.contains(".apply(");
    else if (line.contains("autograd_function.py") ||
             (std::exchange(callerApplies, false) &&
              std::string_view(line).ends_with("in forward")))
      return true;
    trace = rest;
  }
  return false;
}

void readProvenance(const Json &metadata, FxNode &node) {
  const auto entry = [&](const char *key) -> llvm::StringRef {
    const auto found = metadata.find(key);
    return found == metadata.end() ? llvm::StringRef() : textOf(*found);
  };
  constexpr llvm::StringLiteral region = "wrap_with_set_grad_enabled";
  const llvm::StringRef function = entry("torch_fn").rsplit('.').second;
  node.wasDetached =
      function.rtrim('_') == "detach" ||
      (node.op != region && (function == region || entry("from_node").contains(region)));
  // The first name there is that of the node before decomposition, such as "add_" or "add__1".
  const llvm::StringRef former = entry("from_node").split(R"("name": ")").second.split('"').first;
  const std::string_view stem = former.rtrim("0123456789");
  node.wasInPlace = !node.op.ends_with('_') &&
                    stem.ends_with(stem.size() < former.size() ? "__" : "_") &&
                    !stem.starts_with("detach");
  if (llvm::StringRef target = entry("from_node").split(R"("target": ")").second;
      target.consume_front("aten."))
    node.formerOp = target.split('.').first;
  node.hadOwnGradient = callsAutogradFunction(entry("stack_trace"));
}

FxNode readNode(const Json &json, int depth) {
  FxNode node;
  llvm::StringRef target = textOf(json.at("target"));
  if (target.consume_front("torch.ops.aten.")) {
    node.overload = target.split('.').second;
    target = target.split('.').first;
  }
  for (const llvm::StringRef prefix :
       {"torch.ops.higher_order.", "torch.ops.", "_operator.", "torch."})
    target.consume_front(prefix);
  node.op = target;
  for (const Json &input : listOf(json.at("inputs")))
    node.arguments.push_back({textOf(input.at("name")), readArgument(input.at("arg"), depth)});
  for (const Json &output : listOf(json.at("outputs")))
    appendResultNames(readArgument(output, depth), node.results);
  // Older releases do not name their nodes.
  const auto name = json.find("name");
  node.name = name != json.end() && name->is_string() ? textOf(*name)
              : node.results.empty()                  ? node.op
                                                      : node.results.front();
  readProvenance(json.at("metadata"), node);
  return node;
}

FxGraph readGraph(const Json &json, int depth) {
  if (depth > limits::nesting)
    fail("subgraphs nest more than {} deep; flatten the model's control flow", limits::nesting);
  if (std::ssize(listOf(json.at("nodes"))) > limits::torchNodes)
    fail("a graph has more than the limit of {} nodes; split the model", limits::torchNodes);
  FxGraph graph;
  for (const Json &input : listOf(json.at("inputs")))
    graph.inputs.push_back(readArgument(input, depth));
  for (const Json &output : listOf(json.at("outputs")))
    graph.outputs.push_back(readArgument(output, depth));
  for (const Json &node : json.at("nodes"))
    graph.nodes.push_back(readNode(node, depth));
  for (const auto &entry : json.at("tensor_values").items())
    graph.tensors[entry.key()] = readTensorMeta(entry.value());
  for (const auto &[key, dtype] :
       {std::pair("sym_int_values", DType::Int64), std::pair("sym_bool_values", DType::Bool),
        std::pair("sym_float_values", DType::Float64)})
    if (json.contains(key))
      for (const auto &entry : json.at(key).items())
        graph.numbers[entry.key()] = {dtype, readSymbolic(entry.value())};
  return graph;
}

/// Empty for an argument that is no tensor and no symbol.
std::string placeholderOf(const Json &spec) {
  const Json &argument = spec.at("arg");
  if (argument.contains("name"))
    return textOf(argument.at("name"));
  const Value value = readArgument(argument);
  return value.as<Reference>() ? value.as<Reference>()->name : "";
}

void readInputSpec(const Json &json, std::vector<InputSpec> &inputs) {
  using enum InputSpec::Kind;
  const auto [kind, spec] = choiceOf(json);
  if (kind == "parameter")
    inputs.push_back({Parameter, placeholderOf(spec), textOf(spec.at("parameter_name"))});
  else if (kind == "buffer")
    inputs.push_back({spec.at("persistent").get<bool>() ? Buffer : TransientBuffer,
                      placeholderOf(spec), textOf(spec.at("buffer_name"))});
  else if (kind == "tensor_constant")
    inputs.push_back({Constant, placeholderOf(spec), textOf(spec.at("tensor_constant_name"))});
  else if (kind == "user_input" && !placeholderOf(spec).empty())
    inputs.push_back({Input, placeholderOf(spec)});
  else if (kind != "user_input" && kind != "constant_input")
    fail("the model has an input of the kind {}, which is not supported; give it only tensors",
         quote(kind));
}

/// A name for each leaf of the tree that `forward` returns. It is empty unless the leaf is in a
/// dict.
void appendLeafNames(const Json &tree, const std::string &path, std::vector<std::string> &names) {
  if (tree.at("type").is_null())
    return names.push_back(path);
  const Json &context = tree.at("context");
  std::vector<std::string> keys;
  if (context.is_string() && textOf(context).starts_with("[\""))
    readJson(textOf(context), [&](const Json &list) {
      for (const Json &key : list)
        keys.push_back(key.is_string() ? textOf(key) : "");
    });
  const Json::array_t &children = listOf(tree.at("children_spec"));
  for (std::size_t index = 0; index < children.size(); ++index) {
    const bool hasKey = keys.size() == children.size();
    const std::string step = hasKey ? keys[index] : std::to_string(index);
    appendLeafNames(children[index],
                    !path.empty() ? fmt::format("{}.{}", path, step)
                    : hasKey      ? step
                                  : "",
                    names);
  }
}

std::vector<OutputSpec> readOutputSpecs(const Json &module) {
  std::vector<std::string> keys;
  if (const Json &calls = module.at("module_call_graph");
      !calls.empty() && !calls.at(0).at("signature").is_null())
    readJson(textOf(calls.at(0).at("signature").at("out_spec")),
             [&](const Json &spec) { appendLeafNames(spec.at(1), "", keys); });
  std::vector<OutputSpec> outputs;
  std::size_t leaf = 0;
  for (const Json &json : listOf(module.at("signature").at("output_specs"))) {
    const auto [kind, spec] = choiceOf(json);
    if (kind == "buffer_mutation" || kind == "parameter_mutation")
      outputs.push_back(
          {placeholderOf(spec), textOf(spec.at(kind.split('_').first.str() + "_name")), true});
    else if (kind == "user_output")
      outputs.push_back({placeholderOf(spec), leaf < keys.size() ? keys[leaf++] : ""});
    else if (kind != "user_input_mutation")
      fail("the model has an output of the kind {}, which is not supported; export only its "
           "forward pass",
           quote(kind));
  }
  return outputs;
}

std::optional<std::int64_t> boundOf(const Json &json) {
  return json.is_number_integer() ? std::optional(integerOf(json)) : std::nullopt;
}

} // namespace

Program readProgram(std::string_view json) {
  Program program;
  readJson(json, [&](const Json &document) {
    program.torchVersion = textOf(document.at("torch_version"));
    if (const std::int64_t major = integerOf(document.at("schema_version").at("major"));
        major != knownSchema)
      fail("PyTorch {} wrote version {} of its format, and gradfuse reads version {}; export the "
           "model with another release",
           quote(program.torchVersion), major, knownSchema);
    const Json &module = document.at("graph_module");
    program.graph = readGraph(module.at("graph"), 0);
    for (const Json &spec : listOf(module.at("signature").at("input_specs")))
      readInputSpec(spec, program.inputs);
    program.outputs = readOutputSpecs(module);
    for (const auto &entry : document.at("range_constraints").items())
      program.ranges[entry.key()] = {boundOf(entry.value().at("min_val")),
                                     boundOf(entry.value().at("max_val"))};
    program.guards = document.value("guards_code", std::vector<std::string>());
  });
  return program;
}

Payloads readPayloads(std::string_view json) {
  Payloads payloads;
  readJson(json, [&](const Json &document) {
    for (const auto &entry : document.at("config").items()) {
      Payload &payload = payloads[entry.key()];
      payload = {textOf(entry.value().at("path_name")), entry.value().at("use_pickle").get<bool>()};
      if (!payload.isPickled)
        payload.meta = readTensorMeta(entry.value().at("tensor_meta"));
    }
  });
  return payloads;
}

std::int64_t TensorMeta::elementType() const {
  static constexpr auto numbers = std::to_array<std::pair<int, int>>(
      {{1, 2},   {2, 3},   {3, 5},   {4, 6},   {5, 7},   {6, 10}, {7, 1},
       {8, 11},  {10, 14}, {11, 15}, {12, 9},  {13, 16}, {28, 4}, {29, 17},
       {30, 19}, {31, 18}, {32, 20}, {33, 24}, {34, 12}, {35, 13}});
  for (const auto &[inTorch, inOnnx] : numbers)
    if (inTorch == scalarType)
      return inOnnx;
  return 0;
}

const TensorMeta &metaOf(const FxGraph &graph, std::string_view name) {
  const auto found = graph.tensors.find(name);
  if (found == graph.tensors.end())
    fail("the file does not declare the tensor {}; export the model again", quote(name));
  return found->second;
}

void forEachNode(const FxGraph &graph,
                 llvm::function_ref<void(const FxGraph &, const FxNode &)> visit) {
  for (const FxNode &node : graph.nodes) {
    visit(graph, node);
    for (const Argument &argument : node.arguments)
      if (const auto *subgraph = argument.value.as<std::shared_ptr<const FxGraph>>())
        forEachNode(**subgraph, visit);
  }
}

} // namespace gradfuse::torch
