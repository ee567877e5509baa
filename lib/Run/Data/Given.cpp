#include "Data/Given.h"

#include "gradfuse/Tensor/Npy.h"

namespace gradfuse {

GivenTensors::GivenTensors(const RunOptions &options) : options_(options) {
  if (!options.inputs.empty())
    tensors = readSafetensors(options.inputs);
  for (const auto &[name, path] : options.npyInputs)
    tensors.insert_or_assign(name, readNpy(path));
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
