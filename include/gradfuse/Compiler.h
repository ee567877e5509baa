// The public C++ API. It needs only the standard library, and later releases keep it working. All
// other headers are internal.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gradfuse {

/// Each member is the `gradfuse compile` flag of its name, and has that flag's default. For any
/// other flag, see compileWithFlags.
struct CompileRequest {
  enum class Target { Ascend, Gpu, Cpu };
  enum class Precision { Fp32, Mixed, Bf16 };
  enum class Grad { None, Weights, Inputs, All };
  enum class Loss { None, SoftmaxCe, Mse, Bce };
  enum class Optimizer { None, Sgd, Momentum, Adam, AdamW, Lamb };

  std::string model;
  std::string outputFolder;

  std::optional<Target> target;
  std::optional<Precision> precision;
  int optLevel = 2;
  std::map<std::string, std::vector<std::int64_t>> inputShapes;
  std::map<std::string, std::int64_t> dims;

  std::optional<Grad> grad;
  std::vector<std::string> wrt, freeze;
  Loss loss = Loss::None;
  Optimizer optimizer = Optimizer::None;
  std::optional<double> lr, weightDecay;

  /// The prefix of the generated C; empty for the model's stem.
  std::string name;
};

struct CompileResult {
  /// The exit status that the program would have: 0 done, 1 bad input, 3 a system or internal
  /// failure.
  int status = 0;
  std::string error;
  std::vector<std::string> warnings;
  std::int64_t kernels = 0;
  std::int64_t arenaBytes = 0;

  explicit operator bool() const { return status == 0; }
};

/// Does what `gradfuse compile` does, and prints nothing. Any number of threads may call it at
/// once. A failure is reported in the result, and leaves an earlier output as it was.
[[gnu::visibility("default")]] CompileResult compileModel(const CompileRequest &request);

/// The same, with further flags of `gradfuse compile`, a word in each element: {"--clip-norm=1",
/// "-O3"}. They count as written after the request's members, so they replace a single value and
/// add to a list. -o, --quiet, --diagnostics, --help and @FILE belong to the program, and are
/// refused.
///
/// `details`, unless null, receives what --explain-fusion, --stats and --time-passes would print.
[[gnu::visibility("default")]] CompileResult compileWithFlags(const CompileRequest &request,
                                                              const std::vector<std::string> &flags,
                                                              std::string *details = nullptr);

} // namespace gradfuse
