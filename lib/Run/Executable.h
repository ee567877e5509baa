// Something that can be run step by step. Tensors cross this interface as files hold them: with
// logical shapes, in row-major order.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/IR/Labels.h"
#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Tensor/Safetensors.h"
#include "gradfuse/Tensor/Tensor.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse {

class Ranks;

/// The input that holds the right answers, and the output that holds the loss.
inline constexpr const char *labelsName = "labels";
inline constexpr const char *lossName = "loss";
/// The input that holds the learning rate.
inline constexpr const char *rateName = "lr";

/// An input, a weight or a piece of state.
struct Port {
  std::string name;
  /// The logical type, which has the default layout.
  Type type;
  Role role = Role::Input;
  /// What the port holds when it is not given. State without one starts at zero.
  std::optional<Literal> initial{};
  /// For an input of class labels, the number of classes.
  std::optional<std::int64_t> classes{};
  std::vector<OtherName> otherNames{};
  /// Whether a step overwrites it.
  bool isWritten = false;
  /// As Parameter::isShifted.
  bool isShifted = false;

  bool isTrained() const { return isWritten && role == Role::Weight; }
};

/// Refuses a label that is neither a class nor ignoredLabel.
void checkLabel(std::string_view tensor, std::int64_t label, std::int64_t classes);

/// What is particular to one entry of a step.
struct EntryInterface {
  EntryLabel label;
  /// The inputs that it has, and the other ports that it writes, by their positions.
  std::map<std::size_t, Port> inputs{};
  std::vector<std::size_t> written{};
  /// Nothing for an output that it lacks.
  std::vector<std::optional<Type>> outputs{};
  bool usesBatchStatistics = false;
};

/// What a step takes and gives. All entries have the same lists of ports and outputs, whose shapes
/// and marks are those of the selected entry.
struct StepInterface {
  std::vector<Port> ports;
  /// The name and logical type of each output.
  std::vector<std::pair<std::string, Type>> outputs;
  bool usesBatchStatistics = false;
  /// --lora-alpha over --lora-rank, for a step that has adapters.
  std::optional<double> adapterScale{};
  std::vector<EntryInterface> entries;
  std::size_t selected = 0;

  /// Adds an entry that has some or all of the ports and outputs, as `own` describes them.
  void addEntry(EntryLabel label, const StepInterface &own);
  void describe(std::size_t entry);
  bool hasOutput(std::size_t index) const { return entries[selected].outputs[index].has_value(); }
  /// Whether a step overwrites a weight.
  bool trains() const;
  std::optional<std::size_t> findOutput(std::string_view name) const;
  /// The output `loss`, if it is one number.
  std::optional<std::size_t> lossOutput() const;
};

struct EntryProfile {
  std::size_t entry;
  /// The mean time of each launch.
  std::vector<double> seconds;
};

class Executable : public StepInterface {
public:
  explicit Executable(StepInterface interface = {}) : StepInterface(std::move(interface)) {}
  virtual ~Executable() = default;

  /// Has the steps exchange with these ranks, which must outlive it. Generated C finds them itself.
  virtual void connect(const Ranks & /*ranks*/) {}
  /// Has later steps run this entry. Its inputs must be set afterwards.
  void select(std::size_t entry);
  /// `value` has the port's type. Every port must be set before the first step.
  virtual void set(std::size_t port, const Literal &value) = 0;
  /// The port's buffer, in the device's layout. The next step may change it.
  virtual Tensor peek(std::size_t port) const = 0;
  Literal get(std::size_t port) const;
  virtual void step() = 0;
  /// A step, during which an engine that has time for it sets the next inputs.
  virtual void stepWhile(llvm::function_ref<void()> /*setNextInputs*/) { step(); }
  /// True only if the engine can tell without peek(). The outputs count on after the ports.
  virtual bool areSurelyFinite(llvm::ArrayRef<std::size_t> /*portsAndOutputs*/) const {
    return false;
  }
  /// An output of the last step. Later steps do not change the returned value.
  virtual Literal output(std::size_t index) const = 0;
  /// The profile of the entry that took the most time, if the engine was asked to keep one.
  virtual std::optional<EntryProfile> profile() const { return std::nullopt; }

protected:
  /// Called after another entry has become the selected one.
  virtual void switchEntry() {}
};

/// Converts a value to the layout of `type`. The result may share the literal's bytes.
Tensor toDevice(const Literal &value, const Type &type);
/// Converts a tensor to row-major order. The result may share the tensor's buffer.
Literal hostView(const Tensor &tensor);
/// The same, but the result never shares the buffer.
Literal toHost(const Tensor &tensor);

} // namespace gradfuse
