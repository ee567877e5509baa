// The reference executor. It does what the folder says, right or wrong: tensors stay in their
// device layouts, temps lie at their offsets, and fused kernels come from their .info files.
// Whatever a device would leave undefined is NaN, so that a fault in the folder shows in the
// results.
#include "FolderMemory.h"
#include "Program.h"

#include "gradfuse/Akg/Akg.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

struct Launch;

struct LaunchBlock {
  Tensors parameters, results;
  std::vector<Launch> launches;
};

/// A kernel with its buffers.
struct Launch {
  std::string name;
  Operation operation;
  Tensors inputs, outputs;
  /// The outputs that no ref pair or view ties to another tensor.
  Tensors freshOutputs;
  std::vector<LaunchBlock> blocks;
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

/// As if all were copied at once.
void copyAll(Tensors from, const Tensors &to) {
  if (from.size() != to.size())
    fail("it has {} where {} are needed", plural(to.size(), "tensor"), from.size());
  for (std::size_t i = 0; i < from.size(); ++i)
    if (llvm::any_of(llvm::ArrayRef<Tensor>(to).take_front(i),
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

void checkLibraryKernel(const Launch &launch) {
  const Types expected = inferTypes(launch.operation, typesOfTensors(launch.inputs));
  if (launch.outputs.size() != expected.size())
    fail("it has {}, but needs {}", plural(launch.outputs.size(), "output"), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i)
    if (launch.outputs[i].type().plain() != expected[i].plain())
      fail("output {} is {}, but the op yields {}", i, toString(launch.outputs[i].type()),
           toString(expected[i]));
}

void executeAll(const std::vector<Launch> &launches);

void executeFused(const Launch &launch) {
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

const Tensors &executeBlock(const LaunchBlock &block, const Tensors &arguments) {
  copyAll(arguments, block.parameters);
  executeAll(block.launches);
  return block.results;
}

void executeIf(const Launch &launch) {
  const LaunchBlock &arm = launch.blocks[isTrue(launch.inputs) ? 0 : 1];
  copyAll(executeBlock(arm, {launch.inputs.begin() + 1, launch.inputs.end()}), launch.outputs);
}

void executeWhile(const Launch &launch) {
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

void executeLaunch(const Launch &launch) {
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

void executeAll(const std::vector<Launch> &launches) {
  for (const Launch &launch : launches)
    withContext([&] { return launch.name; }, [&] { executeLaunch(launch); });
}

KernelGraph loadKernelGraph(const std::string &path) {
  const Bytes file = mapFile(path);
  return withContext([&] { return path; }, [&] { return readKernelGraph(file.view()); });
}

class FolderProgram final : public Program {
public:
  explicit FolderProgram(const std::string &folder)
      : folder_(folder), graph_(loadKernelGraph(joinPath(folder, folder::kernelGraph))) {
    withContext([&] { return joinPath(folder, folder::kernelGraph); },
                [&] {
                  memory_.emplace(graph_);
                  launches_ = bindAll(graph_.kernels);
                  for (const OutputEntry &output : graph_.outputs)
                    outputs.emplace_back(output.name, tensor(output.tensor).type().plain());
                  for (const RefPair &pair : graph_.refPairs)
                    trains |= memory_->ownerOf(pair.output).role == TensorRole::Weight;
                });
    loadTensors();
  }

  void set(std::size_t port, const Literal &value) override { store(ports[port].name, value); }
  Literal get(std::size_t port) const override { return toHost(tensor(ports[port].name)); }

  void step() override {
    memory_->poisonArena();
    executeAll(launches_);
  }

  Literal output(std::size_t index) const override {
    return toHost(tensor(graph_.outputs[index].tensor));
  }

private:
  const Tensor &tensor(const std::string &name) const { return (*memory_)[name]; }

  void store(const std::string &name, const Literal &value) {
    copyBytes(toDevice(value, tensor(name).type()), tensor(name));
  }

  Tensors tensorsOf(const std::vector<std::string> &names) const {
    Tensors tensors;
    for (const std::string &name : names)
      tensors.push_back(tensor(name));
    return tensors;
  }

  std::vector<Launch> bindAll(const std::vector<KernelEntry> &kernels) {
    std::vector<Launch> launches;
    for (const KernelEntry &kernel : kernels) {
      Launch &launch = launches.emplace_back();
      launch.name = "kernel " + quote(kernel.name);
      if (!kernel.sources.empty())
        launch.name += " for " + quoteList(kernel.sources, 3);
      withContext([&] { return launch.name; }, [&] { bind(kernel, launch); });
    }
    return launches;
  }

  void bind(const KernelEntry &kernel, Launch &launch) {
    launch.operation =
        kernel.op == Op::Fused ? decode(kernel.info) : Operation{kernel.op, kernel.attrs};
    launch.inputs = tensorsOf(kernel.inputs);
    launch.outputs = tensorsOf(kernel.outputs);
    for (const std::string &name : kernel.outputs)
      if (memory_->ownerOf(name).name == name)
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

  const Operation &decode(const std::string &info) {
    const auto [entry, isNew] = decoded_.try_emplace(info);
    if (isNew) {
      const Bytes file = mapFile(joinPath(folder_, info));
      const auto kernels =
          withContext([&] { return info; }, [&] { return readAkgKernels(file.view()); });
      if (kernels.size() != 1)
        fail("{} must hold one kernel, but holds {}", info, kernels.size());
      entry->second = kernels.front();
    }
    return entry->second;
  }

  /// Makes the ports, and fills the constants.
  void loadTensors() {
    std::map<std::string_view, LiteralMap> files;
    const auto contentOf = [&](const Port &port, std::string_view file,
                               bool required) -> std::optional<Literal> {
      const std::string path = joinPath(folder_, file);
      if (!files.contains(file) && (required || pathExists(path)))
        files[file] = readSafetensors(path);
      const auto found = files[file].find(port.name);
      if (found != files[file].end())
        return withContext([&] { return path; }, [&] { return fitToPort(found->second, port); });
      if (required)
        fail("{} lacks the tensor {}", path, quote(port.name));
      return std::nullopt;
    };
    for (const TensorEntry &entry : graph_.tensors) {
      const TensorRole role = entry.role;
      if (role == TensorRole::Temp || role == TensorRole::Output ||
          &memory_->ownerOf(entry.name) != &entry)
        continue;
      const bool isStored = role == TensorRole::Weight || role == TensorRole::State;
      Port port{entry.name, entry.type.plain()};
      port.initial = entry.fill ? Literal(port.type.dtype, port.type.shape, entry.fill->bytes())
                                : contentOf(port, isStored ? folder::weights : folder::constants,
                                            role == TensorRole::Constant);
      if (role == TensorRole::Constant) {
        store(entry.name, *port.initial);
        continue;
      }
      if (isStored)
        port.role = role == TensorRole::Weight ? Role::Weight : Role::State;
      ports.push_back(std::move(port));
    }
  }

  std::string folder_;
  KernelGraph graph_;
  std::optional<FolderMemory> memory_;
  llvm::StringMap<Operation> decoded_;
  std::vector<Launch> launches_;
};

} // namespace

std::unique_ptr<Program> programOfFolder(const std::string &folder) {
  if (!pathExists(joinPath(folder, folder::kernelGraph)))
    fail("{} has no {}; give a folder that `gradfuse compile` wrote", folder, folder::kernelGraph);
  return std::make_unique<FolderProgram>(folder);
}

} // namespace gradfuse
