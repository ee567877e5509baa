// The model's names for its tensors, and the names that the training step adds to them.
#pragma once

#include "gradfuse/IR/Builder.h"

#include <llvm/ADT/StringSet.h>

namespace gradfuse::training {

/// The output, parameter or inner value of that name. `flag` is where the user wrote it.
ValueId findTensor(const Graph &graph, std::string_view name, std::string_view flag);

/// Adds parameters and outputs to a graph, and refuses a name that one of the model's has.
class Interface {
public:
  explicit Interface(Builder &build);

  Builder &builder() const { return build_; }
  Expr addParameter(const std::string &name, const Type &type, Parameter parameter = {});
  void addOutput(const std::string &name, ValueId value);
  /// Removes the output of that name, if there is one, and frees the name.
  void dropOutput(const std::string &name);

private:
  void claim(const std::string &name);

  Builder &build_;
  llvm::StringSet<> taken_;
};

} // namespace gradfuse::training
