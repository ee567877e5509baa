// Reverse-mode differentiation of a graph. Losses and optimizers are in the Training library.
#pragma once

#include "gradfuse/IR/Builder.h"

#include <functional>
#include <set>

namespace gradfuse {

/// How gradient rules are expanded. None of these changes the gradients.
struct AutodiffOptions {
  Inference inference = Inference::Lazy;
  /// Expands a rule afresh for every node, even if an equal node was differentiated before.
  bool noCache = false;
  bool dumpRules = false;
  /// Sees what each call of backpropagate() is about to differentiate. May be empty.
  std::function<void(const Graph &graph, ValuesRef outputs, ValuesRef variables)> onSweep{};
};

struct AutodiffReport {
  std::int64_t rulesExpanded = 0, cacheHits = 0, nodesInferred = 0;
  /// Filled under dumpRules: a file name that is safe to use, and a rule's expansion as text IR.
  std::vector<std::pair<std::string, std::string>> ruleDumps;
  /// The names of the user's rules that a gradient went through.
  std::set<std::string> customRules;
};

/// Appends the gradient of each variable to the builder's graph. `seeds` holds the gradient that
/// comes into each output. A variable that no output depends on gets a null Expr.
///
/// Visits every node of the graph, and refuses an op that needs a gradient rule and has none.
Exprs backpropagate(Builder &build, ValuesRef outputs, ValuesRef seeds, ValuesRef variables,
                    const AutodiffOptions &options, AutodiffReport &report);

/// The same with the default options, and with zeros in place of a null Expr.
Exprs backpropagate(Builder &build, ValuesRef outputs, ValuesRef seeds, ValuesRef variables);

enum class GradientSupport : std::uint8_t { Rule, NoGradient, NoRuleYet };
GradientSupport gradientSupport(Op op);

} // namespace gradfuse
