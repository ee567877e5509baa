#pragma once

#include "Native/BuildCache.h"

#include <llvm/ADT/StringRef.h>

#include <map>
#include <optional>
#include <vector>

namespace gradfuse {

inline constexpr std::string_view howToGetMpi =
    "install libopenmpi-dev and openmpi-bin, or set MPICC";

/// The system's compiler for C or for CUDA, set to build for this machine. No shell is involved.
class CCompiler {
public:
  using Files = std::map<std::string, std::string>;

  /// $CC, or else the first of cc, gcc and clang. It compiles at most `threads` files at once;
  /// zero means one for each core.
  static std::optional<CCompiler> find(unsigned threads);

  /// The same with $MPICC, or else mpicc.
  static std::optional<CCompiler> findForMpi(unsigned threads);

  /// $CUDACXX, or else nvcc, with cuBLAS and cuDNN. It builds for no device yet.
  static std::optional<CCompiler> findForCuda(unsigned threads);

  const std::string &path() const { return command_.front(); }
  CCompiler with(std::initializer_list<std::string> flags) const;

  /// Links oneDNN into what it builds, and refuses if that is not installed.
  void useOneDnn(BuildCache &cache);
  /// The same for NCCL.
  void useNccl(BuildCache &cache);
  /// Builds with OpenMP, and returns whether the compiler has that.
  bool useOpenMp(BuildCache &cache);

  /// The path of a shared library of the files whose names end in .c or .cu. Builds what the cache
  /// lacks.
  std::string buildLibrary(const Files &files, BuildCache &cache) const;
  /// The same for a short C program, or none if that does not build.
  std::optional<std::string> tryLibrary(std::string_view source, BuildCache &cache) const;

private:
  static std::optional<CCompiler> locate(const char *variable,
                                         llvm::ArrayRef<llvm::StringRef> usual, unsigned threads);
  static std::optional<CCompiler> forThisCpu(std::optional<CCompiler> compiler);
  std::string identity() const;
  void build(const Files &files, const std::string &library, BuildCache &cache) const;
  /// Runs the compiler. Returns its complaint if it fails.
  std::optional<std::string> tryToMake(const std::string &output,
                                       std::vector<std::string> arguments) const;
  void make(const std::string &output, std::vector<std::string> arguments) const;

  std::vector<std::string> command_, libraries_{"-lm"};
  /// The environment variable that chooses the compiler.
  std::string_view variable_;
  unsigned threads_ = 0;
};

} // namespace gradfuse
