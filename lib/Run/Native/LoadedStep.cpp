#include "Native/LoadedStep.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringMap.h>

#include <algorithm>
#include <dlfcn.h>

namespace gradfuse {

SharedLibrary::SharedLibrary(const std::string &path)
    : handle_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_)
    failSystem("cannot load the native step; use --engine=reference: {}", ::dlerror());
}

void *SharedLibrary::symbol(const char *name) const { return ::dlsym(handle_, name); }

CCompiler::Files sourceOf(const FolderContents &contents, const NativeOptions &options) {
  // With one name for all models, they share the runtime's objects in the cache.
  const SourceOptions writing{.name = "MODEL", .threads = options.threads};
  const SourceWriter &source = *sourceWriterOf(contents.program.graph());
  return withContext([&] { return contents.graphPath; },
                     [&] { return source.write(contents.program, writing); });
}

LoadedStep::LoadedStep(const FolderContents &contents, SharedLibrary library,
                       const NativeOptions &options)
    : Executable(contents.interface), program_(contents.program), library_(library),
      model_(GRADFUSE_GENERATED(MODEL_create)(nullptr), GRADFUSE_GENERATED(MODEL_destroy)),
      seconds_(options.profile ? launchesInOrder(program_.graph()).size() : 0) {
  if (!model_)
    failSystem("cannot set the model up: {}", GRADFUSE_GENERATED(MODEL_error)(nullptr));
  llvm::StringMap<const Type *> typeOf;
  for (const TensorEntry &entry : program_.graph().tensors)
    typeOf[entry.name] = &entry.type;
  for (const Port &port : ports)
    types_.push_back(typeOf[port.name]);
  for (const OutputEntry &output : program_.graph().outputs)
    types_.push_back(typeOf[output.tensor]);
  const auto tensorAt = GRADFUSE_GENERATED(MODEL_tensor_at);
  for (const Type *type : types_) {
    const MODEL_tensor *tensor = tensors_.emplace_back(tensorAt(model_.get(), tensors_.size()));
    ensure(tensor != nullptr && static_cast<std::int64_t>(tensor->bytes) == deviceBytes(*type),
           "generated code lists the ports, then the outputs");
  }
}

void LoadedStep::set(std::size_t port, const Literal &value) {
  const Tensor given = toDevice(value, *types_[port]);
  ensure(given.byteSize() == tensors_[port]->bytes, "a value has its port's type");
  checked(write_(model_.get(), tensors_[port], given.bytes()));
}

Tensor LoadedStep::peek(std::size_t port) const {
  return {*types_[port], std::shared_ptr<char>(std::shared_ptr<char>(),
                                               static_cast<char *>(tensors_[port]->data))};
}

void LoadedStep::step() {
  // The first step also pays for its memory, so it counts only if it stays the only one.
  if (++steps_ == 2)
    std::fill(seconds_.begin(), seconds_.end(), 0);
  checked(step_(model_.get(), seconds_.empty() ? nullptr : seconds_.data()));
}

std::vector<double> LoadedStep::secondsOfLaunches() const {
  std::vector<double> means = seconds_;
  for (double &seconds : means)
    seconds /= static_cast<double>(std::max<std::int64_t>(steps_ - 1, 1));
  return means;
}

// Generated code knows a kernel only by its number.
int LoadedStep::checked(int result) const {
  if (result >= 0)
    return result;
  llvm::StringRef message = GRADFUSE_GENERATED(MODEL_error)(model_.get());
  std::size_t number = 0;
  if (!message.consume_front("kernel ") || message.consumeInteger(10, number))
    failSystem("the native step failed: {}", message.str());
  const KernelEntry &kernel = *launchesInOrder(program_.graph()).at(number);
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
