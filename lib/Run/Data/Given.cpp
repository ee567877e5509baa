#include "Data/Given.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Npy.h"
#include "gradfuse/Tensor/TensorFile.h"

namespace gradfuse {

GivenTensors::GivenTensors(const RunOptions &options, const Diagnostics &diagnostics)
    : options_(options) {
  if (!options.inputs.empty()) {
    TensorFile file = readTensorFile(options.inputs, diagnostics);
    tensors = std::move(file.tensors);
    paths = std::move(file.paths);
  }
  for (const auto &[name, path] : options.npyInputs)
    tensors.insert_or_assign(name, readNpy(paths.emplace_back(path)));
}

void GivenTensors::adoptUnnamedInput(const StepInterface &step, const Diagnostics &diagnostics) {
  constexpr const char *unnamed = "input";
  LiteralMap spare = tensors;
  spare.erase(std::string(labelsName));
  bool isMissing = false;
  for (const Port &port : step.ports)
    isMissing |= spare.erase(port.name) == 0 && port.role == Role::Input && port.name == unnamed;
  if (!isMissing || spare.size() != 1)
    return;
  const auto &[name, value] = *spare.begin();
  diagnostics.note(
      fmt::format("{} is taken for the model's input, which is named '{}'", quote(name), unnamed));
  tensors.erase(name);
  tensors.emplace(unnamed, value);
}

const Literal *GivenTensors::find(std::string_view name) const {
  const auto found = tensors.find(name);
  return found == tensors.end() ? nullptr : &found->second;
}

const std::string &GivenTensors::fileOf(const std::string &name) const {
  const auto npy = options_.npyInputs.find(name);
  return npy == options_.npyInputs.end() ? options_.inputs : npy->second;
}

} // namespace gradfuse
