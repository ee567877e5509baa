// From JSON text to documents. Old spellings of the structure end here; those of ops in
// ReadOps.cpp.
#include "Document.h"

#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <nlohmann/json.hpp>

namespace gradfuse::akg {
namespace {

/// Null for a missing key too.
const Json &optionalMember(const Json &object, const char *key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

const Json &member(const Json &object, const char *key) {
  if (!object.contains(key))
    fail("the key '{}' is missing", key);
  return object[key];
}

/// The entries of a list, or of the lists in it. Null has none.
std::vector<const Json *> flattened(const Json &list) {
  std::vector<const Json *> entries;
  for (const Json &entry : list) {
    if (!entry.is_array())
      entries.push_back(&entry);
    else
      for (const Json &inner : entry)
        entries.push_back(&inner);
  }
  return entries;
}

bool isInt32(const Json &value) {
  return value.is_number_integer() && value.get<double>() >= INT32_MIN &&
         value.get<double>() <= INT32_MAX;
}

bool isInt32List(const Json &value) { return value.is_array() && llvm::all_of(value, isInt32); }

Ints parseIntegers(const Json &object, const char *key) {
  const Json &list = member(object, key);
  if (!isInt32List(list))
    fail("'{}' must be a list of 32-bit integers", key);
  Ints values;
  for (const Json &value : list)
    values.push_back(value.get<std::int64_t>());
  return values;
}

Type parseTensorType(const Json &desc) {
  const auto dtypeText = member(desc, "data_type").get<std::string>();
  const std::optional<DType> dtype = parseDType(dtypeText);
  if (!dtype)
    fail("the data type {} is not supported", quote(dtypeText));
  const auto formatText = desc.value("format", std::string(formatName(Format::Default)));
  const std::optional<Format> format = parseFormat(formatText);
  if (!format)
    fail("the format {} is not supported", quote(formatText));
  const Shape shape = parseIntegers(desc, "shape");
  if (shape.size() > maxRank || llvm::any_of(shape, [](std::int64_t dim) { return dim < 0; }))
    fail("the shape {} must be static, with at most {} dims", toString(shape), maxRank);
  elementCount(shape); // Refuses a tensor that is too large.
  return describedType(*dtype, shape, *format);
}

Literal parseInlineValue(const Json &value, DType dtype) {
  if (value.is_boolean())
    return Literal::splat(dtype, {}, value.get<bool>());
  if (value.is_number_integer() && isInteger(dtype))
    return Literal::ofIntegers(dtype, {}, {value.get<std::int64_t>()});
  return Literal::splat(dtype, {}, value.get<double>());
}

/// Attributes of other types are bookkeeping: an op that needs one reports it as missing.
void addAttr(const std::string &name, const Json &holder, std::vector<AttrDesc> &attrs) {
  const Json &value = optionalMember(holder, "value");
  if (value.is_boolean())
    attrs.push_back({name, value.get<bool>()});
  else if (isInt32(value))
    attrs.push_back({name, value.get<std::int64_t>()});
  else if (value.is_number())
    attrs.push_back({name, value.get<double>()});
  else if (value.is_string())
    attrs.push_back({name, value.get<std::string>()});
  else if (isInt32List(value))
    attrs.push_back({name, parseIntegers(holder, "value")});
}

/// From version 2 on, a kernel gives these attributes as an op's inputs, from `position` on.
struct AttrInputs {
  std::string_view op;
  std::size_t position;
  std::array<std::string_view, 3> names;
};
constexpr auto attrInputs = std::to_array<AttrInputs>({
    {"BroadcastTo", 1, {"shape"}},
    {"Cast", 1, {"dst_type"}},
    {"CumSum", 1, {"axis"}},
    {"ExpandDims", 1, {"axis"}},
    {"Gather", 2, {"axis"}},
    {"OneHot", 1, {"depth"}},
    {"ReduceMax", 1, {"axis"}},
    {"ReduceMin", 1, {"axis"}},
    {"ReduceProd", 1, {"axis"}},
    {"ReduceSum", 1, {"axis"}},
    {"Reshape", 1, {"shape"}},
    {"StridedSlice", 1, {"begin", "end", "strides"}},
    {"Tile", 1, {"multiples"}},
    {"Transpose", 1, {"perm"}},
    {"UnsortedSegmentSum", 2, {"num_segments"}},
});

/// The attribute that an op's input stands for in version 2; empty for a tensor.
std::string_view attrOfInput(std::string_view op, std::size_t position) {
  for (const AttrInputs &row : attrInputs)
    if (row.op == op && position >= row.position && position - row.position < row.names.size())
      return row.names[position - row.position];
  return {};
}

/// The pass that made a kernel stands before the hash in its name.
std::string tagOfName(llvm::StringRef name) {
  const llvm::StringRef graph = name.rsplit('_').first;
  for (const char *tag : {"split", "atomic_add", "atomic_clean"})
    if (graph.take_back(std::string_view(tag).size()) == tag)
      return tag;
  return {};
}

class KernelParser {
public:
  Document parse(const Json &kernel) && {
    document_.name = member(kernel, "op").get<std::string>();
    parseVersion(optionalMember(kernel, "version"));
    document_.tag = tagOfName(document_.name);
    parseProcess(member(kernel, "process").get<std::string>());
    if (!kernel.contains("op_desc"))
      fail("this is not a composite kernel: it has no 'op_desc'");
    for (const Json *input : flattened(member(kernel, "input_desc")))
      document_.inputs.push_back(define(*input));
    for (const Json &op : kernel["op_desc"])
      parseOpDesc(op);
    for (const Json *output : flattened(member(kernel, "output_desc")))
      parseOutput(*output);
    if (document_.outputs.empty())
      fail("the kernel has no outputs");
    const Json &stitch = optionalMember(kernel, "buffer_stitch");
    for (const Json *name : flattened(optionalMember(stitch, "stitch_op")))
      if (const auto found = defined_.find(name->get<std::string>()); found != defined_.end())
        document_.tensors[found->second].stitched = true;
    if (const Json &parallel = optionalMember(kernel, "parallel_fusion"); !parallel.is_null())
      parseParts(parallel);
    return std::move(document_);
  }

private:
  void parseVersion(const Json &version) {
    constexpr int newest = 2;
    if (!version.is_null() && (!isInt32(version) || version < 0 || version > newest))
      fail("the kernel has version {}, and gradfuse reads versions 0 to {}", compactJson(version),
           newest);
    hasAttrInputs_ = version == newest;
  }

  void parseProcess(const std::string &process) {
    const std::optional<TargetKind> target = parseTarget(process);
    if (!target)
      fail("the process {} is not aicore, cuda or cpu", quote(process));
    document_.target = *target;
  }

  static TensorDesc parseTensor(const Json &desc) {
    const auto name = member(desc, "tensor_name").get<std::string>();
    if (name.empty())
      fail("a 'tensor_name' is empty");
    return {
        withContext([&] { return "tensor " + quote(name); }, [&] { return parseTensorType(desc); }),
        name};
  }

  TensorId define(const Json &desc) {
    TensorDesc tensor = parseTensor(desc);
    if (!defined_.try_emplace(tensor.name, document_.tensors.size()).second)
      fail("tensor {} is defined twice", quote(tensor.name));
    return document_.add(std::move(tensor));
  }

  /// A use may give the tensor another shape or label than its definition, which is a Reshape.
  TensorId use(const Json &desc) {
    TensorDesc tensor = parseTensor(desc);
    if (const Json &value = optionalMember(desc, "value"); !value.is_null()) {
      tensor.value = parseInlineValue(value, tensor.type.dtype);
      return document_.add(std::move(tensor));
    }
    const auto found = defined_.find(tensor.name);
    if (found == defined_.end())
      fail("tensor {} is used before it is defined", quote(tensor.name));
    const Type &type = document_.type(found->second);
    if (type == tensor.type)
      return found->second;
    if (type.dtype != tensor.type.dtype || type.elements() != tensor.type.elements())
      fail("tensor {} is defined as {}, but used as {}", quote(tensor.name), toString(type),
           toString(tensor.type));
    const TensorId view = document_.add(std::move(tensor));
    document_.ops.push_back({.name = "Reshape", .inputs = {found->second}, .output = view});
    return view;
  }

  void parseOperands(llvm::ArrayRef<const Json *> inputs, OpDesc &op) {
    for (std::size_t position = 0; position < inputs.size(); ++position) {
      const std::string attr(hasAttrInputs_ ? attrOfInput(op.name, position) : "");
      if (attr.empty())
        op.inputs.push_back(use(*inputs[position]));
      else if (!inputs[position]->contains("value"))
        fail("its input {} gives '{}', and so must have a 'value'", position, attr);
      else if (op.name != "Cast") // Its number for a type repeats the type of the result.
        addAttr(attr, *inputs[position], op.attrs);
    }
  }

  void parseOpDesc(const Json &desc) {
    OpDesc op{member(desc, "name").get<std::string>()};
    withContext([&] { return "op " + quote(op.name); },
                [&] {
                  parseOperands(flattened(member(desc, "input_desc")), op);
                  const auto outputs = flattened(member(desc, "output_desc"));
                  if (outputs.size() != 1)
                    fail("it must have one output, but has {}", outputs.size());
                  op.output = define(*outputs[0]);
                  for (const Json &attr : optionalMember(desc, "attr"))
                    addAttr(member(attr, "name").get<std::string>(), attr, op.attrs);
                });
    document_.ops.push_back(std::move(op));
  }

  void parseOutput(const Json &desc) {
    const TensorId output = use(desc);
    if (!outputPositions_.try_emplace(document_.tensors[output].name, document_.outputs.size())
             .second)
      fail("the output {} is listed twice", quote(document_.tensors[output].name));
    document_.outputs.push_back(output);
  }

  void parseParts(const Json &parallel) {
    const Json &subGraphs = member(parallel, "sub_graph");
    document_.coreNum = parseIntegers(parallel, "core_num");
    if (!subGraphs.is_array() || subGraphs.size() != document_.coreNum.size())
      fail("'parallel_fusion' must have one 'core_num' for each 'sub_graph'");
    document_.parts.assign(document_.outputs.size(), -1);
    for (std::size_t part = 0; part < subGraphs.size(); ++part)
      for (const Json &name : subGraphs[part])
        if (const auto found = outputPositions_.find(name.get<std::string>());
            found != outputPositions_.end())
          document_.parts[found->second] = static_cast<std::int64_t>(part);
    if (llvm::is_contained(document_.parts, -1))
      fail("'parallel_fusion' must name each output in a 'sub_graph'");
  }

  Document document_;
  bool hasAttrInputs_ = false;
  llvm::StringMap<TensorId> defined_;
  llvm::StringMap<std::size_t> outputPositions_;
};

} // namespace

std::vector<Document> parseDocuments(std::string_view json) {
  std::vector<Document> documents;
  readJson(json, [&](const Json &root) {
    if (!root.contains("graph_desc")) {
      if (!root.contains("op") && !root.contains("op_desc"))
        fail(root.contains("kernels")
                 ? "this is a kernel graph; give its folder to run or inspect, and kernel_graph.ir "
                   "to compile or opt"
                 : "this JSON is no AKG kernel: it has no 'op_desc'; give a kernel or a model");
      documents.push_back(KernelParser().parse(root));
      return;
    }
    for (const Json &kernel : root["graph_desc"])
      withContext([&] { return fmt::format("kernel {} of the envelope", documents.size()); },
                  [&] { documents.push_back(KernelParser().parse(kernel)); });
    if (documents.empty())
      fail("the envelope holds no kernel");
  });
  return documents;
}

} // namespace gradfuse::akg
