// Chooses the weights that get adapters, and names each adapter after its module in PyTorch.
#include "Lora.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

namespace gradfuse::training {
namespace {

/// The weight's name in PyTorch, if the file records that, then its own and those of its ties.
std::vector<std::string> namesOfWeight(const Graph &graph, ValueId weight) {
  std::vector<std::string> names{graph.name(weight).str()};
  for (const OtherName &other : graph.parameterOf(weight)->otherNames)
    if (other.kind != OtherName::Kind::Merged)
      names.insert(other.isInSource() ? names.begin() : names.end(), other.name);
  return names;
}

/// "fc" for "fc.weight", and for what a quantizer or an exporter made of that, such as
/// "fc.weight_Q4" and "fc.weight.part0".
std::string moduleOfWeight(llvm::StringRef name, bool isQuantized) {
  name.consume_back(".part0");
  const auto [module, last] = name.rsplit('.');
  return (last == "weight" || (isQuantized && std::string_view(last).starts_with("weight_"))
              ? module
              : name)
      .str();
}

/// PyTorch's TorchScript exporter numbers a transposed weight, but names its reader after the
/// module: "/blocks/blocks.0/fc/MatMul" is of "blocks.0.fc". Empty for any other name.
std::string moduleOfNode(llvm::StringRef name) {
  if (!name.consume_front("/") || !name.contains('/'))
    return {};
  llvm::SmallVector<llvm::StringRef> scopes, parts;
  name.rsplit('/').first.split(scopes, '/');
  for (const llvm::StringRef scope : scopes) {
    if (!parts.empty() && std::string_view(scope).starts_with(parts.back().str() + "."))
      parts.pop_back();
    parts.push_back(scope);
  }
  return llvm::join(parts, ".");
}

bool matchesAnyName(const std::string &glob, llvm::ArrayRef<std::string> names) {
  return llvm::any_of(names, [&](const std::string &name) { return matchesGlob(glob, name); });
}

class AdapterChooser {
public:
  AdapterChooser(const Graph &graph, const TrainingContext &context)
      : graph_(graph), context_(context), uses_(graph), live_(liveNodes(graph)) {
    ValueTable<std::optional<std::size_t>> positions(graph);
    for (WeightRead &read : findWeightReads(graph, live_)) {
      if (isOfNewHead(graph, read.weight, context.options))
        continue;
      std::optional<std::size_t> &position = positions[read.weight];
      if (!position) {
        position = candidates_.size();
        candidates_.push_back({.weight = read.weight, .isLookedUp = isLookedUp(read.weight)});
      }
      candidates_[*position].reads.push_back(std::move(read));
    }
    nameModules();
  }

  std::vector<AdaptedWeight> choose() const {
    ValueTable<bool> isChosen(graph_, false);
    for (const std::string &glob : context_.options.lora) {
      bool matches = false;
      for (const AdaptedWeight &candidate : candidates_)
        if (matchesAnyName(glob, namesOf(candidate)))
          matches = isChosen[candidate.weight] = true;
      if (!matches)
        refuseGlob(glob);
    }
    std::vector<AdaptedWeight> chosen;
    for (const AdaptedWeight &candidate : candidates_) {
      if (!isChosen[candidate.weight])
        continue;
      checkReads(candidate);
      checkOtherReaders(candidate);
      chosen.push_back(candidate);
    }
    warnOfOtherLayers(isChosen);
    return chosen;
  }

private:
  bool isLookup(const Node &node, ValueId weight) const {
    return node.op == Op::Gather && node.operands[0] == weight;
  }

  bool isLookedUp(ValueId weight) const {
    return llvm::any_of(uses_.users(weight), [&](NodeId user) {
      return live_[user] && isLookup(graph_.node(user), weight);
    });
  }

  std::string moduleOf(const AdaptedWeight &candidate) const {
    const std::vector<std::string> names = namesOfWeight(graph_, candidate.weight);
    std::string ofNode = moduleOfNode(candidate.reads.front().product->location.node.str());
    const bool isNumbered = names.front().starts_with("onnx::");
    if (!ofNode.empty() && (isNumbered || candidate.isLookedUp))
      return ofNode;
    // A model lists its embedding before the output layer that is tied to it.
    const bool hasTie =
        llvm::any_of(graph_.parameterOf(candidate.weight)->otherNames,
                     [](const OtherName &other) { return other.kind == OtherName::Kind::Tied; });
    return moduleOfWeight(candidate.isLookedUp && hasTie ? names.back() : names.front(),
                          !isFloat(graph_.type(candidate.weight).dtype));
  }

  /// The weights of a module that has several go by their own names.
  void nameModules() {
    llvm::StringMap<int> counts;
    for (AdaptedWeight &candidate : candidates_) {
      candidate.module = moduleOf(candidate);
      ++counts[candidate.module];
    }
    for (AdaptedWeight &candidate : candidates_)
      if (counts[candidate.module] > 1)
        candidate.module = namesOfWeight(graph_, candidate.weight).front();
  }

  /// The names of a weight, and of the modules that they are in.
  std::vector<std::string> namesOf(ValueId weight) const {
    std::vector<std::string> names;
    for (const std::string &name : namesOfWeight(graph_, weight))
      names.insert(names.end(), {name, moduleOfWeight(name, !isFloat(graph_.type(weight).dtype))});
    return names;
  }

  std::vector<std::string> namesOf(const AdaptedWeight &candidate) const {
    std::vector<std::string> names = namesOf(candidate.weight);
    names.insert(names.end(), {candidate.module, candidate.module + ".weight"});
    // "%linear_3" is a node that torch.export has numbered, and its name is not the user's.
    for (const WeightRead &read : candidate.reads)
      if (const std::string &node = read.product->location.node.str();
          !node.empty() && !node.starts_with('%'))
        names.push_back(node);
    return names;
  }

  [[noreturn]] void refuseGlob(const std::string &glob) const {
    std::vector<std::string> modules;
    for (const AdaptedWeight &candidate : candidates_)
      modules.push_back(candidate.module);
    fail("--lora: {} matches no weight of a matrix product; {}", quote(glob),
         modules.empty() ? "the model has none"
                         : "a glob must match a whole name, such as " + quoteList(modules));
  }

  [[noreturn]] void refuse(const AdaptedWeight &adapted, const std::string &cause) const {
    fail("--lora cannot adapt {}: {}", quote(graph_.name(adapted.weight).str()), cause);
  }

  /// Products may read a matrix and its transpose, but no two different arrangements of a weight.
  void checkReads(const AdaptedWeight &adapted) const {
    const auto arrangementOf = [&](const WeightRead &read) {
      return std::tuple(llvm::ArrayRef(read.steps.data(), read.steps.size())
                            .drop_front(read.isTransposed ? 1 : 0),
                        read.isTransposed ? read.in : read.out, graph_.type(read.floats));
    };
    const WeightRead &first = adapted.reads.front();
    for (const WeightRead &read : adapted.reads) {
      if (!read.obstacle.empty())
        refuse(adapted, fmt::format("{} {}", describe(*read.product), read.obstacle));
      if (arrangementOf(read) != arrangementOf(first))
        refuse(adapted, fmt::format("{} and {} read it as different matrices",
                                    describe(*first.product), describe(*read.product)));
    }
  }

  /// All that comes from the weight must end in its products, since nothing else sees the adapter.
  void checkOtherReaders(const AdaptedWeight &adapted) const {
    // The values that the products' weight operands are computed from, the weight among them.
    llvm::DenseSet<std::uint32_t> sources, products;
    Values pending;
    for (const WeightRead &read : adapted.reads) {
      pending.push_back(read.product->operands[read.operand]);
      products.insert(read.product->id.index);
    }
    while (!pending.empty())
      if (const ValueId value = pending.pop_back_val();
          sources.insert(value.index).second && graph_.producer(value))
        llvm::append_range(pending, graph_.producer(value)->operands);

    const auto isSource = [&](ValueId value) { return sources.contains(value.index); };
    llvm::DenseSet<std::uint32_t> seen;
    for (pending = {adapted.weight}; !pending.empty();) {
      const ValueId value = pending.pop_back_val();
      if (uses_.escapes(value))
        refuse(adapted, "the model also gives it as an output");
      for (const NodeId user : uses_.users(value)) {
        const Node &node = graph_.node(user);
        if (!live_[user] || !seen.insert(user.index).second)
          continue;
        if (llvm::any_of(node.results(), isSource))
          llvm::append_range(pending, node.results());
        else if (products.contains(user.index) ? llvm::count_if(node.operands, isSource) > 1
                                               : !isLookup(node, adapted.weight))
          refuse(adapted,
                 fmt::format("{} reads it too, and would not see the adapter", describe(node)));
      }
    }
  }

  /// PEFT would also adapt an embedding or a convolution that a glob matches.
  void warnOfOtherLayers(const ValueTable<bool> &isChosen) const {
    std::vector<std::string> passedOver;
    for (const Parameter &parameter : graph_.parameters()) {
      const ValueId weight = parameter.value;
      const auto longAxes =
          llvm::count_if(graph_.type(weight).shape, [](std::int64_t dim) { return dim > 1; });
      const auto matches = [&](const std::string &glob) {
        return matchesAnyName(glob, namesOf(weight));
      };
      if (parameter.trainable && longAxes > 1 && !isChosen[weight] &&
          !isOfNewHead(graph_, weight, context_.options) &&
          llvm::any_of(context_.options.lora, matches))
        passedOver.push_back(graph_.name(weight).str());
    }
    if (!passedOver.empty())
      context_.diagnostics.warn(
          fmt::format("--lora adapts only the weights of matrix products, and leaves {} frozen",
                      quoteList(passedOver)));
  }

  const Graph &graph_;
  const TrainingContext &context_;
  Uses uses_;
  NodeTable<bool> live_;
  std::vector<AdaptedWeight> candidates_;
};

} // namespace

bool isOfNewHead(const Graph &graph, ValueId parameter, const TrainingOptions &options) {
  const std::string &name = graph.name(parameter).str();
  return options.newHead && (name == "new_head.weight" || name == "new_head.bias");
}

std::vector<AdaptedWeight> chooseAdaptedWeights(const Graph &graph,
                                                const TrainingContext &context) {
  return AdapterChooser(graph, context).choose();
}

} // namespace gradfuse::training
