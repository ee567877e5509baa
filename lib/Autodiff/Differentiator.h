// Reverse-mode differentiation: one backward sweep, which inlines a rule's expansion at each node
// between the outputs and the variables.
#pragma once

#include "Rule.h"
#include "gradfuse/Autodiff/Autodiff.h"

#include <map>
#include <set>
#include <unordered_map>

namespace gradfuse::autodiff {

/// Holds what the sweeps of one compilation share: the cache of expansions, and the counts.
class Differentiator {
public:
  using RuleLookup = const Rule *(*)(Op);

  Differentiator(const AutodiffOptions &options, AutodiffReport &report,
                 RuleLookup lookup = findRule)
      : options_(options), report_(report), lookup_(lookup) {}

  /// Appends the gradient of each variable to the builder's graph, given a seed for each output.
  /// Here and in the result, a null value stands for zeros.
  Exprs sweep(Builder &build, ValuesRef outputs, ValuesRef seeds, ValuesRef variables);

  /// Refuses all the ops without a rule that the sweeps have met.
  void requireRules() const;

private:
  /// A rule's graph, with the parameters that RuleContext describes. Whatever its outputs need is
  /// typed, so inlining it infers nothing.
  struct ExpandedRule {
    Graph graph;
    /// The operand whose gradient each output is.
    llvm::SmallVector<std::size_t, 4> operands;
  };
  using SharedRule = std::shared_ptr<const ExpandedRule>;

  struct SiteHash {
    std::size_t operator()(const RuleSite &site) const;
  };
  struct SiteEqual {
    bool operator()(const RuleSite &a, const RuleSite &b) const;
  };

  ValueTable<bool> dependentValues(Builder &build, ValuesRef variables) const;
  /// The gradients of a node's operands, from those of its results.
  Exprs backward(Builder &build, const Node &node, const Flags &needsGrad, ValuesRef gradients);
  SharedRule expand(const Rule &rule, RuleSite site, llvm::ArrayRef<const Literal *> constants);
  void dump(const RuleSite &site, const ExpandedRule &expanded);

  const AutodiffOptions &options_;
  AutodiffReport &report_;
  RuleLookup lookup_;
  std::unordered_map<RuleSite, SharedRule, SiteHash, SiteEqual> cache_;
  std::map<std::string, std::set<std::string>> dumped_;
  /// For each op that has no rule, the names of the model's nodes that needed one.
  std::map<Op, std::vector<std::string>> withoutRule_;
};

} // namespace gradfuse::autodiff
