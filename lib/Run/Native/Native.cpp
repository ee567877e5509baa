#include "Native/Native.h"

#include "MODEL.h"
#include "Native/CCompiler.h"
#include "Native/OpenMpSetup.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringMap.h>

#include <algorithm>
#include <dlfcn.h>

namespace gradfuse {
namespace {

/// The generated functions. The library stays loaded, because OpenMP's threads outlive a model.
class StepLibrary {
public:
  explicit StepLibrary(const std::string &path)
      : handle_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (!handle_)
      failSystem("cannot load the native step; use --engine=reference: {}", ::dlerror());
  }

  template <class Function> Function *find(const char *name) const {
    return reinterpret_cast<Function *>(::dlsym(handle_, name));
  }

private:
  void *handle_;
};

struct StepFunctions {
  StepLibrary library;
  decltype(&MODEL_create) create = library.find<decltype(MODEL_create)>("MODEL_create");
  decltype(&MODEL_destroy) destroy = library.find<decltype(MODEL_destroy)>("MODEL_destroy");
  decltype(&MODEL_tensor_at) tensorAt = library.find<decltype(MODEL_tensor_at)>("MODEL_tensor_at");
  decltype(&MODEL_bind) bind = library.find<decltype(MODEL_bind)>("MODEL_bind");
  decltype(&MODEL_profile_step) step =
      library.find<decltype(MODEL_profile_step)>("MODEL_profile_step");
  decltype(&MODEL_error) error = library.find<decltype(MODEL_error)>("MODEL_error");
  /// Null if the library was built without OpenMP.
  void (*setThreads)(int) = library.find<void(int)>("omp_set_num_threads");
};

class NativeExecutable final : public Executable {
public:
  NativeExecutable(const FolderContents &contents, const std::string &library,
                   const NativeOptions &options)
      : Executable(contents.interface), program_(contents.program),
        openMp_(options.threads), functions_{StepLibrary(library)},
        model_(nullptr, functions_.destroy),
        seconds_(options.profile ? launchesInOrder(program_.graph()).size() : 0) {
    if (functions_.setThreads && options.threads > 0)
      functions_.setThreads(static_cast<int>(options.threads));
    model_.reset(functions_.create(nullptr));
    if (!model_)
      failSystem("there is not enough memory for the model");
    llvm::StringMap<const Type *> typeOf;
    for (const TensorEntry &entry : program_.graph().tensors)
      typeOf[entry.name] = &entry.type;
    const auto addTensor = [&](const std::string &name) {
      const MODEL_tensor *tensor = functions_.tensorAt(model_.get(), tensors_.size());
      ensure(tensor != nullptr, "generated code lists the ports, then the outputs");
      tensors_.emplace_back(
          *typeOf[name],
          std::shared_ptr<char>(std::shared_ptr<char>(), static_cast<char *>(tensor->data)));
      ensure(tensors_.back().byteSize() == tensor->bytes, "a port has its tensor's size");
    };
    for (const Port &port : ports)
      addTensor(port.name);
    for (const OutputEntry &output : program_.graph().outputs)
      addTensor(output.tensor);
  }

  void set(std::size_t port, const Literal &value) override {
    const Tensor &tensor = tensors_[port];
    const Tensor given = toDevice(value, tensor.type());
    ensure(given.byteSize() == tensor.byteSize(), "a value has its port's type");
    std::copy_n(given.bytes(), given.byteSize(), tensor.bytes());
    functions_.bind(model_.get(), functions_.tensorAt(model_.get(), port), tensor.bytes());
  }

  Tensor peek(std::size_t port) const override { return tensors_[port]; }
  Literal output(std::size_t index) const override { return get(ports.size() + index); }

  void step() override {
    // The first step also pays for its memory, so it counts only if it stays the only one.
    if (++steps_ == 2)
      std::fill(seconds_.begin(), seconds_.end(), 0);
    if (functions_.step(model_.get(), seconds_.empty() ? nullptr : seconds_.data()) != 0)
      explainFailure();
  }

  std::vector<double> secondsOfLaunches() const override {
    std::vector<double> means = seconds_;
    for (double &seconds : means)
      seconds /= static_cast<double>(std::max<std::int64_t>(steps_ - 1, 1));
    return means;
  }

private:
  /// Generated code knows a kernel only by its number.
  [[noreturn]] void explainFailure() const {
    llvm::StringRef message = functions_.error(model_.get());
    std::size_t number = 0;
    if (!message.consume_front("kernel ") || message.consumeInteger(10, number))
      failInternal("the native step failed: {}", message.str());
    const KernelEntry &kernel = *launchesInOrder(program_.graph()).at(number);
    fail("kernel {}{}{}", quote(kernel.name),
         kernel.sources.empty() ? "" : " for " + quoteList(kernel.sources, 3), message.str());
  }

  const Program &program_;
  OpenMpSetup openMp_;
  StepFunctions functions_;
  std::unique_ptr<MODEL_model, decltype(&MODEL_destroy)> model_;
  /// The model's own memory: the ports, then the outputs.
  Tensors tensors_;
  std::vector<double> seconds_;
  std::int64_t steps_ = 0;
};

} // namespace

std::unique_ptr<Executable> nativeExecutableOfFolder(const FolderContents &contents,
                                                     const NativeOptions &options,
                                                     const Diagnostics &diagnostics) {
  std::optional<CCompiler> compiler = CCompiler::find(options.threads);
  if (!compiler) {
    diagnostics.note("there is no C compiler ($CC, or cc, gcc or clang), so the reference engine "
                     "runs the folder, which is much slower");
    return nullptr;
  }
  // With one name for all models, they share the runtime's objects in the cache.
  const SourceOptions writing{.name = "MODEL", .threads = options.threads};
  const SourceWriter &source = *backendOf(contents.program.graph().target).source;
  const CCompiler::Files files = withContext(
      [&] { return contents.graphPath; }, [&] { return source.write(contents.program, writing); });
  BuildCache cache(diagnostics);
  if (contents.program.graph().library == MathLibrary::OneDnn)
    compiler->useOneDnn(cache);
  return std::make_unique<NativeExecutable>(
      contents, compiler->buildLibrary(files, cache, diagnostics), options);
}

} // namespace gradfuse
