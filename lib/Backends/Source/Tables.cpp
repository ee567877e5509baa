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
      : program_(program), places_(step.places), name_(name), kernelCount_(step.work.size()) {
    for (const Instruction &instruction : step.instructions)
      for (const Argument &argument : instruction.arguments)
        if (argument.isWritten && argument.place.buffer != 0)
          written_.insert(argument.place.owner);
    buffers_.add("{{0, 0, 0}}");
    for (const TensorEntry *owner : places_.owners())
      addBuffer(*owner);
    for (const OutputEntry &output : program_.graph().outputs)
      addPort(output.name, places_[output.tensor], "OUTPUT");
    for (const Instruction &instruction : step.instructions)
      addInstruction(instruction);
  }

  std::string text(ArenaParts arena) const {
    std::string text;
    for (const ConstantArray *table : {&buffers_, &ports_, &arguments_, &instructions_, &dims_})
      text += table->text(name_);
    text += fmt::format(R"(/* Names and constants. */
static const char {0}_gf_content[] =
{1};

gf_plan gf_describe(void) {{
  return (gf_plan){{{0}_gf_buffers, {0}_gf_ports, {0}_gf_arguments,
                   {0}_gf_instructions, {0}_gf_dims, {0}_gf_content,
                   {2}, {3}, {4}, {5}, {6}, {7}, {8}}};
}}
)",
                        name_, stringLiteral(content_), buffers_.size(), ports_.size(),
                        arguments_.size(), instructions_.size(), kernelCount_, arena.tempBytes,
                        arena.tempBytes + arena.scratchBytes);
    return text;
  }

private:
  void addInstruction(const Instruction &instruction) {
    static constexpr std::array actions{"GF_CALL", "GF_COPY", "GF_JUMP", "GF_JUMP_UNLESS"};
    instructions_.add("{{{}, {}, {}, {}, {}}}",
                      actions.at(static_cast<std::size_t>(instruction.action)), instruction.operand,
                      arguments_.size(), instruction.kernel,
                      instruction.packedBytes > 0 ? buffers_.size() : 0);
    if (instruction.packedBytes > 0)
      buffers_.add("{{{}, 0, 0}}", instruction.packedBytes);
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
    if (entry.role == TensorRole::Constant || entry.role == TensorRole::Output)
      return;
    if (entry.role != TensorRole::Input && !entry.type.layout.isRowMajor())
      fail("generated code keeps weights in the default format, but {} is {}", quote(entry.name),
           toString(entry.type));
    addPort(entry.name, places_[entry.name], llvm::StringRef(roleName(entry.role)).upper());
  }

  void addPort(const std::string &name, const Place &place, std::string_view role) {
    const Type &type = place.tensor->type;
    const Shape shape = deviceShape(type);
    const std::int64_t classes = type.dtype == DType::Int64 ? place.tensor->classes.value_or(0) : 0;
    std::size_t mergedWith = 0;
    for (const OtherName &other : place.tensor->otherNames)
      if (other.kind == OtherName::Kind::Merged)
        mergedWith = portNumbers_.lookup(other.name);
    portNumbers_.try_emplace(name, ports_.size() + 1);
    ports_.add(R"({{{}, {}, {}, {}, {{{}, {}}}, "{}", {}, {}, {}_{}, {}, {}, {}}})",
               addContent(name + '\0'), name.size(), dims_.size(), deviceBytes(type), place.buffer,
               place.offset, llvm::StringRef(dtypeShortName(type.dtype)).upper(), shape.size(),
               byteWidth(type.dtype), name_, role, classes, mergedWith,
               written_.count(place.owner));
    for (const std::int64_t dim : shape)
      dims_.add("{}", dim);
  }

  const Program &program_;
  const BufferMap &places_;
  std::string_view name_;
  std::size_t kernelCount_;
  llvm::DenseSet<const TensorEntry *> written_;
  ConstantArray buffers_{"gf_buffer", "buffers"}, ports_{"gf_port", "ports"};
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
