#include "Native/CCompiler.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Parallel.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include <cstdlib>
#include <fstream>

namespace gradfuse {
namespace {

/// What -march=native goes by, since machines may share a home folder.
std::string describeProcessor() {
  std::ifstream info("/proc/cpuinfo");
  std::string description;
  for (std::string line; std::getline(info, line) && !line.empty();)
    if (line.starts_with("model") || line.starts_with("flags") || line.starts_with("Features"))
      description += line;
  return description;
}

} // namespace

std::optional<CCompiler>
CCompiler::locate(const char *variable, llvm::ArrayRef<llvm::StringRef> usual, unsigned threads) {
  const char *chosen = std::getenv(variable);
  llvm::SmallVector<llvm::StringRef> words;
  if (chosen && llvm::sys::fs::can_execute(chosen))
    words.emplace_back(chosen);
  else if (chosen)
    llvm::SplitString(chosen, words);
  for (const llvm::StringRef name :
       words.empty() ? usual : llvm::ArrayRef<llvm::StringRef>(words).take_front()) {
    const auto path = llvm::sys::findProgramByName(name);
    if (!path || !llvm::sys::fs::can_execute(*path))
      continue;
    CCompiler compiler;
    compiler.variable_ = variable;
    compiler.threads_ = threads;
    compiler.command_.push_back(*path);
    for (std::size_t index = 1; index < words.size(); ++index)
      compiler.command_.push_back(words[index].str());
    return compiler;
  }
  return std::nullopt;
}

std::optional<CCompiler> CCompiler::find(unsigned threads) {
  return forThisCpu(locate("CC", {"cc", "gcc", "clang"}, threads));
}

std::optional<CCompiler> CCompiler::findForMpi(unsigned threads) {
  return forThisCpu(locate("MPICC", {"mpicc"}, threads));
}

std::optional<CCompiler> CCompiler::forThisCpu(std::optional<CCompiler> compiler) {
  if (!compiler)
    return std::nullopt;
#ifdef __x86_64__
  if (llvm::none_of(compiler->command_, [](auto &word) { return word.starts_with("-march="); }))
    compiler->command_.emplace_back("-march=native");
#endif
  return compiler->with({"-O2", "-fPIC", "-ffp-contract=off", "-fno-math-errno", "-pipe"});
}

std::optional<CCompiler> CCompiler::findForCuda(unsigned threads) {
  std::optional<CCompiler> compiler =
      locate("CUDACXX", {"nvcc", "/usr/local/cuda/bin/nvcc"}, threads);
  if (!compiler)
    return std::nullopt;
  // The loader does not always know the toolkit's folder.
  const std::string libraries =
      joinPath(llvm::sys::path::parent_path(compiler->path()), "../lib64");
  compiler->libraries_ = {"-lcublasLt", "-lcudnn", "-Xlinker",
                          "--enable-new-dtags,-rpath," + libraries};
  return compiler->with({"-O2", "-Xcompiler", "-fPIC"});
}

CCompiler CCompiler::with(std::initializer_list<std::string> flags) const {
  CCompiler other = *this;
  llvm::append_range(other.command_, flags);
  return other;
}

std::string CCompiler::identity() const {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(command_.front(), status))
    failSystem("cannot read the C compiler {}", command_.front());
  // These variables choose among installed copies of a library.
  std::string searchPaths;
  for (const char *variable : {"CPATH", "LIBRARY_PATH"})
    searchPaths += fmt::format("{}\n", std::getenv(variable) ? std::getenv(variable) : "");
  return fmt::format("{}\n{}{} {}\n{}", llvm::join(command_, "\n"), searchPaths, status.getSize(),
                     status.getLastModificationTime().time_since_epoch().count(),
                     describeProcessor());
}

std::optional<std::string> CCompiler::tryToMake(const std::string &output,
                                                std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), command_.begin(), command_.end());
  arguments.insert(arguments.end(), {"-o", output});
  const std::string logPath = output + ".log";
  const llvm::StringRef log = logPath;
  std::string problem;
  if (llvm::sys::ExecuteAndWait(command_.front(),
                                std::vector<llvm::StringRef>(arguments.begin(), arguments.end()),
                                {}, {llvm::StringRef(), log, log}, 0, 0, &problem) == 0 &&
      pathExists(output))
    return std::nullopt;
  constexpr std::size_t longestExcerpt = 2000;
  if (pathExists(logPath))
    problem += mapFile(logPath).view().substr(0, longestExcerpt);
  return problem;
}

void CCompiler::make(const std::string &output, std::vector<std::string> arguments) const {
  if (const std::optional<std::string> problem = tryToMake(output, std::move(arguments)))
    failSystem("the {} compiler {} failed; set {} to {}, or use --engine=reference\n{}",
               variable_ == "CUDACXX" ? "CUDA" : "C", path(), variable_,
               variable_ == "CC"      ? "gcc or clang"
               : variable_ == "MPICC" ? "an mpicc that calls gcc or clang"
                                      : "the nvcc of CUDA 12 or later",
               *problem);
}

// Each test is a program of its own, so that a fault in the generated code is never taken for a
// missing library.
std::optional<std::string> CCompiler::tryLibrary(std::string_view source, BuildCache &cache) const {
  std::string proof = cache.pathOf({identity(), source}, ".proof");
  if (BuildCache::holds(proof))
    return proof;
  const std::string path = joinPath(cache.workFolder(), "trial.c");
  writeFile(path, source);
  std::vector<std::string> arguments{"-shared", path};
  llvm::append_range(arguments, libraries_);
  if (tryToMake(path + ".so", arguments))
    return std::nullopt;
  BuildCache::store(path + ".so", proof);
  return proof;
}

void CCompiler::useOneDnn(BuildCache &cache) {
  libraries_.emplace_back("-ldnnl");
  if (!tryLibrary("#include <dnnl.h>\nconst void *version(void) { return dnnl_version(); }\n",
                  cache))
    failSystem("the folder was compiled with --library=onednn, but {} cannot find oneDNN; install "
               "libdnnl-dev, or compile without that flag",
               command_.front());
}

void CCompiler::useNccl(BuildCache &cache) {
  libraries_.emplace_back("-lnccl");
  if (!tryLibrary("#include <nccl.h>\nint version(int *code) { return ncclGetVersion(code); }\n",
                  cache))
    failSystem("to run on several GPUs, {} needs NCCL; install libnccl-dev", command_.front());
}

void CCompiler::build(const Files &files, const std::string &library, BuildCache &cache) const {
  const std::string &folder = cache.workFolder();
  std::string shared = identity();
  std::vector<const Files::value_type *> sources;
  for (const auto &file : files) {
    writeFile(joinPath(folder, file.first), file.second);
    if (file.first.ends_with(".c") || file.first.ends_with(".cu"))
      sources.push_back(&file);
    else
      shared += file.second;
  }
  llvm::stable_sort(sources, [](auto *a, auto *b) { return a->second.size() > b->second.size(); });
  std::vector<std::string> arguments(sources.size());
  // Ranks build the same files at the same time. Each first takes those that no other is building.
  for (const bool waits : {false, true})
    forEachInParallel(sources.size(), threads_, [&](std::size_t index) {
      const std::string source = joinPath(folder, sources[index]->first);
      const std::string &object = arguments[index] =
          cache.pathOf({shared, sources[index]->second}, ".o");
      cache.provide(object, waits, [&] {
        make(source + ".o", {"-c", source});
        return source + ".o";
      });
    });
  arguments.emplace_back("-shared");
  llvm::append_range(arguments, libraries_);
  cache.provide(library, /*waits=*/true, [&] {
    make(joinPath(folder, "step.so"), arguments);
    return joinPath(folder, "step.so");
  });
}

bool CCompiler::useOpenMp(BuildCache &cache) {
  const CCompiler threaded = with({"-fopenmp"});
  if (!threaded.tryLibrary(
          "#include <omp.h>\nint threads(void) { return omp_get_max_threads(); }\n", cache))
    return false;
  *this = threaded;
  return true;
}

std::string CCompiler::buildLibrary(const Files &files, BuildCache &cache) const {
  const std::string own = identity();
  std::vector<std::string_view> ingredients{own};
  llvm::append_range(ingredients, llvm::make_second_range(files));
  std::string library = cache.pathOf(ingredients, ".so");
  if (!BuildCache::holds(library))
    build(files, library, cache);
  return library;
}

} // namespace gradfuse
