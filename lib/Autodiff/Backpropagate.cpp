#include "gradfuse/Autodiff/Autodiff.h"

#include "Differentiator.h"
#include "gradfuse/IR/Math.h"

namespace gradfuse {

Exprs backpropagate(Builder &build, ValuesRef outputs, ValuesRef seeds, ValuesRef variables,
                    const AutodiffOptions &options, AutodiffReport &report) {
  if (options.onSweep)
    options.onSweep(build.graph(), outputs, variables);
  autodiff::Differentiator differentiator(options, report);
  Exprs gradients = differentiator.sweep(build, outputs, seeds, variables);
  differentiator.requireRules();
  return gradients;
}

Exprs backpropagate(Builder &build, ValuesRef outputs, ValuesRef seeds, ValuesRef variables) {
  AutodiffReport report;
  Exprs gradients = backpropagate(build, outputs, seeds, variables, {}, report);
  for (std::size_t index = 0; index < gradients.size(); ++index)
    if (!gradients[index])
      gradients[index] = fullLike(build(variables[index]), 0);
  return gradients;
}

} // namespace gradfuse
