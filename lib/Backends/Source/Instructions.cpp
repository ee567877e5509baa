// Turns launches into calls of functions, collectives into exchanges, and If and While into
// copies and jumps.
#include "gradfuse/Backends/Source/Tables.h"

#include "Functions.h"
#include "OpenExchanges.h"
#include "gradfuse/Program/Exchanges.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::codegen {
namespace {

class EntryMaker {
public:
  EntryMaker(const EntryPlaces &places, Functions &functions)
      : places_(places), functions_(functions) {}

  EntryCode make(const KernelGraph &graph) && {
    const bool hasRanks = isDataParallel(graph);
    for (const KernelEntry &kernel : graph.kernels)
      addKernel(kernel, hasRanks && isCollective(kernel.op));
    exchanges_.awaitAll();
    return std::move(code_);
  }

private:
  using Action = Instruction::Action;
  using Names = llvm::ArrayRef<std::string>;

  void addKernels(llvm::ArrayRef<KernelEntry> kernels) {
    for (const KernelEntry &kernel : kernels)
      addKernel(kernel, /*isExchange=*/false);
  }

  void addKernel(const KernelEntry &kernel, bool isExchange) {
    const std::size_t number = code_.work.size();
    code_.work.emplace_back();
    withContext([&] { return "kernel " + quote(kernel.name); },
                [&] {
                  if (isExchange)
                    return addExchange(kernel, number);
                  if (kernel.op != Op::If && kernel.op != Op::While)
                    return addCall(kernel, number);
                  if (kernel.blocks.size() != 2)
                    fail("it needs two blocks, but has {}", kernel.blocks.size());
                  // An Await inside a block might be skipped.
                  exchanges_.awaitAll();
                  return kernel.op == Op::If ? addIf(kernel, number) : addWhile(kernel, number);
                });
  }

  void addExchange(const KernelEntry &kernel, std::size_t number) {
    std::vector<Instruction> starts;
    for (const auto &[place, bytes] : stretchesOf(kernel, places_)) {
      const Action action = kernel.attrs.get(attr::once)                 ? Action::BroadcastOnce
                            : kernel.op == Op::Broadcast                 ? Action::Broadcast
                            : place.tensor->type.dtype == DType::Float32 ? Action::SumFloats
                                                                         : Action::SumDoubles;
      starts.push_back({action, static_cast<std::size_t>(bytes), number, {{place, true, bytes}}});
      exchanges_.await(starts.back().arguments.front());
    }
    if (kernel.attrs.get(attr::once))
      return llvm::append_range(code_.instructions, starts);
    std::optional<std::size_t> skip;
    if (kernel.attrs.get(attr::conditional)) {
      exchanges_.await({places_[kernel.inputs.back()], false});
      skip = addJumpUnless(kernel.inputs.back(), number);
    }
    for (Instruction &start : starts)
      exchanges_.start(std::move(start));
    if (skip)
      land(*skip);
  }

  void addCall(const KernelEntry &kernel, std::size_t number) {
    Instruction call{Action::Call, 0, number};
    loops::LaunchTensors tensors;
    llvm::SmallDenseMap<const TensorEntry *, std::size_t> argumentOf;
    const auto pass = [&](Names names, Types &types, bool isWritten) {
      for (const std::string &name : names) {
        const Place &place = places_[name];
        const auto known = argumentOf.try_emplace(place.owner, argumentOf.size());
        if (known.second)
          call.arguments.push_back({place, false});
        call.arguments[known.first->second].isWritten |= isWritten;
        tensors.arguments.push_back(known.first->second);
        types.push_back(place.tensor->type);
      }
    };
    pass(kernel.inputs, tensors.inputs, false);
    pass(kernel.outputs, tensors.outputs, true);
    call.operand = functions_.numberOf(kernel, std::move(tensors));
    for (const Argument &argument : call.arguments)
      exchanges_.await(argument);
    code_.instructions.push_back(std::move(call));
  }

  void addCopies(Names from, Names to, std::size_t number) {
    if (from.size() != to.size())
      fail("it has {} where {} are needed", plural(to.size(), "tensor"), from.size());
    for (const auto [source, target] : llvm::zip(from, to)) {
      const Type &type = places_[source].tensor->type, &room = places_[target].tensor->type;
      if (type.dtype != room.dtype || deviceBytes(type) != deviceBytes(room))
        fail("{} does not fit the buffer of {}", toString(type), toString(room));
      code_.instructions.push_back({Action::Copy,
                                    static_cast<std::size_t>(deviceBytes(type)),
                                    number,
                                    {{places_[source], false}, {places_[target], true}}});
    }
  }

  /// Adds a jump and returns its position, so that land() can set its target later.
  std::size_t addJump(std::size_t number, std::size_t target = 0) {
    code_.instructions.push_back({Action::Jump, target, number});
    return code_.instructions.size() - 1;
  }

  std::size_t addJumpUnless(Names condition, std::size_t number) {
    const Type *type = condition.empty() ? nullptr : &places_[condition.front()].tensor->type;
    if (!type || type->dtype != DType::Bool || type->elements() != 1)
      fail("its condition must be one bool");
    code_.instructions.push_back(
        {Action::JumpUnless, 0, number, {{places_[condition.front()], false}}});
    return code_.instructions.size() - 1;
  }

  void land(std::size_t jump) { code_.instructions[jump].operand = code_.instructions.size(); }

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
    const std::size_t start = code_.instructions.size();
    addCopies(condition.parameters, body.parameters, number);
    addKernels(condition.kernels);
    const std::size_t toEnd = addJumpUnless(condition.results, number);
    addKernels(body.kernels);
    addCopies(body.results, condition.parameters, number);
    addJump(number, start);
    land(toEnd);
    addCopies(body.parameters, kernel.outputs, number);
  }

  const EntryPlaces &places_;
  Functions &functions_;
  EntryCode code_;
  OpenExchanges exchanges_{code_.instructions};
};

} // namespace

Step makeStep(const Program &program, const KernelPrinter &printer, unsigned threads) {
  Functions functions(program, printer);
  Step step{BufferMap(program)};
  for (const EntryPoint &entry : program.entries)
    step.entries.push_back(
        EntryMaker(step.places.ofEntry(step.entries.size()), functions).make(entry.graph));
  step.functions = functions.write(threads);
  for (EntryCode &entry : step.entries)
    for (const Instruction &instruction : entry.instructions)
      if (instruction.action == Instruction::Action::Call)
        entry.work[instruction.kernel] = step.functions[instruction.operand].work;
  return step;
}

} // namespace gradfuse::codegen
