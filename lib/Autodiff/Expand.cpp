// Expands gradient rules, and caches and dumps the expansions.
#include "Differentiator.h"

#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <functional>

namespace gradfuse::autodiff {
namespace {

/// Sums a gradient over the axes along which its operand was broadcast, so that no rule has to.
Expr sumToShape(Expr gradient, IntsRef shape) {
  const std::int64_t added = gradient.rank() - static_cast<std::int64_t>(shape.size());
  ensure(added >= 0, "a gradient has at least the rank of its operand");
  Ints axes;
  for (std::int64_t axis = 0; axis < gradient.rank(); ++axis)
    if (gradient.dim(axis) != (axis < added ? 1 : shape[axis - added]))
      axes.push_back(axis);
  return reshape(reduceSum(gradient, axes, added == 0), shape);
}

bool holdsControlFlow(const Graph &graph) {
  return llvm::any_of(graph.nodes(), [](const Node &node) { return !node.regions.empty(); });
}

/// A user's rule goes by its own name, as far as that is safe in the name of a file.
std::string dumpName(const Operation &operation) {
  constexpr std::size_t longest = 100;
  std::string name =
      operation.attrs.getOr(attr::rule, std::string(opName(operation.op))).substr(0, longest);
  std::replace_if(name.begin(), name.end(), std::not_fn(llvm::isAlnum), '_');
  return name;
}

} // namespace

std::size_t Differentiator::SiteHash::operator()(const RuleSite &site) const {
  llvm::hash_code hash = llvm::hash_combine(site.operation.op, site.operation.attrs.hash());
  for (const Type &type : site.operands)
    hash = llvm::hash_combine(hash, type.dtype, IntsRef(type.shape));
  return hash;
}

bool Differentiator::SiteEqual::operator()(const RuleSite &a, const RuleSite &b) const {
  return a.operation.op == b.operation.op && a.operation.attrs == b.operation.attrs &&
         a.operands == b.operands && a.results == b.results && a.needsGrad == b.needsGrad &&
         a.hasGrad == b.hasGrad && a.customRule == b.customRule;
}

Differentiator::SharedRule Differentiator::expand(const Rule &rule, RuleSite site,
                                                  llvm::ArrayRef<const Literal *> constants) {
  const bool isCustom = site.operation.op == Op::CustomGradient;
  if (isCustom) {
    site.customRule = printGraph(*site.operation.regions[0]);
    std::fill(site.needsGrad.end() - site.results.size(), site.needsGrad.end(), false);
    report_.customRules.insert(site.operation.attrs.get(attr::rule));
  }
  const bool useCache = !options_.noCache && (isCustom || site.operation.regions.empty());
  if (const auto found = useCache ? cache_.find(site) : cache_.end(); found != cache_.end()) {
    ++report_.cacheHits;
    return found->second;
  }

  const auto expanded = std::make_shared<ExpandedRule>();
  Builder build(expanded->graph, options_.inference);
  RuleContext context(build, site, rule.unread, constants, *this);
  const Exprs gradients = rule.body(context);
  if (gradients.size() != site.operands.size())
    failInternal("the rule gave {} gradients for {} operands", gradients.size(),
                 site.operands.size());
  for (std::size_t index = 0; index < gradients.size(); ++index) {
    if (!site.needsGrad[index] || !gradients[index])
      continue;
    const Type &type = site.operands[index];
    expanded->graph.outputs.push_back({cast(sumToShape(gradients[index], type.shape), type.dtype)});
    build.type(expanded->graph.outputs.back().value);
    expanded->operands.push_back(index);
  }
  ++report_.rulesExpanded;
  report_.nodesInferred += static_cast<std::int64_t>(build.inferenceCount());

  if (options_.dumpRules)
    dump(site, *expanded);
  if (useCache && !context.hasAskedForValue() && !holdsControlFlow(expanded->graph))
    cache_.emplace(std::move(site), expanded);
  return expanded;
}

void Differentiator::dump(const RuleSite &site, const ExpandedRule &expanded) {
  const std::string name = dumpName(site.operation);
  Graph graph;
  graph.header.name = fmt::format("bprop_{}", name);
  Builder build(graph);
  Values arguments;
  const auto declare = [&](std::string_view prefix, const Types &types) {
    for (std::size_t index = 0; index < types.size(); ++index)
      arguments.push_back(build.parameter(fmt::format("{}{}", prefix, index), types[index]));
  };
  declare("x", site.operands);
  declare("y", site.results);
  declare("dy", site.results);
  const Exprs gradients = build.inlineGraph(expanded.graph, arguments);
  for (const auto [operand, gradient] : llvm::zip(expanded.operands, gradients))
    graph.outputs.push_back({gradient, fmt::format("dx{}", operand)});

  // Equal expansions share a file, so the files do not depend on the cache.
  std::set<std::string> &texts = dumped_[name];
  if (const auto [text, isNew] = texts.insert(printGraph(graph)); isNew)
    report_.ruleDumps.emplace_back(fmt::format("{}_{}.ir", name, texts.size() - 1), *text);
}

} // namespace gradfuse::autodiff
