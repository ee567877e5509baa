// Something that can be run step by step. Tensors cross this interface as files hold them: with
// logical shapes, in row-major order.
#pragma once

#include "gradfuse/IR/Graph.h"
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
};

class Program {
public:
  virtual ~Program() = default;

  /// `value` has the port's type. Every port must be set before the first step.
  virtual void set(std::size_t port, const Literal &value) = 0;
  virtual Literal get(std::size_t port) const = 0;
  virtual void step() = 0;
  /// Of the last step. It stays as it is during later ones.
  virtual Literal output(std::size_t index) const = 0;

  std::vector<Port> ports;
  /// Their types are in the default layout.
  std::vector<std::pair<std::string, Type>> outputs;
  /// Whether a step overwrites a weight.
  bool trains = false;
};

/// The reference executor. It knows nothing but what the folder holds.
std::unique_ptr<Program> programOfFolder(const std::string &folder);

/// Evaluates the graph, and carries what it writes in place over to the next step.
std::unique_ptr<Program> programOfGraph(Graph graph);

/// May share the literal's bytes.
Tensor toDevice(const Literal &value, const Type &type);
/// Never shares the tensor's buffer.
Literal toHost(const Tensor &tensor);

/// `given` in the port's type, or an error that names the tensor. [] and [1] are the same to it.
Literal fitToPort(const Literal &given, const Port &port);

} // namespace gradfuse
