// The data that tells the runtime what to do: buffers, ports and instructions. Their C types are in
// Runtime/MODEL_plan.h. Tables keep the C compiler's time independent of the number of launches.
#pragma once

#include "gradfuse/Backends/Source/KernelCode.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Program/BufferMap.h"
#include "gradfuse/Program/Program.h"

namespace gradfuse::codegen {

struct Argument {
  Place place;
  bool isWritten;
  /// Set for an exchange, whose bytes are not those of one tensor.
  std::optional<std::int64_t> bytes{};

  /// The offset after its last byte.
  std::int64_t end() const {
    return place.offset + (bytes ? *bytes : deviceBytes(place.owner->type));
  }
};

/// MODEL_plan.h explains the fields.
struct Instruction {
  enum class Action : std::uint8_t {
    Call,
    Copy,
    SumFloats,
    SumDoubles,
    Broadcast,
    BroadcastOnce,
    Await,
    Jump,
    JumpUnless
  };
  Action action;
  std::size_t operand, kernel;
  llvm::SmallVector<Argument, 4> arguments{};
  /// The position in Step::packedBytes of the buffer in which the call keeps a packed matrix.
  std::optional<std::size_t> packed{};
};

/// An entry as instructions.
struct EntryCode {
  std::vector<Instruction> instructions;
  /// For each launch. An If or While comes before the launches of its blocks.
  std::vector<KernelWork> work;
};

/// A program as instructions. It points into the program.
struct Step {
  BufferMap places;
  std::vector<EntryCode> entries{};
  /// The functions that the instructions call, by their numbers.
  std::vector<KernelCode> functions{};
  /// The sizes of the buffers for packed matrices.
  std::vector<std::int64_t> packedBytes{};
};

/// Refuses a graph whose kernels do not fit their tensors. Zero threads means the default.
Step makeStep(const Program &program, const KernelPrinter &printer, unsigned threads);

/// The arena holds the temps, and then the scratch memory of the kernels.
struct ArenaParts {
  std::int64_t tempBytes, scratchBytes;
};

/// The definitions of the tables, and of gf_describe.
std::string tablesText(const Program &program, const Step &step, std::string_view name,
                       ArenaParts arena);

} // namespace gradfuse::codegen
