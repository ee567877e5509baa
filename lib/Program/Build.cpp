#include "gradfuse/Program/Build.h"

#include "Placement.h"
#include "gradfuse/IR/NodeKinds.h"
#include "gradfuse/Plan/Plan.h"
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

/// Lists the tensors and launches of one graph, and adds its bodies and constants to the program.
class KernelGraphBuilder {
public:
  KernelGraphBuilder(Program &program, const BuildHooks &hooks)
      : program_(program), hooks_(hooks) {}

  KernelGraph build(const Graph &graph) && {
    Scope scope(graph, hooks_);
    result_.target = *graph.header.target;
    result_.tensors.reserve(graph.valueCount());
    for (const ValueId value : graph.parameterValues())
      taken_.insert(graph.name(value).str());
    for (const Output &output : llvm::reverse(graph.outputs)) {
      if (taken_.insert(output.name.str()).second) {
        namesOfOutputs_.insert(output.name.str());
        scope.outputName[output.value] = output.name;
      }
    }
    findEarlierConstants();
    for (const Parameter &parameter : graph.parameters())
      addParameter(scope, parameter);
    result_.kernels = addNodes(scope);
    addOutputs(scope);
    return std::move(result_);
  }

private:
  /// One graph: the top-level one, or a region of an If or While.
  struct Scope {
    Scope(const Graph &source, const BuildHooks &hooks)
        : graph(source), tensor(source), outputName(source), origin(source),
          bytesMoved(hooks.bytesMoved(source)), bodyFiles(source) {
      for (const Alias &alias : source.aliases)
        origin[alias.value] = alias.origin;
    }
    const Graph &graph;
    ValueTable<std::size_t> tensor;
    ValueTable<Name> outputName;
    ValueTable<ValueId> origin;
    NodeTable<std::int64_t> bytesMoved;
    KindCache<BodyFile> bodyFiles;
  };

  /// A stored constant's name means one content in all entries.
  void findEarlierConstants() {
    for (const EntryPoint &entry : program_.entries)
      for (const TensorEntry &tensor : entry.graph.tensors)
        if (tensor.role == TensorRole::Constant && !tensor.fill &&
            taken_.insert(tensor.name).second)
          earlierConstants_.push_back(&tensor);
  }

  std::string nameOfConstant(const Graph &graph, const Node &node) {
    const Literal &content = node.attrs.get(attr::value);
    const auto equal = llvm::find_if(earlierConstants_, [&](const TensorEntry *earlier) {
      return !content.isSplat() && earlier->type == graph.type(node.result()) &&
             program_.constants.at(earlier->name) == content;
    });
    if (equal == earlierConstants_.end())
      return freshName(graph.name(node.result()));
    std::string name = (*equal)->name;
    earlierConstants_.erase(equal);
    return name;
  }

  TensorEntry &entryOf(const Scope &scope, ValueId value) {
    return result_.tensors[scope.tensor[value]];
  }

  std::string freshName(const Name &wanted) {
    std::string name = wanted.str();
    while (name.empty() || !taken_.insert(name).second)
      name = "t" + std::to_string(nextNumber_++);
    return name;
  }

  TensorEntry &addTensor(Scope &scope, ValueId value, std::string name, TensorRole role) {
    scope.tensor[value] = result_.tensors.size();
    return result_.tensors.emplace_back(
        TensorEntry{std::move(name), scope.graph.type(value), role});
  }

  void setContent(TensorEntry &entry, const Literal &content) {
    if (content.isSplat())
      entry.fill = content;
    else
      program_.constants.emplace(entry.name, content);
  }

  void addParameter(Scope &scope, const Parameter &parameter) {
    const Name &name = scope.graph.name(parameter.value);
    TensorEntry &entry =
        addTensor(scope, parameter.value, name.str(), tensorRoleOf(parameter.role));
    entry.otherNames = parameter.otherNames;
    entry.classes = parameter.classes;
    entry.isShifted = parameter.isShifted;
    if (parameter.initial && parameter.role == Role::Input)
      setContent(entry, *parameter.initial);
  }

  /// Adds the tensor for a node's result, or for a parameter of a region.
  TensorEntry &addValue(Scope &scope, ValueId value) {
    if (const Name &name = scope.outputName[value]; !name.empty())
      return addTensor(scope, value, name.str(), TensorRole::Output);
    return addTensor(scope, value, freshName(scope.graph.name(value)), TensorRole::Temp);
  }

  std::vector<std::string> namesOf(const Scope &scope, ValuesRef values) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const ValueId value : values)
      names.push_back(entryOf(scope, value).name);
    return names;
  }

  std::vector<KernelEntry> addNodes(Scope &scope) {
    std::vector<KernelEntry> kernels;
    kernels.reserve(llvm::count_if(scope.graph.nodes(), isLaunch));
    for (const Node &node : scope.graph.nodes()) {
      if (node.op == Op::Constant) {
        TensorEntry &entry = addTensor(scope, node.result(), nameOfConstant(scope.graph, node),
                                       TensorRole::Constant);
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

  BodyFile addBody(const Node &fused) {
    BodyFile file = hooks_.storeBody(fused);
    program_.bodies.try_emplace(file.path, fused);
    return file;
  }

  KernelEntry addKernel(Scope &scope, const Node &node) {
    KernelEntry kernel;
    kernel.name = opName(node.op);
    kernel.op = node.op;
    kernel.attrs = node.attrs;
    kernel.sources = sourcesOf(node);
    kernel.isBackward = node.location.backward && !node.location.node.empty();
    kernel.ops = node.location.ops.str();
    if (node.op == Op::Fused) {
      const BodyFile &file = scope.bodyFiles.get(node, [&] { return addBody(node); });
      kernel.name = file.name;
      kernel.bodyFile = file.path;
    } else if (hooks_.callOf != nullptr) {
      if (std::optional<OperatorCall> call = hooks_.callOf(scope.graph, node))
        kernel.call = std::make_shared<const OperatorCall>(std::move(*call));
    }
    kernel.name += "-op" + std::to_string(launches_++);

    for (const ValueId result : node.results()) {
      const std::string name = addValue(scope, result).name;
      if (const ValueId origin = scope.origin[result])
        result_.refPairs.push_back({name, entryOf(scope, origin).name});
    }
    if (node.op == Op::If || node.op == Op::While)
      kernel.blocks = addBlocks(node);
    else
      kernel.bytesMoved = scope.bytesMoved[node.id];
    kernel.inputs = namesOf(scope, node.operands);
    kernel.outputs = namesOf(scope, node.results());
    return kernel;
  }

  std::vector<BlockEntry> addBlocks(const Node &node) {
    std::vector<Scope> scopes;
    for (const Region &region : node.regions) {
      Scope &scope = scopes.emplace_back(*region, hooks_);
      for (const ValueId parameter : region->parameterValues())
        addValue(scope, parameter);
    }
    std::vector<BlockEntry> blocks(scopes.size());
    for (std::size_t index = 0; index < scopes.size(); ++index)
      blocks[index].kernels = addNodes(scopes[index]);
    for (std::size_t index = 0; index < scopes.size(); ++index) {
      blocks[index].parameters = namesOf(scopes[index], scopes[index].graph.parameterValues());
      blocks[index].results = namesOf(scopes[index], scopes[index].graph.outputValues());
    }
    return blocks;
  }

  void addOutputs(Scope &scope) {
    for (const Output &output : scope.graph.outputs) {
      std::string tensor = entryOf(scope, output.value).name;
      // If the output is a parameter, a constant or another output, its tensor has another name, so
      // a view of that tensor takes this one.
      if (tensor != output.name.str() && namesOfOutputs_.contains(output.name.str())) {
        result_.tensors.push_back({.name = output.name.str(),
                                   .type = scope.graph.type(output.value),
                                   .role = TensorRole::Output,
                                   .viewOf = tensor});
        tensor = output.name.str();
      }
      result_.outputs.push_back({output.name.str(), tensor});
    }
  }

  Program &program_;
  const BuildHooks &hooks_;
  KernelGraph result_;
  llvm::StringSet<> taken_;
  /// The stored constants of earlier entries that this one does not use yet.
  std::vector<const TensorEntry *> earlierConstants_;
  /// The names of outputs that are not also names of parameters.
  llvm::StringSet<> namesOfOutputs_;
  std::int64_t launches_ = 0, nextNumber_ = 0;
};

} // namespace

std::int64_t addEntry(Program &program, const Graph &graph, const DeviceFacts &facts,
                      const BuildHooks &hooks) {
  ensure(graph.header.target.has_value(), "a planned graph has a target");
  KernelGraph kernels = KernelGraphBuilder(program, hooks).build(graph);
  EntryPoint &entry = program.entries.emplace_back();
  entry.graph = std::move(kernels);
  entry.lifetimes = tempLifetimes(entry.graph);
  return placeTemps(entry, facts);
}

std::int64_t arenaBytesOf(const Graph &graph, const DeviceFacts &facts) {
  Program program;
  addEntry(program, graph, facts,
           {[](const Node &) { return BodyFile(); },
            [](const Graph &each) { return NodeTable<std::int64_t>(each); }});
  return program.graph().arenaBytes;
}

} // namespace gradfuse
