#include "gradfuse/Plan/Plan.h"

#include "gradfuse/Fusion/Fusion.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Plan/Storage.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {

namespace {

/// The model's nodes that the kernel came from, each once.
std::vector<std::string> sourcesOf(const Node &kernel) {
  std::vector<std::string> sources;
  HashIndex known;
  const auto add = [&](const Name &source) {
    const auto isSame = [&](std::uint32_t index) { return sources[index] == source.str(); };
    if (!source.empty() && known.findOrAdd(source.hash(), sources.size(), isSame) == sources.size())
      sources.push_back(source.str());
  };
  add(kernel.location.node);
  if (kernel.op == Op::Fused)
    for (const Node &inner : kernel.regions.front()->nodes())
      if (inner.op != Op::Constant)
        add(locationIn(kernel.regions.front(), inner).node);
  return sources;
}

TensorRole tensorRoleOf(Role role) {
  return role == Role::Input    ? TensorRole::Input
         : role == Role::Weight ? TensorRole::Weight
                                : TensorRole::State;
}

class Bundler {
public:
  Bundler(TargetKind target, const DeviceFacts &facts) : target_(facts) {
    bundle_.graph.target = target;
  }

  KernelBundle build(const Graph &graph) && {
    Scope scope(graph, target_);
    bundle_.graph.tensors.reserve(graph.valueCount());
    for (const ValueId value : graph.parameterValues())
      taken_.insert(graph.name(value).str());
    for (const Output &output : llvm::reverse(graph.outputs)) {
      if (taken_.insert(output.name.str()).second) {
        namesOfOutputs_.insert(output.name.str());
        scope.outputName[output.value] = output.name;
      }
    }
    for (const Parameter &parameter : graph.parameters())
      addParameter(scope, parameter);
    bundle_.graph.kernels = addNodes(scope);
    addOutputs(scope);
    placeTemps();
    return std::move(bundle_);
  }

private:
  static constexpr std::size_t none = SIZE_MAX;

  /// One graph: the top-level one, or a region of an If or While.
  struct Scope {
    Scope(const Graph &source, const DeviceFacts &target)
        : graph(source), storage(source), tensor(source), outputName(source), origin(source),
          traffic(source, target), fusedNames(source) {
      for (const Alias &alias : source.aliases)
        origin[alias.value] = alias.origin;
    }
    const Graph &graph;
    Storage storage;
    ValueTable<std::size_t> tensor;
    ValueTable<Name> outputName;
    ValueTable<ValueId> origin;
    TrafficCounter traffic;
    KindCache<std::string> fusedNames;
  };

  TensorEntry &entryOf(const Scope &scope, ValueId value) {
    return bundle_.graph.tensors[scope.tensor[value]];
  }

  std::string freshName(const Name &wanted) {
    std::string name = wanted.str();
    while (name.empty() || !taken_.insert(name).second)
      name = "t" + std::to_string(nextNumber_++);
    return name;
  }

  TensorEntry &addTensor(Scope &scope, ValueId value, std::string name, TensorRole role) {
    scope.tensor[value] = bundle_.graph.tensors.size();
    lifetimeOfTensor_.push_back(none);
    return bundle_.graph.tensors.emplace_back(
        TensorEntry{std::move(name), scope.graph.type(value), role});
  }

  void setContent(TensorEntry &entry, const Literal &content) {
    if (content.isSplat())
      entry.fill = content;
    else
      bundle_.constants.emplace(entry.name, content);
  }

  void addParameter(Scope &scope, const Parameter &parameter) {
    const Name &name = scope.graph.name(parameter.value);
    TensorEntry &entry =
        addTensor(scope, parameter.value, name.str(), tensorRoleOf(parameter.role));
    if (parameter.initial && parameter.role == Role::Input)
      setContent(entry, *parameter.initial);
  }

  /// A result, or a parameter of a region.
  TensorEntry &addValue(Scope &scope, ValueId value) {
    if (const Name &name = scope.outputName[value]; !name.empty())
      return addTensor(scope, value, name.str(), TensorRole::Output);
    TensorEntry &entry =
        addTensor(scope, value, freshName(scope.graph.name(value)), TensorRole::Temp);
    if (scope.storage.buffer[value] == value && !scope.graph.constantOf(value)) {
      lifetimeOfTensor_.back() = lifetimes_.size();
      lifetimes_.push_back({target_.allocationBytes(deviceBytes(entry.type)), step_, step_});
    }
    return entry;
  }

  /// Keeps the values' buffers alive up to the current step, and returns their names.
  std::vector<std::string> use(const Scope &scope, ValuesRef values) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const ValueId value : values) {
      if (const std::size_t index = lifetimeOfTensor_[scope.tensor[scope.storage.buffer[value]]];
          index != none)
        lifetimes_[index].last = step_;
      names.push_back(entryOf(scope, value).name);
    }
    return names;
  }

  std::vector<KernelEntry> addNodes(Scope &scope) {
    std::vector<KernelEntry> kernels;
    kernels.reserve(llvm::count_if(scope.graph.nodes(), isLaunch));
    for (const Node &node : scope.graph.nodes()) {
      if (node.op == Op::Constant) {
        TensorEntry &entry = addTensor(
            scope, node.result(), freshName(scope.graph.name(node.result())), TensorRole::Constant);
        setContent(entry, node.attrs.get(attr::value));
      } else if (isView(node)) {
        std::string viewed = entryOf(scope, node.operands[0]).name;
        addValue(scope, node.result()).viewOf = std::move(viewed);
      } else {
        kernels.push_back(addKernel(scope, node));
      }
    }
    return kernels;
  }

  static std::string pathOfKernelFile(const std::string &name) {
    return "kernels/" + name + ".info";
  }

  std::string addKernelFile(const Node &fused) {
    AkgKernel file = writeAkgKernel(fused, bundle_.graph.target);
    bundle_.kernelFiles.try_emplace(pathOfKernelFile(file.name), std::move(file.json));
    return std::move(file.name);
  }

  KernelEntry addKernel(Scope &scope, const Node &node) {
    KernelEntry kernel;
    kernel.name = opName(node.op);
    kernel.op = node.op;
    kernel.attrs = node.attrs;
    kernel.sources = sourcesOf(node);
    if (node.op == Op::Fused) {
      kernel.name = scope.fusedNames.get(node, [&] { return addKernelFile(node); });
      kernel.info = pathOfKernelFile(kernel.name);
    }
    kernel.name += "-op" + std::to_string(launches_++);

    ++step_;
    for (const ValueId result : node.results()) {
      const std::string name = addValue(scope, result).name;
      if (const ValueId origin = scope.origin[result])
        bundle_.graph.refPairs.push_back({name, entryOf(scope, origin).name});
    }
    if (node.op == Op::If || node.op == Op::While)
      kernel.blocks = addBlocks(node);
    else
      kernel.bytesMoved = scope.traffic.bytesMoved(node);
    kernel.inputs = use(scope, node.operands);
    kernel.outputs = use(scope, node.results());
    return kernel;
  }

  /// The parameters and results of all blocks live as long as their kernel, which copies between
  /// them.
  std::vector<BlockEntry> addBlocks(const Node &node) {
    std::vector<Scope> scopes;
    for (const Region &region : node.regions) {
      Scope &scope = scopes.emplace_back(*region, target_);
      for (const ValueId parameter : region->parameterValues())
        addValue(scope, parameter);
    }
    std::vector<BlockEntry> blocks(scopes.size());
    for (std::size_t index = 0; index < scopes.size(); ++index)
      blocks[index].kernels = addNodes(scopes[index]);
    for (std::size_t index = 0; index < scopes.size(); ++index) {
      blocks[index].parameters = use(scopes[index], scopes[index].graph.parameterValues());
      blocks[index].results = use(scopes[index], scopes[index].graph.outputValues());
    }
    return blocks;
  }

  void addOutputs(Scope &scope) {
    ++step_;
    for (const Output &output : scope.graph.outputs) {
      std::string tensor = use(scope, output.value).front();
      // A parameter, a constant, or the value of another output: the name goes to a view of it.
      if (tensor != output.name.str() && namesOfOutputs_.contains(output.name.str())) {
        bundle_.graph.tensors.push_back({.name = output.name.str(),
                                         .type = scope.graph.type(output.value),
                                         .role = TensorRole::Output,
                                         .viewOf = tensor});
        tensor = output.name.str();
      }
      bundle_.graph.outputs.push_back({output.name.str(), tensor});
    }
  }

  void placeTemps() {
    const ArenaPlan plan = planArena(lifetimes_);
    for (std::size_t tensor = 0; tensor < lifetimeOfTensor_.size(); ++tensor)
      if (lifetimeOfTensor_[tensor] != none)
        bundle_.graph.tensors[tensor].offset = plan.offsets[lifetimeOfTensor_[tensor]];
    bundle_.graph.arenaBytes = plan.bytes;
    bundle_.peakLiveBytes = plan.peakLiveBytes;
  }

  const DeviceFacts &target_;
  KernelBundle bundle_;
  llvm::StringSet<> taken_;
  /// Those that no parameter has too.
  llvm::StringSet<> namesOfOutputs_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::size_t> lifetimeOfTensor_;
  std::int64_t step_ = 0, launches_ = 0, nextNumber_ = 0;
};

} // namespace

KernelBundle bundleKernels(const Graph &graph, const DeviceFacts &facts) {
  ensure(graph.header.target.has_value(), "a planned graph has a target");
  return Bundler(*graph.header.target, facts).build(graph);
}

} // namespace gradfuse
