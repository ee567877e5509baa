// The reference executor. It does what the folder says, right or wrong: tensors stay in their
// device layouts, temps lie at their offsets, and fused kernels come from their .info files.
// Whatever a device would leave undefined is NaN, so that a fault in the folder shows in the
// results.
#include "Reference/FolderMemory.h"
#include "Reference/Reference.h"

#include "Ranks/Ranks.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/Program/Exchanges.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

struct BoundLaunch;

struct BoundBlock {
  Tensors parameters, results;
  std::vector<BoundLaunch> launches;
};

/// A kernel with its buffers.
struct BoundLaunch {
  std::string name;
  Operation operation;
  Tensors inputs, outputs;
  /// The outputs that no ref pair or view ties to another tensor.
  Tensors freshOutputs;
  std::vector<BoundBlock> blocks;
};

Types typesOfTensors(llvm::ArrayRef<Tensor> tensors) {
  Types types;
  for (const Tensor &tensor : tensors)
    types.push_back(tensor.type());
  return types;
}

bool buffersOverlap(const Tensor &a, const Tensor &b) {
  const std::less<> before;
  return before(a.bytes(), b.bytes() + b.byteSize()) && before(b.bytes(), a.bytes() + a.byteSize());
}

/// Copies each tensor as if all were copied at once, so a source may overlap a destination.
void copyAll(Tensors from, const Tensors &to) {
  if (from.size() != to.size())
    fail("it has {} where {} are needed", plural(to.size(), "tensor"), from.size());
  constexpr std::size_t worthComparing = 32;
  for (std::size_t i = 0; i < from.size(); ++i)
    if (i > worthComparing ||
        llvm::any_of(llvm::ArrayRef<Tensor>(to).take_front(i),
                     [&](const Tensor &earlier) { return buffersOverlap(from[i], earlier); }))
      from[i] = from[i].clone();
  for (std::size_t i = 0; i < from.size(); ++i)
    copyBytes(from[i], to[i]);
}

void checkKernelArguments(const Tensors &tensors, const Types &expected, std::string_view noun) {
  if (tensors.size() != expected.size())
    fail("it has {}, but needs {}", plural(tensors.size(), noun), expected.size());
  for (std::size_t i = 0; i < tensors.size(); ++i)
    if (tensors[i].dtype() != expected[i].dtype || tensors[i].size() != expected[i].elements())
      fail("{} {} is {}, but the .info file has {}", noun, i, toString(tensors[i].type()),
           toString(expected[i]));
}

void checkLibraryKernel(const BoundLaunch &launch) {
  const Types expected = inferTypes(launch.operation, typesOfTensors(launch.inputs));
  if (launch.outputs.size() != expected.size())
    fail("it has {}, but needs {}", plural(launch.outputs.size(), "output"), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i)
    if (launch.outputs[i].type().plain() != expected[i].plain())
      fail("output {} is {}, but the op yields {}", i, toString(launch.outputs[i].type()),
           toString(expected[i]));
}

void executeAll(const std::vector<BoundLaunch> &launches);

void executeFused(const BoundLaunch &launch) {
  const Graph &body = *launch.operation.regions.front();
  Tensors arguments;
  for (std::size_t i = 0; i < launch.inputs.size(); ++i)
    arguments.push_back(launch.inputs[i].viewAs(body.type(body.parameters()[i].value)));
  // A fake output is never written. It has the new value only if it lies in the input's buffer.
  Tensors destinations = launch.outputs;
  for (const Ref &ref : refsOf(launch.operation, arguments.size()))
    destinations[ref.result] = launch.inputs[ref.operand];
  copyAll(evaluateGraph(body, arguments), destinations);
}

bool isTrue(const Tensors &tensors) {
  if (tensors.empty() || tensors[0].dtype() != DType::Bool || tensors[0].size() != 1)
    fail("its condition must be one bool");
  return tensors[0].integerAt(0) != 0;
}

const Tensors &executeBlock(const BoundBlock &block, const Tensors &arguments) {
  copyAll(arguments, block.parameters);
  executeAll(block.launches);
  return block.results;
}

void executeIf(const BoundLaunch &launch) {
  const BoundBlock &arm = launch.blocks[isTrue(launch.inputs) ? 0 : 1];
  copyAll(executeBlock(arm, {launch.inputs.begin() + 1, launch.inputs.end()}), launch.outputs);
}

void executeWhile(const BoundLaunch &launch) {
  const auto snapshot = [](Tensors tensors) {
    for (Tensor &tensor : tensors)
      tensor = tensor.clone();
    return tensors;
  };
  Tensors carried = snapshot(launch.inputs);
  while (isTrue(executeBlock(launch.blocks[0], carried)))
    carried = snapshot(executeBlock(launch.blocks[1], carried));
  copyAll(carried, launch.outputs);
}

void executeLaunch(const BoundLaunch &launch) {
  const Op op = launch.operation.op;
  if (op == Op::If || op == Op::While) {
    (op == Op::If ? executeIf : executeWhile)(launch);
    return;
  }
  // A device writes while it still reads, so an input that an output overlaps is lost.
  llvm::for_each(launch.freshOutputs, poison);
  if (op == Op::Fused)
    executeFused(launch);
  else
    copyAll(evaluate(launch.operation, launch.inputs, typesOfTensors(launch.outputs)),
            launch.outputs);
}

void executeAll(const std::vector<BoundLaunch> &launches) {
  for (const BoundLaunch &launch : launches)
    withContext([&] { return launch.name; }, [&] { executeLaunch(launch); });
}

class FolderExecutor final : public Executable {
public:
  FolderExecutor(const FolderContents &contents, KernelObserver observer)
      : Executable(contents.interface), program_(contents.program), observer_(std::move(observer)),
        memory_(program_), launches_(entries.size()) {
    bindEntry();
  }

  void set(std::size_t port, const Literal &value) override { store(peek(port), value); }
  Tensor peek(std::size_t port) const override {
    const std::size_t entry = entries[selected].inputs.contains(port) ? selected : 0;
    return memory_[memory_.placesOf(entry)[ports[port].name]];
  }

  void connect(const Ranks &ranks) override { ranks_ = &ranks; }

  void step() override {
    memory_.poisonArena();
    if (ranks_ != nullptr && !hasSharedWeights_ && isDataParallel(graph()))
      shareWeights();
    const std::vector<BoundLaunch> &launches = *launches_[selected];
    for (std::size_t i = 0; i < launches.size(); ++i) {
      const KernelEntry &kernel = graph().kernels[i];
      withContext([&] { return launches[i].name; },
                  [&] {
                    executeLaunch(launches[i]);
                    if (ranks_ != nullptr && isExchangeOfThisStep(kernel, launches[i]))
                      exchange(kernel, selected);
                  });
      if (observer_)
        observer_(kernel, launches[i].outputs);
    }
  }

  Literal output(std::size_t index) const override {
    return toHost(tensor(tensorOfOutput(program_, selected, index)));
  }

private:
  const KernelGraph &graph() const { return program_.entries[selected].graph; }
  Tensor tensor(const std::string &name) const { return memory_[memory_.placesOf(selected)[name]]; }

  static void store(const Tensor &tensor, const Literal &value) {
    copyBytes(toDevice(value, tensor.type()), tensor);
  }

  static bool isExchangeOfThisStep(const KernelEntry &kernel, const BoundLaunch &launch) {
    return isCollective(kernel.op) && !kernel.attrs.get(attr::once) &&
           (!kernel.attrs.get(attr::conditional) || isTrue({launch.inputs.back()}));
  }

  void exchange(const KernelEntry &collective, std::size_t entry) const {
    for (const auto &[start, bytes] : stretchesOf(collective, memory_.placesOf(entry))) {
      const Tensor first = memory_[start];
      if (collective.op == Op::AllReduce)
        ranks_->sum(first.bytes(), bytes, first.dtype());
      else
        ranks_->broadcast(first.bytes(), bytes);
    }
  }

  void shareWeights() {
    for (const KernelEntry &kernel : program_.graph().kernels)
      if (kernel.attrs.get(attr::once))
        exchange(kernel, 0);
    hasSharedWeights_ = true;
  }

  void switchEntry() override {
    if (!launches_[selected])
      bindEntry();
  }

  void bindEntry() {
    launches_[selected] = bindAll(graph().kernels);
    for (const TensorEntry &entry : graph().tensors)
      if (entry.role == TensorRole::Constant && !entry.viewOf)
        store(tensor(entry.name),
              entry.fill ? Literal(entry.type.dtype, entry.type.shape, entry.fill->bytes())
                         : program_.constants.at(entry.name));
  }

  Tensors tensorsOf(const std::vector<std::string> &names) const {
    Tensors tensors;
    for (const std::string &name : names)
      tensors.push_back(tensor(name));
    return tensors;
  }

  std::vector<BoundLaunch> bindAll(const std::vector<KernelEntry> &kernels) {
    std::vector<BoundLaunch> launches;
    for (const KernelEntry &kernel : kernels) {
      BoundLaunch &launch = launches.emplace_back();
      launch.name = "kernel " + quote(kernel.name);
      if (!kernel.sources.empty())
        launch.name += " for " + quoteList(kernel.sources, 3);
      withContext([&] { return launch.name; }, [&] { bind(kernel, launch); });
    }
    return launches;
  }

  void bind(const KernelEntry &kernel, BoundLaunch &launch) {
    launch.operation = program_.operationOf(kernel);
    launch.inputs = tensorsOf(kernel.inputs);
    launch.outputs = tensorsOf(kernel.outputs);
    for (const std::string &name : kernel.outputs)
      if (memory_.placesOf(selected)[name].owner->name == name)
        launch.freshOutputs.push_back(tensor(name));
    for (const BlockEntry &block : kernel.blocks)
      launch.blocks.push_back(
          {tensorsOf(block.parameters), tensorsOf(block.results), bindAll(block.kernels)});

    if (kernel.op == Op::Fused) {
      const Graph &body = *launch.operation.regions.front();
      checkKernelArguments(launch.inputs, body.types(body.parameterValues()), "input");
      checkKernelArguments(launch.outputs, body.types(body.outputValues()), "output");
    } else if (opInfo(kernel.op).kind != OpKind::Control) {
      checkLibraryKernel(launch);
    } else if (launch.blocks.size() != 2) {
      fail("it needs two blocks, but has {}", launch.blocks.size());
    }
  }

  const Program &program_;
  KernelObserver observer_;
  FolderMemory memory_;
  /// Null for a lone rank.
  const Ranks *ranks_ = nullptr;
  bool hasSharedWeights_ = false;
  /// For each entry that has been selected.
  std::vector<std::optional<std::vector<BoundLaunch>>> launches_;
};

} // namespace

std::unique_ptr<Executable> executableOfFolder(const FolderContents &contents,
                                               KernelObserver observer) {
  return withContext(
      [&] { return contents.graphPath; },
      [&] { return std::make_unique<FolderExecutor>(contents, std::move(observer)); });
}

} // namespace gradfuse
