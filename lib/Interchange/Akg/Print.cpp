// From a document to JSON text, with MindSpore's names for the kernel and its tensors.
//
// A compilation prints hundreds of kernels, so this appends to a string and builds no JSON tree.
// Keys are sorted, as MindSpore writes them.
#include "Document.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace akg {
namespace {

template <class... Pieces> void put(std::string &out, const Pieces &...pieces) {
  ((out += pieces), ...);
}

template <class Range, class Each> void putList(std::string &out, const Range &range, Each each) {
  out += '[';
  llvm::interleave(range, each, [&] { out += ','; });
  out += ']';
}

/// AKG goes by the JSON type, so a float never looks like an integer.
std::string jsonFloat(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

const char *jsonBool(bool value) { return value ? "true" : "false"; }

std::string jsonScalar(const Literal &value) {
  const DType dtype = value.type().dtype;
  if (isFloat(dtype))
    return jsonFloat(value.doubleAt(0));
  const std::int64_t integer = value.integerAt(0);
  if (dtype == DType::Bool)
    return jsonBool(integer != 0);
  return isUnsigned(dtype) ? std::to_string(static_cast<std::uint64_t>(integer))
                           : std::to_string(integer);
}

/// An attribute's `data_type` and `value`.
struct AttrSpelling {
  using Result = std::pair<const char *, std::string>;
  Result operator()(bool value) const { return {"bool", jsonBool(value)}; }
  Result operator()(std::int64_t value) const { return {"int", std::to_string(value)}; }
  Result operator()(double value) const { return {"float", jsonFloat(value)}; }
  Result operator()(const Ints &value) const { return {"listInt", toString(value)}; }
  Result operator()(const std::string &value) const { return {"str", jsonString(value)}; }
};

std::string shortened(const std::string &name) {
  constexpr std::size_t longest = 80;
  if (name.size() <= longest)
    return name;
  const std::string suffix = name.substr(name.rfind('_'));
  return name.substr(0, longest - suffix.size()) + "_more" + suffix;
}

class DocumentPrinter {
public:
  explicit DocumentPrinter(Document document)
      : document_(std::move(document)), partOf_(document_.partOfEachTensor()) {
    llvm::erase_if(document_.ops, [&](const OpDesc &op) { return partOf_[op.output] < 0; });
    nameTensors();
    spellTensors();
  }

  AkgKernel print() const {
    const std::string inputs = inputDesc();
    const std::string rest = opsAndOutputs();
    const std::string stitch = bufferStitch();
    const std::string fullName = graphName();
    const std::string shortName = shortened(fullName);

    AkgKernel kernel;
    kernel.name = fmt::format("Fused_{}_{}", shortName, stableHash(inputs + rest));
    kernel.json.reserve(inputs.size() + rest.size() + 512);
    put(kernel.json, "{", stitch, R"("composite":true,"composite_graph":"0","id":0,"input_desc":)",
        inputs, R"(,"op":")", kernel.name, "\",");
    if (shortName != fullName)
      put(kernel.json, R"("op_full_name":"Fused_)", fullName, "\",");
    put(kernel.json, rest, R"(,"platform":"AKG","process":")", processName(document_.target),
        "\"}");
    return kernel;
  }

private:
  /// Constants and intermediates use up `input_` numbers too.
  void nameTensors() {
    llvm::StringSet<> kept;
    for (const TensorDesc &tensor : document_.tensors)
      if (!tensor.name.empty())
        kept.insert(tensor.name);
    const auto number = [&](TensorId id, const char *prefix, std::size_t &counter) {
      std::string name;
      do
        name = prefix + std::to_string(counter++);
      while (document_.tensors[id].name.empty() && kept.contains(name));
      if (document_.tensors[id].name.empty())
        document_.tensors[id].name = std::move(name);
    };
    std::size_t operands = 0, results = 0;
    std::vector<bool> counted(document_.tensors.size());
    const auto count = [&](TensorId id) {
      if (!counted[id])
        number(id, "input_", operands);
      counted[id] = true;
    };
    for (const OpDesc &op : document_.ops) {
      llvm::for_each(op.inputs, count);
      number(op.output, "output_0_", results);
    }
    llvm::for_each(document_.inputs, count);
  }

  void spellTensors() {
    for (const TensorDesc &tensor : document_.tensors) {
      auto &[head, tail] = spellings_.emplace_back();
      put(head, R"({"data_type":")", dtypeName(tensor.type.dtype), R"(","format":")",
          formatName(tensor.type.layout.format), "\",");
      put(tail, R"("shape":)", toString(tensor.type.shape), R"(,"tensor_name":)",
          jsonString(tensor.name));
      if (tensor.value)
        put(tail, R"(,"value":)", jsonScalar(*tensor.value));
      tail += '}';
    }
  }

  void putTensor(std::string &out, TensorId id, std::string_view slot = {}) const {
    out += spellings_[id].first;
    if (!slot.empty())
      put(out, R"("name":")", slot, "\",");
    out += spellings_[id].second;
  }

  void putName(std::string &out, TensorId id) const {
    out += jsonString(document_.tensors[id].name);
  }

  std::string inputDesc() const {
    if (document_.inputs.empty())
      return "null";
    std::string out;
    putList(out, document_.inputs, [&](TensorId id) {
      out += '[';
      putTensor(out, id);
      out += ']';
    });
    return out;
  }

  void putAttrs(std::string &out, const OpDesc &op) const {
    std::vector<AttrDesc> attrs = op.attrs;
    if (document_.tensors[op.output].stitched)
      attrs.push_back({"stitch", std::string("common")});
    if (attrs.empty()) {
      out += "null";
      return;
    }
    putList(out, attrs, [&](const AttrDesc &attr) {
      const auto [type, value] = std::visit(AttrSpelling{}, attr.value);
      put(out, R"({"data_type":")", type, R"(","name":")", attr.name, R"(","value":)", value, "}");
    });
  }

  void putOp(std::string &out, const OpDesc &op) const {
    out += R"({"attr":)";
    putAttrs(out, op);
    out += R"(,"impl_path":"","input_desc":[[)";
    const bool oneSlot = op.has("dyn_input_sizes");
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      if (i > 0)
        out += oneSlot ? "," : "],[";
      putTensor(out, op.inputs[i], "input_" + std::to_string(i));
    }
    put(out, R"(]],"name":")", op.name, R"(","output_desc":[)");
    putTensor(out, op.output, "output_0");
    out += "]}";
  }

  std::string opsAndOutputs() const {
    std::string out = R"("op_desc":)";
    out.reserve(document_.ops.size() * 600);
    putList(out, document_.ops, [&](const OpDesc &op) { putOp(out, op); });
    out += R"(,"output_desc":)";
    putList(out, document_.outputs, [&](TensorId id) { putTensor(out, id); });
    if (document_.parts.empty())
      return out;

    std::vector<std::vector<TensorId>> subGraphs(document_.coreNum.size());
    for (std::size_t i = 0; i < document_.outputs.size(); ++i)
      subGraphs[document_.parts[i]].push_back(document_.outputs[i]);
    put(out, R"(,"parallel_fusion":{"core_num":)", toString(document_.coreNum),
        R"(,"fusion_type":"block_fusion","sub_graph":)");
    putList(out, subGraphs, [&](const std::vector<TensorId> &outputs) {
      putList(out, outputs, [&](TensorId id) { putName(out, id); });
    });
    return out + R"(,"type_info":[]})";
  }

  std::string bufferStitch() const {
    std::string names;
    for (const OpDesc &op : document_.ops) {
      if (!document_.tensors[op.output].stitched)
        continue;
      names += names.empty() ? "[" : ",[";
      putName(names, op.output);
      names += ']';
    }
    return names.empty() ? names : R"("buffer_stitch":{"stitch_op":[)" + names + "]},";
  }

  /// The ops and the tag; of parallel parts, each one's name and then `parallel`.
  std::string graphName() const {
    const std::string &tag = document_.tag;
    const auto fitsFileName = [](char c) { return llvm::isAlnum(c) || c == '_'; };
    if (tag.size() > 32 || !llvm::all_of(tag, fitsFileName))
      fail("a kernel's tag must be at most 32 letters, digits or underscores, but is {}",
           quote(tag));
    std::vector<std::string> parts(std::max<std::size_t>(document_.coreNum.size(), 1));
    for (const OpDesc &op : document_.ops)
      put(parts[partOf_[op.output]], op.name, "_");
    if (document_.parts.empty())
      return parts[0] + tag;
    return llvm::join(parts, "fusion_") + "fusion_parallel";
  }

  Document document_;
  Ints partOf_;
  /// Each tensor's descriptor, before and after the place of its slot's name.
  std::vector<std::pair<std::string, std::string>> spellings_;
};

} // namespace

AkgKernel printDocument(Document document) { return DocumentPrinter(std::move(document)).print(); }

} // namespace akg

std::string writeAkgEnvelope(llvm::ArrayRef<AkgKernel> kernels) {
  std::string out = R"({"graph_desc":)";
  akg::putList(out, kernels, [&](const AkgKernel &kernel) { out += kernel.json; });
  return out + R"(,"multi_graph":true})";
}

} // namespace gradfuse
