// Writes a cpu kernel graph as C. docs/cpu.md describes the files and their API.
#pragma once

#include "gradfuse/Program/Program.h"
#include "gradfuse/Target/Backend.h"

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradfuse {

/// The vectors that the code uses. `Any` leaves the choice to the flags of the C compiler.
enum class CpuKind : std::uint8_t { Any, Generic, Avx2, Avx512, Neon };
/// Takes generic, avx2, avx512 or neon.
std::optional<CpuKind> parseCpuKind(std::string_view name);

struct CodeGenOptions {
  /// The stem of each file and the prefix of each symbol.
  std::string name = "model";
  CpuKind cpu = CpuKind::Any;
  /// The most that write the code; zero means one for each core.
  unsigned threads = 0;
};

/// `text` as a name for CodeGenOptions: a letter, then letters, digits and underscores. Text that
/// is such a name already stays as it is.
std::string symbolPrefixFrom(std::string_view text);

/// The content of each file by its name. Which files there are depends only on `options.name`.
/// Refuses a name that is no symbol prefix, and a graph whose kernels do not fit their tensors.
std::map<std::string, std::string> generateC(const Program &program, const CodeGenOptions &options);

std::vector<KernelWork> kernelWork(const Program &program);

} // namespace gradfuse
