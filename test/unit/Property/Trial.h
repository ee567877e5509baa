#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Run/Run.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse::test {

/// Two training steps of one graph, with the results of plain evaluation as the reference: the
/// bprop stage's graph, op by op, with no simplification, layout, fusion or plan.
class Trial {
public:
  /// Writes its files to `scratch`.
  Trial(Graph graph, const TrainingOptions &training, std::string scratch);

  /// Compiles to a folder and runs that. Says what went wrong, or nothing.
  std::string failureUnder(CompileOptions options, Engine engine) const;

private:
  /// The outputs of the second step, with the weights and the state after it.
  LiteralMap resultsOf(const std::string &program, const std::string &inputs,
                       Engine engine = Engine::Reference) const;
  std::string file(const char *name) const;

  Graph graph_;
  TrainingOptions training_;
  std::string scratch_;
  /// `nudged` comes from slightly different inputs, and shows how much rounding can matter.
  LiteralMap expected_, nudged_;
};

} // namespace gradfuse::test
