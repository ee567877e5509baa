#include "Native/CCompiler.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Parallel.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <array>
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

std::optional<CCompiler> CCompiler::find(unsigned threads) {
  const char *chosen = std::getenv("CC");
  llvm::SmallVector<llvm::StringRef> words;
  if (chosen && llvm::sys::fs::can_execute(chosen))
    words.emplace_back(chosen);
  else if (chosen)
    llvm::SplitString(chosen, words);
  const auto usual = std::to_array<llvm::StringRef>({"cc", "gcc", "clang"});
  for (const llvm::StringRef name : words.empty()
                                        ? llvm::ArrayRef<llvm::StringRef>(usual)
                                        : llvm::ArrayRef<llvm::StringRef>(words).take_front()) {
    const auto path = llvm::sys::findProgramByName(name);
    if (!path || !llvm::sys::fs::can_execute(*path))
      continue;
    CCompiler compiler;
    compiler.threads_ = threads;
    compiler.command_.push_back(*path);
    for (std::size_t index = 1; index < words.size(); ++index)
      compiler.command_.push_back(words[index].str());
#ifdef __x86_64__
    if (llvm::none_of(words, [](llvm::StringRef word) { return word.startswith("-march="); }))
      compiler.command_.emplace_back("-march=native");
#endif
    return compiler.with({"-O2", "-fPIC", "-ffp-contract=off", "-fno-math-errno", "-pipe"});
  }
  return std::nullopt;
}

CCompiler CCompiler::with(std::initializer_list<const char *> flags) const {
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
    failSystem("the C compiler {} failed; set CC to gcc or clang, or use --engine=reference\n{}",
               command_.front(), *problem);
}

// Each test is a program of its own, so that a fault in the generated code is never taken for a
// missing library.
bool CCompiler::canBuild(std::string_view source, BuildCache &cache) const {
  const std::string proof = cache.pathOf({identity(), source}, ".proof");
  if (BuildCache::holds(proof))
    return true;
  const std::string path = joinPath(cache.workFolder(), "trial.c");
  writeFile(path, source);
  std::vector<std::string> arguments{"-shared", path};
  llvm::append_range(arguments, libraries_);
  if (tryToMake(path + ".so", arguments))
    return false;
  BuildCache::store(path + ".so", proof);
  return true;
}

void CCompiler::useOneDnn(BuildCache &cache) {
  libraries_.emplace_back("-ldnnl");
  if (!canBuild("#include <dnnl.h>\nconst void *version(void) { return dnnl_version(); }\n", cache))
    failSystem("the folder was compiled with --library=onednn, but {} cannot find oneDNN; install "
               "libdnnl-dev, or compile without that flag",
               command_.front());
}

void CCompiler::build(const Files &files, const std::string &library, BuildCache &cache) const {
  const std::string &folder = cache.workFolder();
  std::string shared = identity();
  std::vector<const Files::value_type *> sources;
  for (const auto &file : files) {
    writeFile(joinPath(folder, file.first), file.second);
    if (file.first.ends_with(".c"))
      sources.push_back(&file);
    else
      shared += file.second;
  }
  llvm::stable_sort(sources, [](auto *a, auto *b) { return a->second.size() > b->second.size(); });
  std::vector<std::string> arguments(sources.size());
  forEachInParallel(sources.size(), threads_, [&](std::size_t index) {
    const std::string source = joinPath(folder, sources[index]->first);
    const std::string &object = arguments[index] =
        cache.pathOf({shared, sources[index]->second}, ".o");
    if (BuildCache::holds(object))
      return;
    make(source + ".o", {"-c", source});
    BuildCache::store(source + ".o", object);
  });
  arguments.emplace_back("-shared");
  llvm::append_range(arguments, libraries_);
  make(joinPath(folder, "step.so"), arguments);
  BuildCache::store(joinPath(folder, "step.so"), library);
}

std::string CCompiler::buildLibrary(const Files &files, BuildCache &cache,
                                    const Diagnostics &diagnostics) const {
  // Clang comes without OpenMP on many systems.
  const bool isThreaded =
      with({"-fopenmp"})
          .canBuild("#include <omp.h>\nint threads(void) { return omp_get_max_threads(); }\n",
                    cache);
  const CCompiler compiler = isThreaded ? with({"-fopenmp"}) : *this;
  const std::string identity = compiler.identity();
  std::vector<std::string_view> ingredients{identity};
  llvm::append_range(ingredients, llvm::make_second_range(files));
  std::string library = cache.pathOf(ingredients, ".so");
  if (!BuildCache::holds(library))
    compiler.build(files, library, cache);
  if (!isThreaded)
    diagnostics.warn(
        fmt::format("{} cannot build with -fopenmp, so steps use one thread", command_.front()));
  return library;
}

} // namespace gradfuse
