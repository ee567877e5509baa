#include "Data/Checkpoint.h"

#include "Data/Fit.h"
#include "Data/SavedTensors.h"
#include "Ranks/Ranks.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/TensorFile.h"
#include "gradfuse/Training/Training.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse {
namespace {

// The position is metadata, so that a checkpoint's tensors are only the model's and the
// optimizer's.
constexpr const char *dataKey = "gradfuse.data";
constexpr const char *stepKey = "gradfuse.step";
constexpr const char *ranksKey = "gradfuse.ranks";
constexpr const char *scheduleKey = "gradfuse.schedule";
constexpr const char *scheduleStepKey = "gradfuse.schedule_step";
constexpr const char *scheduleStepsKey = "gradfuse.schedule_steps";
/// Marks a file of --save-trained, which lacks the frozen weights on purpose.
constexpr const char *trainedOnlyKey = "gradfuse.trained_only";
constexpr const char *adapterScaleKey = "gradfuse.lora_scale";

std::optional<DataPosition> positionIn(Metadata &metadata) {
  DataPosition position;
  std::uint32_t step = 0;
  if (llvm::StringRef(metadata[dataKey]).getAsInteger(10, position.fingerprint) ||
      llvm::StringRef(metadata[stepKey]).getAsInteger(10, step))
    return std::nullopt;
  position.step = step;
  if (std::uint32_t ranks = 0; !llvm::StringRef(metadata[ranksKey]).getAsInteger(10, ranks))
    position.ranks = std::max<std::int64_t>(ranks, 1);
  return position;
}

std::optional<SchedulePosition> scheduleIn(Metadata &metadata) {
  std::uint32_t step = 0, steps = 0;
  if (llvm::StringRef(metadata[scheduleStepKey]).getAsInteger(10, step) ||
      llvm::StringRef(metadata[scheduleStepsKey]).getAsInteger(10, steps))
    return std::nullopt;
  return SchedulePosition{metadata[scheduleKey], step, steps};
}

Literal initialValue(const Port &port) {
  if (port.initial)
    return *port.initial;
  if (port.role == Role::Weight)
    fail("the weight {} has no value; give one with --load-weights", quote(port.name));
  return Literal::splat(port.type.dtype, port.type.shape, 0);
}

/// The weights and state that no input gives, in the order in which SavedTensors must be asked.
std::vector<const Port *> portsToLoad(const StepInterface &step, const GivenTensors &given) {
  std::vector<const Port *> ports;
  for (const Port &port : step.ports)
    if (port.role != Role::Input && !given.find(port.name))
      ports.push_back(&port);
  std::stable_partition(ports.begin(), ports.end(),
                        [](const Port *port) { return !port->name.ends_with(".optim.step"); });
  return ports;
}

bool isStateOfTraining(std::string_view name) {
  return name.find(".optim.") != std::string_view::npos || name == randomStepName ||
         name.starts_with("accumulate.");
}

/// Overrides the values of `state` with those of one checkpoint, and returns its metadata.
Metadata loadCheckpoint(const std::string &path, llvm::ArrayRef<const Port *> ports, bool trains,
                        StartingState &state, const Diagnostics &diagnostics) {
  TensorFile saved = readTensorFile(path, diagnostics);
  SavedTensors checkpoint(saved.tensors, saved.metadata);
  LoadedCheckpoint loaded{saved.paths, saved.isSafetensors};
  std::vector<std::string> missing;
  for (const Port *port : ports) {
    const std::optional<Literal> value =
        withContext([&] { return path; }, [&] { return checkpoint.find(*port); });
    if (value)
      state.values.insert_or_assign(port->name, *value);
    if (value && !port->isTrained())
      loaded.untrained.push_back(port->name);
    if (!value && port->role == Role::Weight)
      missing.push_back(port->name);
  }
  if (checkpoint.used().empty() && !missing.empty())
    fail("{} holds none of the weights, which are {}", path, quoteList(missing));
  if (!checkpoint.unverified().empty())
    diagnostics.note(
        fmt::format("{} matches {} only by the exporter's numbering, which is right if "
                    "it comes from this very export",
                    path, quoteList(checkpoint.unverified())));
  loaded.unused = unusedAmong(saved.tensors, checkpoint.used());
  std::vector<std::string> surprising = loaded.unused;
  if (!trains)
    std::erase_if(surprising, isStateOfTraining);
  warnOfUnused(path, surprising, diagnostics);
  state.checkpoints.push_back(std::move(loaded));
  return std::move(saved.metadata);
}

void warnOfOtherAdapterScale(const StepInterface &step, const std::string &path, Metadata &metadata,
                             const Diagnostics &diagnostics) {
  const std::string &saved = metadata[adapterScaleKey];
  if (step.adapterScale && !saved.empty() && saved != fmt::to_string(*step.adapterScale))
    diagnostics.warn(
        fmt::format("the adapters of {} were trained with the scale {}, but this step has "
                    "{}; compile it with the same --lora-alpha",
                    path, quote(saved), quote(fmt::to_string(*step.adapterScale))));
}

void savePorts(const Executable &executable, llvm::function_ref<bool(const Port &)> isSaved,
               Metadata metadata, const std::string &path) {
  if (executable.adapterScale)
    metadata[adapterScaleKey] = fmt::to_string(*executable.adapterScale);
  LiteralMap tensors;
  for (std::size_t index = 0; index < executable.ports.size(); ++index)
    if (isSaved(executable.ports[index]))
      addToCheckpoint(executable.ports[index], hostView(executable.peek(index)), tensors, metadata);
  writeSafetensors(path, tensors, metadata);
}

} // namespace

StartingState readStartingState(const StepInterface &step, const GivenTensors &given,
                                llvm::ArrayRef<std::string> paths, const Diagnostics &diagnostics) {
  StartingState state;
  for (const Port &port : step.ports)
    if (port.role != Role::Input)
      if (const auto value = findInFile(port, given.tensors, given.fileOf(port.name)))
        state.values.emplace(port.name, *value);

  const std::vector<const Port *> ports = portsToLoad(step, given);
  bool expectsFrozen = false;
  for (const std::string &path : paths) {
    Metadata metadata = loadCheckpoint(path, ports, step.trains(), state, diagnostics);
    warnOfOtherAdapterScale(step, path, metadata, diagnostics);
    expectsFrozen |= !metadata.contains(trainedOnlyKey);
    const std::optional<DataPosition> position = positionIn(metadata);
    if (const std::optional<SchedulePosition> schedule = scheduleIn(metadata);
        position || schedule) {
      state.position = position;
      state.schedule = schedule;
    }
  }

  std::vector<std::string> kept;
  for (const Port *port : ports) {
    if (state.values.contains(port->name))
      continue;
    state.values.emplace(port->name, initialValue(*port));
    if (port->role == Role::Weight && (expectsFrozen || port->isTrained()))
      kept.push_back(port->name);
  }
  if (!paths.empty() && !kept.empty())
    diagnostics.warn(fmt::format("{} {} {}; the initial values stay", llvm::join(paths, " and "),
                                 paths.size() == 1 ? "lacks" : "lack", quoteList(kept)));
  return state;
}

void setPorts(Executable &executable, const LiteralMap &values) {
  for (std::size_t index = 0; index < executable.ports.size(); ++index)
    if (const auto found = values.find(executable.ports[index].name);
        found != values.end() && found->second.type() == executable.ports[index].type) {
      executable.set(index, found->second);
      // Otherwise the weights are in memory twice by the end of this loop.
      releasePages(found->second.bytes());
    }
}

LiteralMap weightsOf(const Executable &executable) {
  LiteralMap tensors;
  for (std::size_t index = 0; index < executable.ports.size(); ++index)
    if (executable.ports[index].role != Role::Input)
      tensors.emplace(executable.ports[index].name, executable.get(index));
  return tensors;
}

void poolAccumulatedGradients(Executable &executable, const Ranks &ranks) {
  for (std::size_t index = 0; ranks.count() > 1 && index < executable.ports.size(); ++index) {
    const Port &port = executable.ports[index];
    if (port.role != Role::State || !port.name.ends_with(accumulatedSuffix))
      continue;
    const Tensor total = convertDType(Tensor::of(executable.get(index)), DType::Float64).clone();
    const llvm::MutableArrayRef<double> elements(total.data<double>(), total.size());
    ranks.sum(elements);
    for (double &element : elements)
      element /= static_cast<double>(ranks.count());
    executable.set(index, convertDType(total, port.type.dtype).literal());
  }
}

void saveWeights(const Executable &executable, const std::optional<DataPosition> &position,
                 const std::optional<SchedulePosition> &schedule, const std::string &path) {
  Metadata metadata;
  if (position)
    metadata = {{dataKey, std::to_string(position->fingerprint)},
                {stepKey, std::to_string(position->step)}};
  if (position && position->ranks > 1)
    metadata[ranksKey] = std::to_string(position->ranks);
  if (schedule)
    metadata.insert({{scheduleKey, schedule->flags},
                     {scheduleStepKey, std::to_string(schedule->step)},
                     {scheduleStepsKey, std::to_string(schedule->steps)}});
  savePorts(
      executable, [](const Port &port) { return port.role != Role::Input; }, metadata, path);
}

void saveTrained(const Executable &executable, const std::string &path) {
  savePorts(
      executable, [](const Port &port) { return port.isTrained(); }, {{trainedOnlyKey, "true"}},
      path);
}

std::vector<std::string> unusedAmong(LiteralMap tensors, llvm::ArrayRef<std::string> used) {
  for (const std::string &name : used)
    tensors.erase(name);
  std::vector<std::string> unused;
  for (const auto &entry : tensors)
    unused.push_back(entry.first);
  return unused;
}

void warnOfUnused(const std::string &path, llvm::ArrayRef<std::string> unused,
                  const Diagnostics &diagnostics) {
  if (!unused.empty())
    diagnostics.warn(fmt::format("{}: {} not used: {}", path, plural(unused.size(), "tensor"),
                                 quoteList(unused)));
}

} // namespace gradfuse
