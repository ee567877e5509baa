#include "Writer/Tables.h"

#include "Facts.h"
#include "Writer/Functions.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Program/BufferMap.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"

#include <fmt/core.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include <algorithm>
#include <utility>

namespace gradfuse::codegen {
namespace {

using Names = llvm::ArrayRef<std::string>;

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
  TableWriter(const Program &program, const CodeGenOptions &options)
      : program_(program), options_(options), functions_(program), places_(program.graph()) {}

  Tables write() && {
    buffers_.add("{{0, 0, 0}}");
    for (const TensorEntry *owner : places_.owners())
      addBuffer(*owner);
    for (const OutputEntry &output : program_.graph().outputs)
      addPort(output.name, places_[output.tensor], "OUTPUT");
    addKernels(program_.graph().kernels);

    Tables tables{{}, functions_.write(options_.threads), std::vector<KernelWork>(kernelCount_)};
    std::int64_t scratchBytes = 0;
    for (const KernelCode &function : tables.functions)
      scratchBytes = std::max(scratchBytes, function.scratchBytes);
    const llvm::DenseSet<const TensorEntry *> frozen = frozenTensors();
    for (Instruction &instruction : instructions_) {
      if (instruction.action != callAction)
        continue;
      const KernelCode &function = tables.functions[instruction.operand];
      tables.work[instruction.kernel] = function.work;
      const auto isFrozen = [&](std::size_t argument) {
        return frozen.contains(argumentOwners_[instruction.firstArgument + argument]);
      };
      if (program_.graph().packsFrozenWeights && function.packedBytes > 0 &&
          llvm::all_of(function.packedArguments, isFrozen)) {
        instruction.packed = buffers_.size();
        buffers_.add("{{{}, 0, 0}}", function.packedBytes);
      }
    }
    tables.text = text(scratchBytes);
    return tables;
  }

private:
  static constexpr std::string_view callAction = "GF_CALL";

  struct Instruction {
    std::string_view action;
    std::size_t operand, firstArgument, kernel, packed = 0;
  };

  /// The weights that no launch writes.
  llvm::DenseSet<const TensorEntry *> frozenTensors() const {
    llvm::DenseSet<const TensorEntry *> frozen;
    for (const TensorEntry *owner : places_.owners())
      if (owner->role == TensorRole::Weight)
        frozen.insert(owner);
    for (const RefPair &pair : program_.graph().refPairs)
      frozen.erase(places_[pair.origin].owner);
    return frozen;
  }

  std::string text(std::int64_t scratchBytes) const {
    ConstantArray instructions("gf_instruction", "instructions");
    for (const auto &[action, operand, firstArgument, kernel, packed] : instructions_)
      instructions.add("{{{}, {}, {}, {}, {}}}", action, operand, firstArgument, kernel, packed);
    std::string text;
    for (const ConstantArray *table :
         {&buffers_, &ports_, &arguments_, &std::as_const(instructions), &dims_})
      text += table->text(options_.name);
    const std::int64_t tempBytes = cpuFacts.allocationBytes(places_.arenaEnd());
    text += fmt::format(R"(/* Names and constants. */
static const char {0}_gf_content[] =
{1};

gf_plan gf_describe(void) {{
  return (gf_plan){{{0}_gf_buffers, {0}_gf_ports, {0}_gf_arguments,
                   {0}_gf_instructions, {0}_gf_dims, {0}_gf_content,
                   {2}, {3}, {4}, {5}, {6}, {7}, {8}}};
}}
)",
                        options_.name, stringLiteral(content_), buffers_.size(), ports_.size(),
                        arguments_.size(), instructions.size(), kernelCount_, tempBytes,
                        tempBytes + scratchBytes);
    return text;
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
      fail("cpu code keeps weights in the default format, but {} is {}", quote(entry.name),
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
    ports_.add(R"({{{}, {}, {}, {}, {{{}, {}}}, "{}", {}, {}, {}_{}, {}, {}}})",
               addContent(name + '\0'), name.size(), dims_.size(), deviceBytes(type), place.buffer,
               place.offset, llvm::StringRef(dtypeShortName(type.dtype)).upper(), shape.size(),
               byteWidth(type.dtype), options_.name, role, classes, mergedWith);
    for (const std::int64_t dim : shape)
      dims_.add("{}", dim);
  }

  void addArgument(const Place &place) {
    arguments_.add("{{{}, {}}}", place.buffer, place.offset);
    argumentOwners_.push_back(place.owner);
  }

  void addKernels(llvm::ArrayRef<KernelEntry> kernels) {
    for (const KernelEntry &kernel : kernels) {
      const std::size_t number = kernelCount_++;
      withContext([&] { return "kernel " + quote(kernel.name); },
                  [&] {
                    if (kernel.op != Op::If && kernel.op != Op::While)
                      return addCall(kernel, number);
                    if (kernel.blocks.size() != 2)
                      fail("it needs two blocks, but has {}", kernel.blocks.size());
                    return kernel.op == Op::If ? addIf(kernel, number) : addWhile(kernel, number);
                  });
    }
  }

  void addCall(const KernelEntry &kernel, std::size_t number) {
    const std::size_t firstArgument = arguments_.size();
    loops::LaunchTensors tensors;
    llvm::SmallDenseMap<const TensorEntry *, std::size_t> argumentOf;
    const auto pass = [&](Names names, Types &types) {
      for (const std::string &name : names) {
        const Place &place = places_[name];
        const auto known = argumentOf.try_emplace(place.owner, argumentOf.size());
        if (known.second)
          addArgument(place);
        tensors.arguments.push_back(known.first->second);
        types.push_back(place.tensor->type);
      }
    };
    pass(kernel.inputs, tensors.inputs);
    pass(kernel.outputs, tensors.outputs);
    const std::size_t function = functions_.numberOf(kernel, std::move(tensors));
    instructions_.push_back({callAction, function, firstArgument, number});
  }

  void addCopies(Names from, Names to, std::size_t number) {
    if (from.size() != to.size())
      fail("it has {} where {} are needed", plural(to.size(), "tensor"), from.size());
    for (const auto [source, target] : llvm::zip(from, to)) {
      const Type &type = places_[source].tensor->type, &room = places_[target].tensor->type;
      if (type.dtype != room.dtype || deviceBytes(type) != deviceBytes(room))
        fail("{} does not fit the buffer of {}", toString(type), toString(room));
      instructions_.push_back(
          {"GF_COPY", static_cast<std::size_t>(deviceBytes(type)), arguments_.size(), number});
      addArgument(places_[source]);
      addArgument(places_[target]);
    }
  }

  /// Adds a jump and returns its position, so that land() can set its target later.
  std::size_t addJump(std::size_t number, std::size_t target = 0) {
    instructions_.push_back({"GF_JUMP", target, 0, number});
    return instructions_.size() - 1;
  }

  std::size_t addJumpUnless(Names condition, std::size_t number) {
    const Type *type = condition.empty() ? nullptr : &places_[condition.front()].tensor->type;
    if (!type || type->dtype != DType::Bool || type->elements() != 1)
      fail("its condition must be one bool");
    instructions_.push_back({"GF_JUMP_UNLESS", 0, arguments_.size(), number});
    addArgument(places_[condition.front()]);
    return instructions_.size() - 1;
  }

  void land(std::size_t jump) { instructions_[jump].operand = instructions_.size(); }

  void addIf(const KernelEntry &kernel, std::size_t number) {
    const auto addArm = [&](const BlockEntry &arm) {
      addCopies(Names(kernel.inputs).drop_front(), arm.parameters, number);
      addKernels(arm.kernels);
      addCopies(arm.results, kernel.outputs, number);
    };
    const std::size_t toElse = addJumpUnless(kernel.inputs, number);
    addArm(kernel.blocks[0]);
    const std::size_t toEnd = addJump(number);
    land(toElse);
    addArm(kernel.blocks[1]);
    land(toEnd);
  }

  /// The loop's state is copied between the parameters of the two blocks, never within one block,
  /// so no copy overwrites what a later one still reads.
  void addWhile(const KernelEntry &kernel, std::size_t number) {
    const BlockEntry &condition = kernel.blocks[0], &body = kernel.blocks[1];
    addCopies(kernel.inputs, condition.parameters, number);
    const std::size_t start = instructions_.size();
    addCopies(condition.parameters, body.parameters, number);
    addKernels(condition.kernels);
    const std::size_t toEnd = addJumpUnless(condition.results, number);
    addKernels(body.kernels);
    addCopies(body.results, condition.parameters, number);
    addJump(number, start);
    land(toEnd);
    addCopies(body.parameters, kernel.outputs, number);
  }

  const Program &program_;
  const CodeGenOptions &options_;
  Functions functions_;
  BufferMap places_;
  ConstantArray buffers_{"gf_buffer", "buffers"}, ports_{"gf_port", "ports"};
  ConstantArray arguments_{"gf_place", "arguments"}, dims_{"int64_t", "dims", "0"};
  std::vector<const TensorEntry *> argumentOwners_;
  std::vector<Instruction> instructions_;
  std::string content_;
  std::size_t kernelCount_ = 0;
  /// Ports are numbered from 1 here.
  llvm::StringMap<std::size_t> portNumbers_;
};

} // namespace

Tables writeTables(const Program &program, const CodeGenOptions &options) {
  return TableWriter(program, options).write();
}

} // namespace gradfuse::codegen
