// Writes kernel_graph.json. The keys of each object are in alphabetical order.
#include "gradfuse/Program/KernelGraph.h"

#include "KernelGraphFormat.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/JsonWriter.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace gradfuse {

namespace {

/// JSON has no infinity or NaN, so those are strings.
Json floatToJson(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

Json elementToJson(const Literal &uniform) {
  return isFloat(uniform.type().dtype) ? floatToJson(uniform.doubleAt(0))
                                       : Json(uniform.integerAt(0));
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
    return Json::array_t(std::get<Ints>(value).begin(), std::get<Ints>(value).end());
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

/// Writes an argument of a call. `operands` names the launch's.
struct ArgumentWriter {
  JsonWriter &json;
  const std::vector<std::string> &operands;
  /// Among the inputs a string is a tensor's name, so a plain value stands in an object there.
  bool isInput;

  void operator()(OperatorCall::Operand operand) const { json.value(operands[operand.index]); }
  void operator()(OperatorCall::AllOperands /*all*/) const { json.list(operands); }
  void operator()(DType dtype) const {
    json.object([&] { json.key("dtype").value(dtypeName(dtype)); });
  }
  void operator()(const Literal &scalar) const {
    json.object([&] {
      json.key("dtype").value(dtypeName(scalar.type().dtype));
      json.key("value").document(elementToJson(scalar));
    });
  }
  template <class Value> void operator()(const Value &value) const {
    if (isInput)
      json.object([&] { json.key("value").document(value); });
    else
      json.document(value);
  }
};

void writeCall(JsonWriter &json, const OperatorCall &call,
               const std::vector<std::string> &operands) {
  auto attrs = call.attrs;
  llvm::sort(attrs, llvm::less_first());
  json.object([&] {
    json.key("attrs").object([&] {
      for (const auto &[name, value] : attrs)
        std::visit(ArgumentWriter{json.key(name), operands, false}, value);
    });
    json.key("inputs").arrayOf(call.inputs, [&](const OperatorCall::Argument &input) {
      std::visit(ArgumentWriter{json, operands, true}, input);
    });
    json.key("op").value(call.op);
  });
}

/// The oldest version whose readers can run the launch.
std::int64_t versionFor(const KernelEntry &kernel) {
  const bool choosesIndexType = kernel.op == Op::TopK && kernel.attrs.has(attr::dstType);
  const bool isNewOp = isAttention(kernel.op) || kernel.op == Op::ScatterAdd ||
                       kernel.op == Op::AllReduce || kernel.attrs.get(attr::once);
  return isNativeBody(kernel.bodyFile) || choosesIndexType || isNewOp ? 2 : 1;
}

class KernelGraphWriter {
public:
  KernelGraphWriter(const KernelGraph &graph, TextSink sink) : graph_(graph), json_(sink) {}

  void write(llvm::ArrayRef<EntryLabel> entries) {
    json_.object([&] {
      json_.key("arena_bytes").value(graph_.arenaBytes);
      if (graph_.usesBatchStatistics)
        json_.key("batch_statistics").boolean(true);
      if (graph_.codegen)
        json_.key("codegen").value(codegenName(*graph_.codegen));
      if (!entries.empty())
        writeEntries(entries);
      json_.key("format").value(kernelGraphTag);
      json_.key("kernels");
      writeKernels(graph_.kernels);
      if (graph_.library != MathLibrary::Builtin)
        json_.key("library").value(mathLibraryName(graph_.library));
      json_.key("outputs").arrayOf(graph_.outputs, [&](const OutputEntry &output) {
        json_.document({{"name", output.name}, {"tensor", output.tensor}});
      });
      if (graph_.packsFrozenWeights)
        json_.key("packs_frozen_weights").boolean(true);
      json_.key("ref_pairs").arrayOf(graph_.refPairs, [&](const RefPair &pair) {
        json_.object([&] {
          json_.key("origin").value(pair.origin);
          json_.key("output").value(pair.output);
        });
      });
      json_.key("target").value(targetName(graph_.target));
      json_.key("tensors").arrayOf(graph_.tensors, [&](const TensorEntry &tensor) {
        json_.object([&] { writeTensor(tensor); });
      });
      json_.key("version").value(version_);
    });
  }

private:
  void writeEntries(llvm::ArrayRef<EntryLabel> entries) {
    json_.key("entries").arrayOf(entries, [&](const EntryLabel &entry) {
      json_.document({{"dims", entry.dims},
                      {"evaluates", entry.evaluates},
                      {"graph", folder::ofEntry(&entry - entries.begin(), folder::kernelGraph)},
                      {"name", entry.name()}});
    });
  }

  void writeTensor(const TensorEntry &tensor) {
    const Type &type = tensor.type;
    json_.key("bytes").value(deviceBytes(type));
    if (tensor.classes)
      json_.key("classes").value(*tensor.classes);
    json_.key("device_shape").list(deviceShape(type));
    json_.key("dtype").value(dtypeName(type.dtype));
    if (tensor.fill)
      json_.key("fill").document(elementToJson(*tensor.fill));
    json_.key("format").value(formatName(type.layout.format));
    if (type.layout.groups != 1)
      json_.key("groups").value(type.layout.groups);
    if (type.layout.lowered)
      json_.key("lowered").boolean(true);
    json_.key("name").value(tensor.name);
    if (tensor.offset)
      json_.key("offset").value(*tensor.offset);
    if (!tensor.otherNames.empty())
      json_.key("other_names").arrayOf(tensor.otherNames, [&](const OtherName &other) {
        json_.object([&] {
          json_.key("kind").value(kindName(other.kind));
          json_.key("name").value(other.name);
        });
      });
    if (!type.layout.reshapeType.empty())
      json_.key("reshape_type").value(type.layout.reshapeType.str());
    json_.key("role").value(roleName(tensor.role));
    json_.key("shape").list(type.shape);
    if (tensor.isShifted)
      json_.key("shifted").boolean(true);
    if (tensor.viewOf)
      json_.key("view_of").value(*tensor.viewOf);
  }

  Format formatOf(const std::string &tensor) {
    if (formats_.empty())
      for (const TensorEntry &each : graph_.tensors)
        formats_[each.name] = each.type.layout.format;
    return formats_.lookup(tensor);
  }

  Json attrsOf(const KernelEntry &kernel) {
    Json attrs = Json::object();
    for (const AttrKey<bool> *key :
         {&attr::transposeA, &attr::transposeB, &attr::keepDims, &attr::isTraining})
      if (findAttr(kernel.op, key->name))
        attrs[std::string(key->name)] = false;
    // The promise has done its work once the call is made, and version 1 does not know it.
    for (const Attr &attr : kernel.attrs.without(attr::oneHot))
      attrs[std::string(attr.key->name)] = attrToJson(attr);
    if (kernel.op == Op::TransData) {
      const Format from = formatOf(kernel.inputs.front()), to = formatOf(kernel.outputs.front());
      attrs["src_format"] = transDataFormatName(from, to);
      attrs["dst_format"] = transDataFormatName(to, from);
    }
    return attrs;
  }

  void writeKernels(const std::vector<KernelEntry> &kernels) {
    json_.arrayOf(kernels,
                  [&](const KernelEntry &kernel) { json_.object([&] { writeKernel(kernel); }); });
  }

  void writeKernel(const KernelEntry &kernel) {
    version_ = std::max(version_, versionFor(kernel));
    json_.key("attrs").document(attrsOf(kernel));
    if (kernel.isBackward)
      json_.key("backward").boolean(true);
    if (const auto &blocks = kernel.blocks; !blocks.empty()) {
      json_.key("block_inputs").arrayOf(blocks, [&](auto &block) { json_.list(block.parameters); });
      json_.key("block_outputs").arrayOf(blocks, [&](auto &block) { json_.list(block.results); });
      json_.key("blocks").arrayOf(blocks, [&](auto &block) { writeKernels(block.kernels); });
    }
    const bool isNative = isNativeBody(kernel.bodyFile);
    if (isNative)
      json_.key("body").value(kernel.bodyFile);
    json_.key("bytes_moved").value(kernel.bytesMoved);
    if (kernel.call)
      writeCall(json_.key("call"), *kernel.call, kernel.inputs);
    if (!isNative && !kernel.bodyFile.empty())
      json_.key("info").value(kernel.bodyFile);
    json_.key("inputs").list(kernel.inputs);
    json_.key("name").value(kernel.name);
    json_.key("op").value(kernel.opName());
    if (!kernel.ops.empty())
      json_.key("ops").value(kernel.ops);
    json_.key("outputs").list(kernel.outputs);
    json_.key("sources").list(kernel.sources);
  }

  const KernelGraph &graph_;
  JsonWriter json_;
  /// The version that the launches written so far need.
  std::int64_t version_ = 1;
  /// The format of each tensor, by name. It is filled when the first TransData needs it.
  llvm::StringMap<Format> formats_;
};

} // namespace

std::string_view KernelEntry::opName() const {
  return isNativeBody(bodyFile) ? nativeOpName : gradfuse::opName(op);
}

std::string_view roleName(TensorRole role) {
  return tensorRoleNames[static_cast<std::size_t>(role)];
}

void writeKernelGraph(const KernelGraph &graph, TextSink sink, llvm::ArrayRef<EntryLabel> entries) {
  KernelGraphWriter(graph, sink).write(entries);
}

std::string writeKernelGraph(const KernelGraph &graph) {
  return collectText([&](TextSink sink) { writeKernelGraph(graph, sink); });
}

} // namespace gradfuse
