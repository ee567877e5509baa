// A compiled folder, read back and analysed for the descriptions that `inspect` gives.
// In those, a step is a position in the list of launches.
#pragma once

#include "gradfuse/Program/FolderReader.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse::inspect {

class Compilation {
public:
  /// Reads the kernel graph, the report and any profile. Errors name the file. An empty `entry`
  /// means the first.
  explicit Compilation(std::string path, const std::string &entry = {});
  Compilation(const Compilation &) = delete;
  Compilation &operator=(const Compilation &) = delete;

  struct Buffer {
    const TensorEntry *tensor;
    std::int64_t bytes;
    /// The first and the last step at which the buffer is in use.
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
    /// Whether the figure comes from the report, which knows only the first entry.
    bool isFromReport = false;
    std::string text() const;
  };

  const TensorEntry &tensor(const std::string &name) const;
  bool isTrained(const std::string &name) const { return variables_.contains(name); }
  /// A fused kernel's body, from its file.
  const Graph &body(const KernelEntry &kernel) const;
  /// How the folder was compiled: "ascend, mixed, -O2".
  std::string settings() const;
  /// The figures of the summary, which every compilation lists in the same order.
  std::vector<Figure> figures() const;
  /// The step's time if the folder has a profile, and else the bytes that it moves.
  double costOf(std::size_t step) const;
  /// All steps, the most costly first.
  std::vector<std::size_t> stepsByCost() const;
  /// That cost as a share of all steps': "12.5%".
  std::string shareOf(double cost) const;
  /// A row for each entry if there are several: its name, kernels, arena and inputs.
  std::vector<std::vector<std::string>> entryRows() const;
  /// The buffers that are in use at the memory peak, the largest first.
  std::vector<Buffer> buffersAtPeak() const;

  FolderReader reader;
  std::vector<EntryPoint> entries;
  /// The entry that all else describes, and its graph.
  const EntryPoint &shown;
  const KernelGraph &graph;
  /// The launch at each step.
  std::vector<const KernelEntry *> launches;
  /// The measured time of each step; empty without a profile.
  std::vector<double> seconds;
  /// For each step, the total size of the temps that are in use.
  std::vector<std::int64_t> liveBytes;
  /// The first step with the most live bytes. It means nothing if there are no launches.
  std::size_t peakStep = 0;
  /// The layout conversions, the largest first.
  std::vector<Conversion> conversions;

private:
  void readReport();
  void addBuffers(llvm::ArrayRef<TempLifetime> lifetimes);
  void sumLiveBytes();

  llvm::StringMap<const TensorEntry *> tensors_;
  std::vector<Buffer> buffers_;
  mutable llvm::StringMap<Region> bodies_;
  llvm::StringSet<> variables_;
  std::string precision_;
  double totalCost_ = 0;
  std::int64_t level_ = 0, kernelsBeforeFusion_ = 0, bytesMoved_ = 0, scratchBytes_ = 0;
};

/// A kernel's name without the hash and the number that make it unique: "Fused_Add_Mul_fusion".
std::string_view shortName(const KernelEntry &kernel);

} // namespace gradfuse::inspect
