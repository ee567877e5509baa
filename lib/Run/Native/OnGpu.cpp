#include "Native/LoadedStep.h"

#include "MODEL_cuda.h"
#include "Ranks/Ranks.h"
#include "gradfuse/Support/Error.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

#include <array>

namespace gradfuse {
namespace {

/// It builds in a moment, which spares a machine without a device the build of the whole step.
constexpr std::string_view deviceProbe = R"(#include <cublasLt.h>
#include <cudnn.h>

/* A rank that sees fewer devices than its machine has ranks was given its own by the launcher. */
const char *find_device(int *device, int *major, int *minor) {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(major, cudaDevAttrComputeCapabilityMajor, *device %= count);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(minor, cudaDevAttrComputeCapabilityMinor, *device);
  return status == cudaSuccess ? 0 : cudaGetErrorString(status);
}
)";

/// This is built with the step, whose copy of CUDA's runtime it must share.
constexpr std::string_view bridgeToNccl = R"(#include "MODEL_ranks.h"

#include <string.h>

static const char *cause_of(ncclResult_t status) {
  return status == ncclSuccess ? 0 : ncclGetErrorString(status);
}

void use_device(int device) { cudaSetDevice(device); }

const char *make_id(void *bytes) {
  _Static_assert(sizeof(ncclUniqueId) == 128, "the caller has room for 128 bytes");
  return cause_of(ncclGetUniqueId(bytes));
}

const char *connect_model(MODEL_model *model, const void *bytes, int rank, int count) {
  ncclUniqueId id;
  ncclComm_t communicator;
  memcpy(&id, bytes, sizeof id);
  const char *cause = cause_of(ncclCommInitRank(&communicator, count, id, rank));
  return !cause && MODEL_set_communicator(model, communicator) != 0 ? MODEL_error(model) : cause;
}
)";

class GpuStep final : public LoadedStep {
public:
  GpuStep(const FolderContents &contents, SharedLibrary library, const NativeOptions &options)
      : LoadedStep(contents, library, options) {
    // Most steps are asked for nothing but their loss.
    for (std::size_t output = 0; output < outputs.size(); ++output)
      if (output != lossOutput())
        checked(GRADFUSE_GENERATED(MODEL_leave_on_device)(model_.get(),
                                                          tensors_[ports.size() + output]));
  }

  void connect(const Ranks &ranks) override {
    std::array<char, 128> id{};
    const char *cause = nullptr;
    if (ranks.rank() == 0)
      cause = library_.find<const char *(void *)>("make_id")(id.data());
    if (cause == nullptr) {
      ranks.broadcast(id.data(), id.size());
      cause = library_.find<const char *(MODEL_model *, const void *, int, int)>("connect_model")(
          model_.get(), id.data(), static_cast<int>(ranks.rank()), static_cast<int>(ranks.count()));
    }
    if (cause != nullptr)
      failSystem("NCCL cannot connect the ranks, each of which needs a GPU of its own: {}", cause);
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
  std::optional<CCompiler> compiler = CCompiler::findForCuda(options.threads);
  if (!compiler)
    return giveUp("there is no CUDA compiler ($CUDACXX, or nvcc)");
  BuildCache cache(diagnostics);
  const std::optional<std::string> probe = compiler->tryLibrary(deviceProbe, cache);
  if (!probe)
    return giveUp(fmt::format("{} cannot build with cuBLAS and cuDNN", compiler->path()));
  int device = options.rankOnMachine, major = 0, minor = 0;
  if (const char *cause = SharedLibrary(*probe).find<const char *(int *, int *, int *)>(
          "find_device")(&device, &major, &minor))
    return giveUp(fmt::format("there is no GPU to use ({})", cause));
  if (major < 8)
    return giveUp(
        fmt::format("the GPU has compute capability {}.{}, and not 8.0 or more", major, minor));
  CCompiler::Files files = sourceOf(contents, options);
  if (options.hasRanks) {
    compiler->useNccl(cache);
    files.emplace("ranks.c", bridgeToNccl);
  }
  const SharedLibrary library(compiler
                                  ->with({fmt::format("-arch=compute_{}{}", major, minor),
                                          fmt::format("-code=sm_{}{}", major, minor)})
                                  .buildLibrary(files, cache));
  if (options.hasRanks)
    library.find<void(int)>("use_device")(device);
  return std::make_unique<GpuStep>(contents, library, options);
}

} // namespace gradfuse
