#include "Native/LoadedStep.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <algorithm>
#include <numeric>

namespace gradfuse {

CCompiler::Files sourceOf(const FolderContents &contents, const NativeOptions &options) {
  // With one name for all models, they share the runtime's objects in the cache.
  const SourceOptions writing{
      .name = "MODEL", .threads = options.threads, .runsAlone = !options.hasRanks};
  const SourceWriter &source = *sourceWriterOf(contents.program.graph());
  return withContext([&] { return contents.graphPath; },
                     [&] { return source.write(contents.program, writing); });
}

LoadedStep::LoadedStep(const FolderContents &contents, SharedLibrary library,
                       const NativeOptions &options)
    : Executable(contents.interface), program_(contents.program), library_(library),
      model_(GRADFUSE_GENERATED(MODEL_create)(nullptr), GRADFUSE_GENERATED(MODEL_destroy)),
      isProfiled_(options.profile), places_(program_), times_(entries.size()) {
  if (!model_)
    failSystem("cannot set the model up: {}", GRADFUSE_GENERATED(MODEL_error)(nullptr));
  const auto tensorAt = GRADFUSE_GENERATED(MODEL_tensor_at);
  for (std::size_t i = 0; i < ports.size() + outputs.size(); ++i) {
    const MODEL_tensor *tensor = tensors_.emplace_back(tensorAt(model_.get(), i));
    ensure(tensor != nullptr && static_cast<std::int64_t>(tensor->bytes) == deviceBytes(typeOf(i)),
           "generated code lists the ports, then the outputs");
  }
}

const Type &LoadedStep::typeOf(std::size_t index) const {
  if (index >= ports.size())
    return places_.ofEntry(selected)[tensorOfOutput(program_, selected, index - ports.size())]
        .tensor->type;
  const std::size_t entry = entries[selected].inputs.contains(index) ? selected : 0;
  return places_.ofEntry(entry)[ports[index].name].tensor->type;
}

void LoadedStep::set(std::size_t port, const Literal &value) {
  const Tensor given = toDevice(value, typeOf(port));
  ensure(given.byteSize() == tensors_[port]->bytes, "a value has its port's type");
  checked(write_(model_.get(), tensors_[port], given.bytes()));
}

Tensor LoadedStep::peek(std::size_t port) const {
  return {typeOf(port), std::shared_ptr<char>(std::shared_ptr<char>(),
                                              static_cast<char *>(tensors_[port]->data))};
}

void LoadedStep::step() {
  auto &[seconds, steps] = times_[selected];
  // The first step also pays for its memory, so it counts only if it stays the only one.
  if (isProfiled_ && ++steps <= 2)
    seconds.assign(launchesInOrder(program_.entries[selected].graph).size(), 0);
  checked(step_(model_.get(), seconds.empty() ? nullptr : seconds.data()));
}

std::optional<EntryProfile> LoadedStep::profile() const {
  const auto longest = std::max_element(times_.begin(), times_.end(), [](auto &a, auto &b) {
    return std::reduce(a.seconds.begin(), a.seconds.end()) <
           std::reduce(b.seconds.begin(), b.seconds.end());
  });
  if (longest->seconds.empty())
    return std::nullopt;
  EntryProfile profile{static_cast<std::size_t>(longest - times_.begin()), longest->seconds};
  for (double &seconds : profile.seconds)
    seconds /= static_cast<double>(std::max<std::int64_t>(longest->steps - 1, 1));
  return profile;
}

// Generated code knows a kernel only by its number.
int LoadedStep::checked(int result) const {
  if (result >= 0)
    return result;
  llvm::StringRef message = GRADFUSE_GENERATED(MODEL_error)(model_.get());
  std::size_t number = 0;
  if (!message.consume_front("kernel ") || message.consumeInteger(10, number))
    failSystem("the native step failed: {}", message.str());
  const KernelEntry &kernel = *launchesInOrder(program_.entries[selected].graph).at(number);
  fail("kernel {}{}{}", quote(kernel.name),
       kernel.sources.empty() ? "" : " for " + quoteList(kernel.sources, 3), message.str());
}

const SourceWriter *sourceWriterOf(const KernelGraph &graph) {
  return backendOf(graph.target, graph.codegen).source;
}

std::unique_ptr<Executable> nativeExecutableOfFolder(const FolderContents &contents,
                                                     const NativeOptions &options,
                                                     const Diagnostics &diagnostics) {
  const bool isCuda = sourceWriterOf(contents.program.graph())->language == SourceLanguage::Cuda;
  return (isCuda ? loadOnGpu : loadOnCpu)(contents, options, diagnostics);
}

} // namespace gradfuse
