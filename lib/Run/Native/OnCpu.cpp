#include "Native/LoadedStep.h"

#include "Native/OpenMpSetup.h"

#include <fmt/core.h>

namespace gradfuse {
namespace {

SharedLibrary loadForThreads(const std::string &path, unsigned threads) {
  const SharedLibrary library(path);
  if (auto *setThreads = library.find<void(int)>("omp_set_num_threads"); setThreads && threads > 0)
    setThreads(static_cast<int>(threads));
  return library;
}

/// OpenMP must be set up before the library is loaded, and so is the first base.
class CpuStep final : private OpenMpSetup, public LoadedStep {
public:
  CpuStep(const FolderContents &contents, const std::string &library, const NativeOptions &options)
      : OpenMpSetup(options.threads),
        LoadedStep(contents, loadForThreads(library, options.threads), options) {}
};

} // namespace

std::unique_ptr<Executable> loadOnCpu(const FolderContents &contents, const NativeOptions &options,
                                      const Diagnostics &diagnostics) {
  std::optional<CCompiler> compiler =
      (options.hasRanks ? CCompiler::findForMpi : CCompiler::find)(options.threads);
  if (!compiler) {
    diagnostics.note("there is no C compiler ($CC, or cc, gcc or clang), so the reference engine "
                     "runs the folder, which is much slower");
    return nullptr;
  }
  const CCompiler::Files files = sourceOf(contents, options);
  BuildCache cache(diagnostics);
  if (contents.program.graph().library == MathLibrary::OneDnn)
    compiler->useOneDnn(cache);
  // Clang comes without OpenMP on many systems.
  const bool isThreaded = compiler->useOpenMp(cache);
  const std::string library = compiler->buildLibrary(files, cache);
  if (!isThreaded)
    diagnostics.warn(
        fmt::format("{} cannot build with -fopenmp, so steps use one thread", compiler->path()));
  return std::make_unique<CpuStep>(contents, library, options);
}

} // namespace gradfuse
