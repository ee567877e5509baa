#include "Data/Checkpoint.h"

#include "Data/Fit.h"
#include "Data/SavedTensors.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/TensorFile.h"

#include <llvm/ADT/StringRef.h>

namespace gradfuse {
namespace {

// The position is metadata, so that a checkpoint's tensors are only the model's and the
// optimizer's.
constexpr const char *dataKey = "gradfuse.data";
constexpr const char *stepKey = "gradfuse.step";

std::optional<DataPosition> positionIn(Metadata &metadata) {
  DataPosition position;
  std::uint32_t step = 0;
  if (llvm::StringRef(metadata[dataKey]).getAsInteger(10, position.fingerprint) ||
      llvm::StringRef(metadata[stepKey]).getAsInteger(10, step))
    return std::nullopt;
  position.step = step;
  return position;
}

Literal initialValue(const Port &port) {
  if (port.initial)
    return *port.initial;
  if (port.role == Role::Weight)
    fail("the weight {} has no value; give one with --load-weights", quote(port.name));
  return Literal::splat(port.type.dtype, port.type.shape, 0);
}

} // namespace

StartingState readStartingState(const StepInterface &step, const GivenTensors &given,
                                const std::string &path, const Diagnostics &diagnostics) {
  TensorFile saved = path.empty() ? TensorFile() : readTensorFile(path, diagnostics);
  SavedTensors checkpoint(saved.tensors, saved.metadata);
  StartingState state{{}, positionIn(saved.metadata), saved.paths, saved.isSafetensors, {}};
  std::vector<std::string> kept;
  Ints order = axisRange(0, std::ssize(step.ports));
  std::stable_partition(order.begin(), order.end(), [&](std::int64_t index) {
    return !step.ports[index].name.ends_with(".optim.step");
  });
  for (const std::int64_t index : order) {
    const Port &port = step.ports[index];
    if (port.role == Role::Input)
      continue;
    std::optional<Literal> value = findInFile(port, given.tensors, given.fileOf(port.name));
    if (!value)
      value = withContext([&] { return path; }, [&] { return checkpoint.find(port); });
    if (!value && port.role == Role::Weight)
      kept.push_back(port.name);
    state.values.emplace(port.name, value ? *value : initialValue(port));
  }
  if (path.empty())
    return state;

  if (checkpoint.used().empty() && !kept.empty())
    fail("{} holds none of the weights, which are {}", path, quoteList(kept));
  if (!kept.empty())
    diagnostics.warn(fmt::format("{} lacks {}; the initial values stay", path, quoteList(kept)));
  if (!checkpoint.unverified().empty())
    diagnostics.note(
        fmt::format("{} matches {} only by the exporter's numbering, which is right if "
                    "it comes from this very export",
                    path, quoteList(checkpoint.unverified())));
  state.unused = warnOfUnused(path, saved.tensors, checkpoint.used(), diagnostics);
  return state;
}

void setPorts(Executable &executable, const LiteralMap &values) {
  for (std::size_t index = 0; index < executable.ports.size(); ++index)
    if (const auto found = values.find(executable.ports[index].name);
        found != values.end() && found->second.type() == executable.ports[index].type)
      executable.set(index, found->second);
}

LiteralMap weightsOf(const Executable &executable) {
  LiteralMap tensors;
  for (std::size_t index = 0; index < executable.ports.size(); ++index)
    if (executable.ports[index].role != Role::Input)
      tensors.emplace(executable.ports[index].name, executable.get(index));
  return tensors;
}

void saveWeights(const Executable &executable, const std::optional<DataPosition> &position,
                 const std::string &path) {
  Metadata metadata;
  if (position)
    metadata = {{dataKey, std::to_string(position->fingerprint)},
                {stepKey, std::to_string(position->step)}};
  LiteralMap tensors;
  for (std::size_t index = 0; index < executable.ports.size(); ++index)
    if (executable.ports[index].role != Role::Input)
      addToCheckpoint(executable.ports[index], hostView(executable.peek(index)), tensors, metadata);
  writeSafetensors(path, tensors, metadata);
}

std::vector<std::string> warnOfUnused(const std::string &path, LiteralMap tensors,
                                      llvm::ArrayRef<std::string> used,
                                      const Diagnostics &diagnostics) {
  for (const std::string &name : used)
    tensors.erase(name);
  std::vector<std::string> unused;
  for (const auto &entry : tensors)
    unused.push_back(entry.first);
  if (!unused.empty())
    diagnostics.warn(fmt::format("{}: {} not used: {}", path, plural(unused.size(), "tensor"),
                                 quoteList(unused)));
  return unused;
}

} // namespace gradfuse
