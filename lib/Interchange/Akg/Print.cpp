// From a document to JSON text, with MindSpore's names for the kernel and its tensors.
//
// A compilation prints hundreds of kernels, so this builds no JSON tree.
// Keys are sorted, as MindSpore writes them.
#include "Document.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/JsonWriter.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace akg {
namespace {

/// AKG goes by the JSON type, so a float never looks like an integer.
std::string jsonFloat(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

void printScalar(JsonWriter &json, const Literal &value) {
  const DType dtype = value.type().dtype;
  if (isFloat(dtype))
    json.verbatim(jsonFloat(value.doubleAt(0)));
  else if (dtype == DType::Bool)
    json.boolean(value.integerAt(0) != 0);
  else if (isUnsigned(dtype))
    json.verbatim(std::to_string(static_cast<std::uint64_t>(value.integerAt(0))));
  else
    json.value(value.integerAt(0));
}

/// Prints the members of an attribute's object.
struct AttrPrinter {
  JsonWriter &json;
  std::string_view name;

  void operator()(bool value) const { upToValue("bool").boolean(value); }
  void operator()(std::int64_t value) const { upToValue("int").value(value); }
  void operator()(double value) const { upToValue("float").verbatim(jsonFloat(value)); }
  void operator()(const Ints &value) const { upToValue("listInt").list(value); }
  void operator()(const std::string &value) const { upToValue("str").value(value); }

  JsonWriter &upToValue(std::string_view dataType) const {
    json.key("data_type").value(dataType);
    json.key("name").value(name);
    return json.key("value");
  }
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
  }

  AkgKernel print() const {
    // The kernel's name stands in the middle of the text and holds a hash of two other parts, so
    // those are printed first.
    const std::string inputs = JsonWriter::compact([&](JsonWriter &json) { printInputs(json); });
    const std::string object = JsonWriter::compact(
        [&](JsonWriter &json) { json.object([&] { printOpsAndOutputs(json); }); });
    const std::string_view members = std::string_view(object).substr(1, object.size() - 2);
    const std::string fullName = graphName();
    const std::string shortName = shortened(fullName);

    AkgKernel kernel;
    kernel.name =
        fmt::format("Fused_{}_{}", shortName, stableHash(std::string(inputs).append(members)));
    kernel.json = JsonWriter::compact([&](JsonWriter &json) {
      json.object([&] {
        printBufferStitch(json);
        json.key("composite").boolean(true);
        json.key("composite_graph").value("0");
        json.key("id").value(std::int64_t{0});
        json.key("input_desc").verbatim(inputs);
        json.key("op").value(kernel.name);
        if (shortName != fullName)
          json.key("op_full_name").value("Fused_" + fullName);
        json.verbatim(members);
        json.key("platform").value("AKG");
        json.key("process").value(processName(document_.target));
      });
    });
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

  /// `slot` is the name of the op's input or output that the tensor stands in.
  void printTensor(JsonWriter &json, TensorId id, std::string_view slot = {}) const {
    const TensorDesc &tensor = document_.tensors[id];
    json.object([&] {
      json.key("data_type").value(dtypeName(tensor.type.dtype));
      json.key("format").value(formatName(tensor.type.layout.format));
      if (!slot.empty())
        json.key("name").value(slot);
      json.key("shape").list(tensor.type.shape);
      json.key("tensor_name").value(tensor.name);
      if (tensor.value)
        printScalar(json.key("value"), *tensor.value);
    });
  }

  void printNames(JsonWriter &json, llvm::ArrayRef<TensorId> tensors) const {
    json.arrayOf(tensors, [&](TensorId id) { json.value(document_.tensors[id].name); });
  }

  void printInputs(JsonWriter &json) const {
    if (document_.inputs.empty())
      return json.null();
    json.arrayOf(document_.inputs,
                 [&](TensorId id) { json.array([&] { printTensor(json, id); }); });
  }

  void printAttrs(JsonWriter &json, const OpDesc &op) const {
    std::vector<AttrDesc> attrs = op.attrs;
    if (document_.tensors[op.output].stitched)
      attrs.push_back({"stitch", std::string("common")});
    if (attrs.empty())
      return json.null();
    json.arrayOf(attrs, [&](const AttrDesc &attr) {
      json.object([&] { std::visit(AttrPrinter{json, attr.name}, attr.value); });
    });
  }

  /// Each operand has a list of its own, but those of a variadic op share one.
  void printOperands(JsonWriter &json, const OpDesc &op) const {
    const auto positions = llvm::seq<std::size_t>(0, op.inputs.size());
    const auto printOperand = [&](std::size_t position) {
      printTensor(json, op.inputs[position], "input_" + std::to_string(position));
    };
    if (op.inputs.empty() || op.has("dyn_input_sizes"))
      json.array([&] { json.arrayOf(positions, printOperand); });
    else
      json.arrayOf(positions,
                   [&](std::size_t position) { json.array([&] { printOperand(position); }); });
  }

  void printOp(JsonWriter &json, const OpDesc &op) const {
    json.object([&] {
      printAttrs(json.key("attr"), op);
      json.key("impl_path").value("");
      printOperands(json.key("input_desc"), op);
      json.key("name").value(op.name);
      json.key("output_desc").array([&] { printTensor(json, op.output, "output_0"); });
    });
  }

  void printOpsAndOutputs(JsonWriter &json) const {
    json.key("op_desc").arrayOf(document_.ops, [&](const OpDesc &op) { printOp(json, op); });
    json.key("output_desc").arrayOf(document_.outputs, [&](TensorId id) { printTensor(json, id); });
    if (document_.parts.empty())
      return;

    std::vector<std::vector<TensorId>> subGraphs(document_.coreNum.size());
    for (std::size_t i = 0; i < document_.outputs.size(); ++i)
      subGraphs[document_.parts[i]].push_back(document_.outputs[i]);
    json.key("parallel_fusion").object([&] {
      json.key("core_num").list(document_.coreNum);
      json.key("fusion_type").value("block_fusion");
      json.key("sub_graph").arrayOf(subGraphs, [&](auto &outputs) { printNames(json, outputs); });
      json.key("type_info").array([] {});
    });
  }

  void printBufferStitch(JsonWriter &json) const {
    std::vector<TensorId> stitched;
    for (const OpDesc &op : document_.ops)
      if (document_.tensors[op.output].stitched)
        stitched.push_back(op.output);
    if (stitched.empty())
      return;
    json.key("buffer_stitch").object([&] {
      json.key("stitch_op").arrayOf(stitched, [&](TensorId id) { printNames(json, id); });
    });
  }

  /// Joins the ops' names and the tag. Under parallel fusion, it joins the names of the parts, and
  /// ends in `parallel`.
  std::string graphName() const {
    const std::string &tag = document_.tag;
    const auto fitsFileName = [](char c) { return llvm::isAlnum(c) || c == '_'; };
    if (tag.size() > 32 || !llvm::all_of(tag, fitsFileName))
      fail("a kernel's tag must be at most 32 letters, digits or underscores, but is {}",
           quote(tag));
    std::vector<std::string> parts(std::max<std::size_t>(document_.coreNum.size(), 1));
    for (const OpDesc &op : document_.ops)
      parts[partOf_[op.output]].append(op.name).append("_");
    if (document_.parts.empty())
      return parts[0] + tag;
    return llvm::join(parts, "fusion_") + "fusion_parallel";
  }

  Document document_;
  Ints partOf_;
};

} // namespace

AkgKernel printDocument(Document document) { return DocumentPrinter(std::move(document)).print(); }

} // namespace akg

std::string writeAkgEnvelope(llvm::ArrayRef<AkgKernel> kernels) {
  return JsonWriter::compact([&](JsonWriter &json) {
    json.object([&] {
      json.key("graph_desc").arrayOf(kernels, [&](auto &kernel) { json.verbatim(kernel.json); });
      json.key("multi_graph").boolean(true);
    });
  });
}

} // namespace gradfuse
