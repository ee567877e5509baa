#include "Executable.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace gradfuse {

void checkLabel(std::string_view tensor, std::int64_t label, std::int64_t classes) {
  if (label != ignoredLabel && (label < 0 || label >= classes))
    fail("{} holds {}, but there are {} classes: a label must be from 0 to {}, or {} to be ignored",
         quote(tensor), label, classes, classes - 1, ignoredLabel);
}

Tensor toDevice(const Literal &value, const Type &type) {
  const Tensor plain = Tensor::of(value);
  return type.layout.isRowMajor() ? plain.viewAs(type) : convertLayout(plain, type.layout);
}

Literal hostView(const Tensor &tensor) {
  const Type &type = tensor.type();
  return (type.layout.isRowMajor() ? tensor.viewAs(type.plain()) : convertLayout(tensor, {}))
      .literal();
}

Literal toHost(const Tensor &tensor) {
  const Literal view = hostView(tensor);
  return view.bytes().data() == tensor.bytes() ? Tensor::of(view).clone().literal() : view;
}

void StepInterface::addEntry(EntryLabel label, const StepInterface &own) {
  EntryInterface entry{.label = std::move(label), .usesBatchStatistics = own.usesBatchStatistics};
  llvm::StringMap<std::size_t> positions;
  for (std::size_t i = 0; i < ports.size(); ++i)
    positions[ports[i].name] = i;
  for (const Port &port : own.ports) {
    if (port.role == Role::Input)
      entry.inputs.emplace(positions.lookup(port.name), port);
    else if (port.isWritten)
      entry.written.push_back(positions.lookup(port.name));
  }
  llvm::StringMap<const Type *> types;
  for (const auto &[name, type] : own.outputs)
    types.try_emplace(name, &type);
  for (const auto &[name, type] : outputs) {
    const Type *found = entries.empty() ? &type : types.lookup(name);
    entry.outputs.push_back(found != nullptr ? std::optional(*found) : std::nullopt);
  }
  entries.push_back(std::move(entry));
}

void StepInterface::describe(std::size_t entry) {
  const EntryInterface &own = entries[selected = entry];
  for (Port &port : ports)
    port.isWritten = false;
  for (const std::size_t port : own.written)
    ports[port].isWritten = true;
  for (const auto &[index, first] : entries.front().inputs)
    ports[index] = own.inputs.contains(index) ? own.inputs.at(index) : first;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i].second = own.outputs[i].value_or(Type{outputs[i].second.dtype, {0}});
  usesBatchStatistics = own.usesBatchStatistics;
}

void Executable::select(std::size_t entry) {
  if (entry == selected)
    return;
  describe(entry);
  switchEntry();
}

bool StepInterface::trains() const {
  return llvm::any_of(ports, [](const Port &port) { return port.isTrained(); });
}

std::optional<std::size_t> StepInterface::findOutput(std::string_view name) const {
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (outputs[i].first == name)
      return i;
  return std::nullopt;
}

std::optional<std::size_t> StepInterface::lossOutput() const {
  const std::optional<std::size_t> loss = findOutput(lossName);
  return loss && outputs[*loss].second.elements() == 1 ? loss : std::nullopt;
}

Literal Executable::get(std::size_t port) const { return toHost(peek(port)); }

} // namespace gradfuse
