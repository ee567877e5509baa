// A compiled folder, read back and analysed for the descriptions that `inspect` gives.
#pragma once

#include "gradfuse/Program/KernelGraph.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse::inspect {

class Compilation {
public:
  /// Reads the kernel graph and the report. Errors name the file.
  explicit Compilation(std::string path);
  Compilation(const Compilation &) = delete;
  Compilation &operator=(const Compilation &) = delete;

  struct Step {
    const KernelEntry *kernel;
    /// Of the temps that are in use while it runs.
    std::int64_t liveBytes = 0;
  };
  struct Buffer {
    const TensorEntry *tensor;
    std::int64_t bytes;
    /// Steps, both included.
    std::size_t first, last;
  };
  struct Conversion {
    std::string tensor, from, to, reason;
    std::int64_t bytes;
  };
  /// One figure of the summary.
  struct Figure {
    std::string_view name;
    std::int64_t value;
    bool isBytes;
    std::string text() const;
  };

  const TensorEntry &tensor(const std::string &name) const;
  /// A fused kernel's body, from its file.
  const Graph &body(const KernelEntry &kernel) const;
  /// "ascend, mixed, -O2".
  std::string settings() const;
  /// The same names in the same order, for every compilation.
  std::vector<Figure> figures() const;
  /// Indices of steps, the most bytes moved first.
  std::vector<std::size_t> stepsByCost() const;
  /// Of all the bytes that are moved: "12.5%".
  std::string shareOf(const KernelEntry &kernel) const;
  /// The largest first.
  std::vector<Buffer> buffersAtPeak() const;

  std::string folder;
  KernelGraph graph;
  /// In execution order; an If or While comes before the kernels of its blocks.
  std::vector<Step> steps;
  /// The first step with the most live bytes. Meaningless without steps.
  std::size_t peakStep = 0;
  /// The largest first.
  std::vector<Conversion> conversions;

private:
  void readReport();
  void addSteps(const std::vector<KernelEntry> &kernels);
  void touch(llvm::ArrayRef<std::string> names);
  void sumLiveBytes();

  llvm::StringMap<const TensorEntry *> tensors_;
  std::vector<Buffer> buffers_;
  /// For a temp, and for each tensor that shares its buffer.
  llvm::StringMap<std::size_t> bufferOf_;
  mutable llvm::StringMap<Region> bodies_;
  std::string precision_;
  std::int64_t level_ = 0, kernelsBeforeFusion_ = 0, bytesMoved_ = 0;
};

/// A kernel's name without the hash and the number that make it unique: "Fused_Add_Mul_fusion".
std::string_view shortName(const KernelEntry &kernel);

} // namespace gradfuse::inspect
