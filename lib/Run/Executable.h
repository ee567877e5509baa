// Something that can be run step by step. Tensors cross this interface as files hold them: with
// logical shapes, in row-major order.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/IR/Labels.h"
#include "gradfuse/Tensor/Safetensors.h"
#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse {

/// An input, a weight or a piece of state.
struct Port {
  std::string name;
  /// In the default layout.
  Type type;
  Role role = Role::Input;
  /// What it holds when it is not given. State without one starts at zero.
  std::optional<Literal> initial{};
  /// Set for an input of class labels.
  std::optional<std::int64_t> classes{};
};

/// Refuses a label that is neither a class nor ignoredLabel.
void checkLabel(std::string_view tensor, std::int64_t label, std::int64_t classes);

struct StepInterface {
  std::vector<Port> ports;
  /// Their types are in the default layout.
  std::vector<std::pair<std::string, Type>> outputs;
  /// Whether a step overwrites a weight.
  bool trains = false;
};

class Executable : public StepInterface {
public:
  explicit Executable(StepInterface interface = {}) : StepInterface(std::move(interface)) {}
  virtual ~Executable() = default;

  /// `value` has the port's type. Every port must be set before the first step.
  virtual void set(std::size_t port, const Literal &value) = 0;
  virtual Literal get(std::size_t port) const = 0;
  virtual void step() = 0;
  /// Of the last step. It stays as it is during later ones.
  virtual Literal output(std::size_t index) const = 0;
  /// A table of what the kernels have cost so far, if the engine was asked to keep one.
  virtual std::string profile() const { return {}; }
};

/// Evaluates the graph, and carries what it writes in place over to the next step.
std::unique_ptr<Executable> executableOfGraph(Graph graph);

/// May share the literal's bytes.
Tensor toDevice(const Literal &value, const Type &type);
/// Never shares the tensor's buffer.
Literal toHost(const Tensor &tensor);

/// `given` in the port's type, or an error that names the tensor. [] and [1] are the same to it.
Literal fitToPort(const Literal &given, const Port &port);
/// The port's tensor, fitted, if the file at `path` has one.
std::optional<Literal> findInFile(const Port &port, const LiteralMap &tensors,
                                  const std::string &path);

} // namespace gradfuse
