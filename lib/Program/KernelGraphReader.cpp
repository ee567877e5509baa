// Reads and checks kernel_graph.json.
#include "gradfuse/Program/KernelGraph.h"

#include "KernelGraphFormat.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace gradfuse {

namespace {

template <class T>
T wordFromJson(const Json &word, std::optional<T> (*parse)(std::string_view),
               std::string_view what) {
  const auto text = word.get<std::string>();
  if (const std::optional<T> found = parse(text))
    return *found;
  fail("{} is no known {}", quote(text), what);
}

std::optional<TensorRole> parseTensorRole(std::string_view name) {
  const auto *found = llvm::find(tensorRoleNames, name);
  return found == tensorRoleNames.end()
             ? std::nullopt
             : std::optional(static_cast<TensorRole>(found - tensorRoleNames.begin()));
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
    if (value.is_string() && value == fmt::format("{}", special))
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
  // GCC 12 destroys a nested braced list twice if a later initializer throws.
  TensorEntry tensor;
  tensor.name = entry.at("name").get<std::string>();
  tensor.role = wordFromJson(entry.at("role"), parseTensorRole, "role");
  Type &type = tensor.type;
  type.dtype = wordFromJson(entry.at("dtype"), parseDType, "element type");
  type.shape = listFromJson(entry.at("shape"));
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
  tensor.isShifted = entry.value("shifted", false) && type.rank() > 0;
  for (const Json &other : entry.value("other_names", Json::array()))
    tensor.otherNames.push_back({wordFromJson(other.at("kind"), parseOtherNameKind, "kind of name"),
                                 other.at("name").get<std::string>()});
  if (entry.contains("view_of"))
    tensor.viewOf = entry.at("view_of").get<std::string>();
  if (entry.contains("fill"))
    tensor.fill =
        isFloat(type.dtype)
            ? Literal::splat(type.dtype, type.shape, floatFromJson(entry.at("fill")))
            : Literal::ofIntegers(type.dtype, type.shape, integerFromJson(entry.at("fill")));
  return tensor;
}

std::vector<EntryLabel> labelsFromJson(const Json &entries) {
  if (entries.size() > mostEntries)
    fail("it lists {} entries, and the most is {}", entries.size(), mostEntries);
  std::vector<EntryLabel> labels;
  for (const Json &entry : entries) {
    EntryLabel &label = labels.emplace_back();
    entry.at("evaluates").get_to(label.evaluates);
    entry.at("dims").get_to(label.dims);
  }
  return labels;
}

class KernelGraphReader {
public:
  KernelGraph read(const Json &document) && {
    if (!document.is_object() || document.value("format", "") != kernelGraphTag)
      fail("this is no kernel graph of gradfuse");
    if (const std::int64_t version = integerFromJson(document.at("version"));
        version < 1 || version > kernelGraphVersion)
      fail("the kernel graph has version {}, and this gradfuse reads up to version {}; use a newer "
           "one, or compile again",
           version, kernelGraphVersion);
    graph_.target = wordFromJson(document.at("target"), parseTarget, "target");
    graph_.packsFrozenWeights = document.value("packs_frozen_weights", false);
    graph_.usesBatchStatistics = document.value("batch_statistics", false);
    if (document.contains("codegen"))
      graph_.codegen = wordFromJson(document.at("codegen"), parseCodegen, "code generator");
    if (document.contains("library"))
      graph_.library = wordFromJson(document.at("library"), parseMathLibrary, "library");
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
      const bool isNative = entry.at("op").get<std::string>() == nativeOpName;
      kernel.op = isNative ? Op::Fused : wordFromJson(entry.at("op"), parseOp, "op");
      kernel.inputs = knownNames(entry.at("inputs"));
      kernel.outputs = knownNames(entry.at("outputs"));
      kernel.bodyFile = isNative ? entry.at("body").get<std::string>() : entry.value("info", "");
      kernel.bytesMoved = integerFromJson(entry.value("bytes_moved", Json(0)));
      kernel.sources = entry.value("sources", std::vector<std::string>());
      kernel.isBackward = entry.value("backward", false);
      kernel.ops = entry.value("ops", "");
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

KernelGraph readKernelGraph(std::string_view json, std::vector<EntryLabel> *entries) {
  KernelGraph graph;
  readJson(json, [&](const Json &document) {
    graph = KernelGraphReader().read(document);
    if (entries != nullptr)
      *entries = labelsFromJson(document.value("entries", Json::array()));
  });
  return graph;
}

} // namespace gradfuse
