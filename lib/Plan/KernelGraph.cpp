// kernel_graph.json, in both directions.
#include "gradfuse/Plan/KernelGraph.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace gradfuse {

namespace {

constexpr std::string_view formatTag = "gradfuse-kernel-graph";
constexpr std::array<std::string_view, 6> roleNames{"input",    "weight", "state",
                                                    "constant", "temp",   "output"};

using TypesByName = llvm::StringMap<const Type *>;

Json listToJson(IntsRef values) { return Json::array_t(values.begin(), values.end()); }

/// JSON has no infinity or NaN, so those are strings.
Json floatToJson(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

Json attrToJson(const Attr &attr) {
  const AttrValue &value = attr.value;
  switch (attr.key->kind) {
  case AttrKind::Bool:
    return true;
  case AttrKind::Int:
    return std::get<std::int64_t>(value);
  case AttrKind::Float:
    return floatToJson(std::get<double>(value));
  case AttrKind::IntList:
    return listToJson(std::get<Ints>(value));
  case AttrKind::DType:
    return dtypeName(std::get<DType>(value));
  case AttrKind::ScatterMode:
    return scatterModeName(std::get<ScatterMode>(value));
  case AttrKind::String:
    return std::get<std::string>(value);
  case AttrKind::Tensor:
    break;
  }
  failInternal("a kernel has a tensor as an attribute");
}

Json tensorToJson(const TensorEntry &tensor) {
  const Type &type = tensor.type;
  Json entry;
  entry["name"] = tensor.name;
  entry["dtype"] = dtypeName(type.dtype);
  entry["shape"] = listToJson(type.shape);
  entry["format"] = formatName(type.layout.format);
  entry["device_shape"] = listToJson(deviceShape(type));
  entry["bytes"] = deviceBytes(type);
  entry["role"] = roleName(tensor.role);
  if (tensor.offset)
    entry["offset"] = *tensor.offset;
  if (tensor.classes)
    entry["classes"] = *tensor.classes;
  if (tensor.viewOf)
    entry["view_of"] = *tensor.viewOf;
  if (type.layout.groups != 1)
    entry["groups"] = type.layout.groups;
  if (!type.layout.reshapeType.empty())
    entry["reshape_type"] = type.layout.reshapeType.str();
  if (type.layout.lowered)
    entry["lowered"] = true;
  if (tensor.fill)
    entry["fill"] = isFloat(type.dtype) ? floatToJson(tensor.fill->doubleAt(0))
                                        : Json(tensor.fill->integerAt(0));
  return entry;
}

/// TransData calls the default format by the axes of the format on its other side.
std::string_view transDataFormat(Format format, Format other) {
  if (format != Format::Default)
    return formatName(format);
  return other == Format::NDC1HWC0 || other == Format::FractalZ3D ? "NCDHW" : "NCHW";
}

Json attrsToJson(const KernelEntry &kernel, const TypesByName &types) {
  Json attrs = Json::object();
  for (const AttrKey<bool> *key :
       {&attr::transposeA, &attr::transposeB, &attr::keepDims, &attr::isTraining})
    if (findAttr(kernel.op, key->name))
      attrs[std::string(key->name)] = false;
  for (const Attr &attr : kernel.attrs)
    attrs[std::string(attr.key->name)] = attrToJson(attr);
  if (kernel.op == Op::TransData) {
    const Format from = types.lookup(kernel.inputs.front())->layout.format;
    const Format to = types.lookup(kernel.outputs.front())->layout.format;
    attrs["src_format"] = transDataFormat(from, to);
    attrs["dst_format"] = transDataFormat(to, from);
  }
  return attrs;
}

Json kernelsToJson(llvm::ArrayRef<KernelEntry> kernels, const TypesByName &types) {
  Json list = Json::array();
  for (const KernelEntry &kernel : kernels) {
    Json &entry = list.emplace_back();
    entry["name"] = kernel.name;
    entry["op"] = opName(kernel.op);
    entry["attrs"] = attrsToJson(kernel, types);
    entry["inputs"] = kernel.inputs;
    entry["outputs"] = kernel.outputs;
    entry["sources"] = kernel.sources;
    entry["bytes_moved"] = kernel.bytesMoved;
    if (!kernel.info.empty())
      entry["info"] = kernel.info;
    for (const BlockEntry &block : kernel.blocks) {
      entry["blocks"].push_back(kernelsToJson(block.kernels, types));
      entry["block_inputs"].push_back(block.parameters);
      entry["block_outputs"].push_back(block.results);
    }
  }
  return list;
}

template <class T>
T wordFromJson(const Json &word, std::optional<T> (*parse)(std::string_view),
               std::string_view what) {
  const auto text = word.get<std::string>();
  if (const std::optional<T> found = parse(text))
    return *found;
  fail("{} is no known {}", quote(text), what);
}

std::optional<TensorRole> parseTensorRole(std::string_view name) {
  const auto *found = llvm::find(roleNames, name);
  return found == roleNames.end()
             ? std::nullopt
             : std::optional(static_cast<TensorRole>(found - roleNames.begin()));
}

std::int64_t integerFromJson(const Json &value) {
  if (!value.is_number_integer())
    fail("expected an integer, found {}", quote(compactJson(value)));
  return value.get<std::int64_t>();
}

Ints listFromJson(const Json &list) {
  Ints values;
  for (const Json &value : list.get_ref<const Json::array_t &>())
    values.push_back(integerFromJson(value));
  return values;
}

double floatFromJson(const Json &value) {
  for (const double special : {HUGE_VAL, -HUGE_VAL, std::nan(""), -std::nan("")})
    if (value.is_string() && value == floatToJson(special))
      return special;
  return value.get<double>();
}

AttrValue attrFromJson(AttrKind kind, const Json &value) {
  switch (kind) {
  case AttrKind::Bool:
    return value.get<bool>();
  case AttrKind::Int:
    return integerFromJson(value);
  case AttrKind::Float:
    return floatFromJson(value);
  case AttrKind::IntList:
    return listFromJson(value);
  case AttrKind::DType:
    return wordFromJson(value, parseDType, "element type");
  case AttrKind::ScatterMode:
    return wordFromJson(value, parseScatterMode, "reduction");
  case AttrKind::String:
    return value.get<std::string>();
  case AttrKind::Tensor:
    break;
  }
  fail("a kernel cannot have a tensor as an attribute");
}

TensorEntry tensorFromJson(const Json &entry) {
  TensorEntry tensor{entry.at("name").get<std::string>(),
                     {wordFromJson(entry.at("dtype"), parseDType, "element type"),
                      listFromJson(entry.at("shape"))},
                     wordFromJson(entry.at("role"), parseTensorRole, "role")};
  Type &type = tensor.type;
  type.layout = {wordFromJson(entry.at("format"), parseFormat, "format"),
                 entry.value("lowered", false), ReshapeType(entry.value("reshape_type", "")),
                 static_cast<std::int32_t>(integerFromJson(entry.value("groups", Json(1))))};
  if (integerFromJson(entry.at("bytes")) != deviceBytes(type) ||
      listFromJson(entry.at("device_shape")) != deviceShape(type))
    fail("the tensor {} does not have the device shape and size of {}", quote(tensor.name),
         toString(type));
  if (entry.contains("offset"))
    tensor.offset = integerFromJson(entry.at("offset"));
  if (entry.contains("classes"))
    tensor.classes = integerFromJson(entry.at("classes"));
  if (entry.contains("view_of"))
    tensor.viewOf = entry.at("view_of").get<std::string>();
  if (entry.contains("fill"))
    tensor.fill =
        isFloat(type.dtype)
            ? Literal::splat(type.dtype, type.shape, floatFromJson(entry.at("fill")))
            : Literal::ofIntegers(type.dtype, type.shape, integerFromJson(entry.at("fill")));
  return tensor;
}

class KernelGraphReader {
public:
  KernelGraph read(const Json &document) && {
    if (!document.is_object() || document.value("format", "") != formatTag)
      fail("this is no kernel graph of gradfuse");
    if (const std::int64_t version = integerFromJson(document.at("version"));
        version < 1 || version > kernelGraphVersion)
      fail("the kernel graph has version {}, and this gradfuse reads up to version {}; use a newer "
           "one, or compile again",
           version, kernelGraphVersion);
    graph_.target = wordFromJson(document.at("target"), parseTarget, "target");
    graph_.arenaBytes = elementCount(integerFromJson(document.at("arena_bytes")));
    for (const Json &entry : document.at("tensors"))
      addTensor(tensorFromJson(entry));
    graph_.kernels = readKernels(document.at("kernels"));
    for (const Json &pair : document.at("ref_pairs"))
      graph_.refPairs.push_back({knownName(pair.at("output")), knownName(pair.at("origin"))});
    for (const Json &output : document.at("outputs"))
      graph_.outputs.push_back(
          {output.at("name").get<std::string>(), knownName(output.at("tensor"))});
    return std::move(graph_);
  }

private:
  void addTensor(TensorEntry tensor) {
    if (tensor.viewOf)
      knownName(*tensor.viewOf);
    if (!names_.insert(tensor.name).second)
      fail("two tensors are named {}", quote(tensor.name));
    if (tensor.offset &&
        (*tensor.offset < 0 || *tensor.offset > graph_.arenaBytes - deviceBytes(tensor.type)))
      fail("the tensor {} lies outside the arena", quote(tensor.name));
    graph_.tensors.push_back(std::move(tensor));
  }

  std::string knownName(const Json &name) const {
    auto text = name.get<std::string>();
    if (!names_.contains(text))
      fail("the tensor {} is not defined before its use", quote(text));
    return text;
  }

  std::vector<std::string> knownNames(const Json &list) const {
    std::vector<std::string> names;
    for (const Json &name : list)
      names.push_back(knownName(name));
    return names;
  }

  std::vector<KernelEntry> readKernels(const Json &list) const {
    std::vector<KernelEntry> kernels;
    for (const Json &entry : list) {
      KernelEntry &kernel = kernels.emplace_back();
      kernel.name = entry.at("name").get<std::string>();
      kernel.op = wordFromJson(entry.at("op"), parseOp, "op");
      kernel.inputs = knownNames(entry.at("inputs"));
      kernel.outputs = knownNames(entry.at("outputs"));
      kernel.info = entry.value("info", "");
      kernel.bytesMoved = integerFromJson(entry.value("bytes_moved", Json(0)));
      kernel.sources = entry.value("sources", std::vector<std::string>());
      for (const auto &[name, value] : entry.at("attrs").get_ref<const Json::object_t &>()) {
        if (const AttrSpec *key = findAttr(kernel.op, name))
          kernel.attrs.set(Attr::dynamic(*key, attrFromJson(key->kind, value)));
        else if (name != "src_format" && name != "dst_format")
          fail("the kernel {} has the unknown attribute {}", quote(kernel.name), quote(name));
      }
      for (std::size_t index = 0; entry.contains("blocks") && index < entry.at("blocks").size();
           ++index)
        kernel.blocks.push_back({knownNames(entry.at("block_inputs").at(index)),
                                 knownNames(entry.at("block_outputs").at(index)),
                                 readKernels(entry.at("blocks").at(index))});
    }
    return kernels;
  }

  KernelGraph graph_;
  llvm::StringSet<> names_;
};

} // namespace

std::string_view roleName(TensorRole role) { return roleNames[static_cast<std::size_t>(role)]; }

std::string writeKernelGraph(const KernelGraph &graph) {
  Json document;
  document["format"] = formatTag;
  document["version"] = kernelGraphVersion;
  document["target"] = targetInfo(graph.target).name;
  document["arena_bytes"] = graph.arenaBytes;
  for (const char *list : {"tensors", "ref_pairs", "outputs"})
    document[list] = Json::array();
  TypesByName types;
  for (const TensorEntry &tensor : graph.tensors) {
    types[tensor.name] = &tensor.type;
    document["tensors"].push_back(tensorToJson(tensor));
  }
  document["kernels"] = kernelsToJson(graph.kernels, types);
  for (const RefPair &pair : graph.refPairs)
    document["ref_pairs"].push_back({{"output", pair.output}, {"origin", pair.origin}});
  for (const OutputEntry &output : graph.outputs)
    document["outputs"].push_back({{"name", output.name}, {"tensor", output.tensor}});
  return layOutJson(document, 2);
}

KernelGraph readKernelGraph(std::string_view json) {
  KernelGraph graph;
  readJson(json, [&](const Json &document) { graph = KernelGraphReader().read(document); });
  return graph;
}

} // namespace gradfuse
