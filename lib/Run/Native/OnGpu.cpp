#include "Native/LoadedStep.h"

#include "MODEL_cuda.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

/// It builds in a moment, which spares a machine without a device the build of the whole step.
constexpr std::string_view deviceProbe = R"(#include <cublasLt.h>
#include <cudnn.h>

const char *find_device(int *major, int *minor) {
  cudaError_t status = cudaDeviceGetAttribute(major, cudaDevAttrComputeCapabilityMajor, 0);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(minor, cudaDevAttrComputeCapabilityMinor, 0);
  return status == cudaSuccess ? 0 : cudaGetErrorString(status);
}
)";

class GpuStep final : public LoadedStep {
public:
  GpuStep(const FolderContents &contents, const std::string &library, const NativeOptions &options)
      : LoadedStep(contents, SharedLibrary(library), options) {
    // Most steps are asked for nothing but their loss.
    for (std::size_t output = 0; output < outputs.size(); ++output)
      if (output != lossOutput())
        checked(GRADFUSE_GENERATED(MODEL_leave_on_device)(model_.get(),
                                                          tensors_[ports.size() + output]));
  }

  Tensor peek(std::size_t port) const override {
    Tensor copy(typeOf(port));
    checked(read_(model_.get(), tensors_[port], copy.bytes()));
    return copy;
  }

  void stepWhile(llvm::function_ref<void()> setNextInputs) override {
    const auto isWrittenInput = [](const Port &port) {
      return port.role == Role::Input && port.isWritten;
    };
    if (isProfiled_ || llvm::any_of(ports, isWrittenInput))
      return step();
    checked(start_(model_.get()));
    setNextInputs();
    checked(upload_(model_.get()));
    checked(wait_(model_.get()));
  }

  bool areSurelyFinite(llvm::ArrayRef<std::size_t> portsAndOutputs) const override {
    std::vector<const MODEL_tensor *> tensors;
    for (const std::size_t index : portsAndOutputs)
      tensors.push_back(tensors_[index]);
    return checked(areFinite_(model_.get(), tensors.data(), tensors.size())) == 1;
  }

private:
  decltype(&MODEL_read) read_ = GRADFUSE_GENERATED(MODEL_read);
  decltype(&MODEL_start) start_ = GRADFUSE_GENERATED(MODEL_start);
  decltype(&MODEL_upload) upload_ = GRADFUSE_GENERATED(MODEL_upload);
  decltype(&MODEL_wait) wait_ = GRADFUSE_GENERATED(MODEL_wait);
  decltype(&MODEL_are_finite) areFinite_ = GRADFUSE_GENERATED(MODEL_are_finite);
};

} // namespace

std::unique_ptr<Executable> loadOnGpu(const FolderContents &contents, const NativeOptions &options,
                                      const Diagnostics &diagnostics) {
  const auto giveUp = [&](const std::string &cause) {
    diagnostics.note(cause + ", so the reference engine runs the folder, which is much slower");
    return nullptr;
  };
  const std::optional<CCompiler> compiler = CCompiler::findForCuda(options.threads);
  if (!compiler)
    return giveUp("there is no CUDA compiler ($CUDACXX, or nvcc)");
  BuildCache cache(diagnostics);
  const std::optional<std::string> probe = compiler->tryLibrary(deviceProbe, cache);
  if (!probe)
    return giveUp(fmt::format("{} cannot build with cuBLAS and cuDNN", compiler->path()));
  int major = 0, minor = 0;
  if (const char *cause =
          SharedLibrary(*probe).find<const char *(int *, int *)>("find_device")(&major, &minor))
    return giveUp(fmt::format("there is no GPU to use ({})", cause));
  if (major < 8)
    return giveUp(
        fmt::format("the GPU has compute capability {}.{}, and not 8.0 or more", major, minor));
  const std::string library = compiler
                                  ->with({fmt::format("-arch=compute_{}{}", major, minor),
                                          fmt::format("-code=sm_{}{}", major, minor)})
                                  .buildLibrary(sourceOf(contents, options), cache);
  return std::make_unique<GpuStep>(contents, library, options);
}

} // namespace gradfuse
