#include "gradfuse/Backends/Source/Tables.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"

#include <fmt/core.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include <array>

namespace gradfuse::codegen {
namespace {

/// Lines of a C string literal. Whatever could mean something to a compiler is escaped.
std::string stringLiteral(std::string_view bytes) {
  constexpr std::size_t bytesOnLine = 64;
  std::string text = "  \"";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    if (llvm::isAlnum(bytes[i]) || byte == '_' || byte == '.')
      text += bytes[i];
    else
      text += {'\\', char('0' + (byte >> 6)), char('0' + (byte >> 3 & 7)), char('0' + (byte & 7))};
    if (i % bytesOnLine == bytesOnLine - 1)
      text += "\"\n  \"";
  }
  return text + '"';
}

/// The definition of a constant array.
class ConstantArray {
public:
  /// C has no empty arrays, so one without rows holds `filler`.
  ConstantArray(std::string_view type, std::string_view name, std::string_view filler = "{0}")
      : type_(type), name_(name), filler_(filler) {}

  template <class... Args> void add(fmt::string_view format, const Args &...args) {
    rows_ += size_++ > 0 ? ",\n  " : "";
    rows_ += fmt::vformat(format, fmt::make_format_args(args...));
  }
  std::size_t size() const { return size_; }
  std::string text(std::string_view prefix) const {
    return fmt::format("static const {} {}_gf_{}[] = {{\n  {}}};\n\n", type_, prefix, name_,
                       size_ > 0 ? std::string_view(rows_) : filler_);
  }

private:
  std::string_view type_, name_, filler_;
  std::string rows_;
  std::size_t size_ = 0;
};

class TableWriter {
public:
  TableWriter(const Program &program, const Step &step, std::string_view name)
      : program_(program), places_(step.places), name_(name) {
    for (const EntryCode &entry : step.entries)
      for (const Instruction &instruction : entry.instructions)
        for (const Argument &argument : instruction.arguments)
          if (argument.isWritten && argument.place.buffer != 0)
            written_.insert(argument.place.buffer);
    buffers_.add("{{0, 0, 0}}");
    for (const TensorEntry *owner : places_.owners())
      addBuffer(*owner);
    for (const std::int64_t bytes : step.packedBytes)
      buffers_.add("{{{}, 0, 0}}", bytes);
    listPorts();
    for (const EntryCode &entry : step.entries)
      addEntry(entry);
  }

  std::string text(ArenaParts arena) const {
    std::string text;
    for (const ConstantArray *table :
         {&buffers_, &ports_, &shapes_, &arguments_, &instructions_, &entries_, &dims_})
      text += table->text(name_);
    text += fmt::format(R"(/* Names and constants. */
static const char {0}_gf_content[] =
{1};

gf_plan gf_describe(void) {{
  return (gf_plan){{{0}_gf_buffers, {0}_gf_ports, {0}_gf_port_shapes, {0}_gf_arguments,
                   {0}_gf_instructions, {0}_gf_entries, {0}_gf_dims, {0}_gf_content,
                   {2}, {3}, {4}, {5}, {6}, {7}}};
}}
)",
                        name_, stringLiteral(content_), buffers_.size(), ports_.size(),
                        arguments_.size(), entries_.size(), arena.tempBytes,
                        arena.tempBytes + arena.scratchBytes);
    return text;
  }

private:
  /// The first entry has every port.
  void listPorts() {
    for (const Place &place : places_.ofEntry(0).places) {
      const TensorEntry &tensor = *place.tensor;
      if (place.owner != &tensor || !isParameter(tensor))
        continue;
      if (tensor.role != TensorRole::Input && !tensor.type.layout.isRowMajor())
        fail("generated code keeps weights in the default format, but {} is {}", quote(tensor.name),
             toString(tensor.type));
      addPort(tensor.name, place, tensor.role);
      if (tensor.role == TensorRole::Input)
        inputs_.emplace_back(ports_.size() - 1, &place);
    }
    for (const OutputEntry &output : program_.graph().outputs)
      addPort(output.name, places_.ofEntry(0)[output.tensor], TensorRole::Output);
  }

  void addEntry(const EntryCode &code) {
    const EntryPoint &entry = program_.entries[entries_.size()];
    const std::size_t firstShape = shapes_.size();
    addShapes(entry.graph, places_.ofEntry(entries_.size()));
    entries_.add("{{{}, {}, {}, {}, {}, {}}}", addContent(entry.label.name() + '\0'),
                 instructions_.size(), code.instructions.size(), firstShape,
                 shapes_.size() - firstShape, code.work.size());
    for (const Instruction &instruction : code.instructions)
      addInstruction(instruction);
  }

  void addShapes(const KernelGraph &graph, const EntryPlaces &places) {
    llvm::StringMap<const Place *> inputs, outputs;
    for (const Place &place : places.places)
      if (place.tensor->role == TensorRole::Input)
        inputs[place.tensor->name] = &place;
    for (const OutputEntry &output : graph.outputs)
      outputs.try_emplace(output.name, &places[output.tensor]);
    for (const auto &[port, first] : inputs_) {
      const Place *own = inputs.lookup(first->tensor->name);
      shapes_.add("{{{}, {}}}", port, shapeText(own != nullptr ? *own : *first));
    }
    const TensorEntry nothing{"", {DType::Bool, {0}}};
    std::size_t port = ports_.size() - program_.graph().outputs.size();
    for (const OutputEntry &output : program_.graph().outputs) {
      const Place *own =
          &graph == &program_.graph() ? &places[output.tensor] : outputs.lookup(output.name);
      shapes_.add("{{{}, {}}}", port++, shapeText(own != nullptr ? *own : Place{&nothing}));
    }
  }

  /// A gf_shape.
  std::string shapeText(const Place &place) {
    const Type &type = place.tensor->type;
    const Shape shape = deviceShape(type);
    for (const std::int64_t dim : shape)
      dims_.add("{}", dim);
    return fmt::format("{{{}, {}, {}, {{{}, {}}}, {}}}", dims_.size() - shape.size(), shape.size(),
                       deviceBytes(type), place.buffer, place.offset,
                       type.dtype == DType::Int64 ? place.tensor->classes.value_or(0) : 0);
  }

  void addInstruction(const Instruction &instruction) {
    static constexpr std::array actions{"GF_CALL",        "GF_COPY",      "GF_SUM_FLOATS",
                                        "GF_SUM_DOUBLES", "GF_BROADCAST", "GF_BROADCAST_ONCE",
                                        "GF_AWAIT",       "GF_JUMP",      "GF_JUMP_UNLESS"};
    instructions_.add("{{{}, {}, {}, {}, {}}}",
                      actions.at(static_cast<std::size_t>(instruction.action)), instruction.operand,
                      arguments_.size(), instruction.kernel,
                      instruction.packed ? 1 + places_.owners().size() + *instruction.packed : 0);
    for (const Argument &argument : instruction.arguments)
      arguments_.add("{{{}, {}}}", argument.place.buffer, argument.place.offset);
  }

  std::size_t addContent(std::string_view bytes) {
    content_ += bytes;
    return content_.size() - bytes.size();
  }

  /// The tensor's first content, which the runtime repeats until its buffer is full: all elements
  /// in the order of memory, or one element if they are equal, or no bytes for zeros.
  std::string initialBytes(const TensorEntry &entry) const {
    const auto stored = program_.constants.find(entry.name);
    if (!entry.fill && stored == program_.constants.end()) {
      if (entry.role == TensorRole::Constant)
        fail("the constant {} has no value", quote(entry.name));
      return {};
    }
    const Literal &value = entry.fill ? *entry.fill : stored->second;
    if (value.type().dtype != entry.type.dtype ||
        (!entry.fill && value.type() != entry.type.plain()))
      fail("the value of {} is not {}", quote(entry.name), toString(entry.type));
    if (value.isSplat() || entry.type.layout.isRowMajor())
      return std::string(value.bytes().view());
    const Tensor converted = convertLayout(Tensor::of(value), entry.type.layout);
    return {converted.bytes(), converted.byteSize()};
  }

  void addBuffer(const TensorEntry &entry) {
    const std::string initial = initialBytes(entry);
    buffers_.add("{{{}, {}, {}}}", deviceBytes(entry.type), addContent(initial), initial.size());
  }

  void addPort(const std::string &name, const Place &place, TensorRole role) {
    const DType dtype = place.tensor->type.dtype;
    std::size_t mergedWith = 0;
    for (const OtherName &other : place.tensor->otherNames)
      if (other.kind == OtherName::Kind::Merged)
        mergedWith = portNumbers_.lookup(other.name);
    portNumbers_.try_emplace(name, ports_.size() + 1);
    const std::size_t nameStart = addContent(name + '\0');
    ports_.add(R"({{{}, {}, {}, "{}", {}, {}_{}, {}, {}}})", nameStart, name.size(),
               shapeText(place), llvm::StringRef(dtypeShortName(dtype)).upper(), byteWidth(dtype),
               name_, llvm::StringRef(roleName(role)).upper(), mergedWith,
               written_.count(place.buffer));
  }

  const Program &program_;
  const BufferMap &places_;
  std::string_view name_;
  /// The buffers that any entry writes.
  llvm::DenseSet<std::size_t> written_;
  /// The port of each input, and its place in the first entry.
  std::vector<std::pair<std::size_t, const Place *>> inputs_;
  ConstantArray buffers_{"gf_buffer", "buffers"}, ports_{"gf_port", "ports"};
  ConstantArray shapes_{"gf_port_shape", "port_shapes"}, entries_{"gf_entry_point", "entries"};
  ConstantArray arguments_{"gf_place", "arguments"}, dims_{"int64_t", "dims", "0"};
  ConstantArray instructions_{"gf_instruction", "instructions"};
  std::string content_;
  /// Ports are numbered from 1 here.
  llvm::StringMap<std::size_t> portNumbers_;
};

} // namespace

std::string tablesText(const Program &program, const Step &step, std::string_view name,
                       ArenaParts arena) {
  return TableWriter(program, step, name).text(arena);
}

} // namespace gradfuse::codegen
