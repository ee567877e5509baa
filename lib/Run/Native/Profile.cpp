#include "Native/Profile.h"

#include "Native/Native.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <numeric>

namespace gradfuse {

std::string profileTable(const Program &program, std::size_t entry,
                         llvm::ArrayRef<double> seconds) {
  const std::vector<const KernelEntry *> kernels = launchesInOrder(program.entries[entry].graph);
  const std::vector<KernelWork> work = sourceWriterOf(program.graph())->kernelWork(program, entry);
  const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  std::string table = fmt::format("{:>10} {:>6} {:>8} {:>7} {:>7}  kernel\n", "ms", "share",
                                  "GFLOP/s", "GB/s", "parts");
  const auto addLine = [&](double time, double operations, double bytes, std::string_view parts,
                           std::string_view name) {
    const auto over = [](double amount, double span) { return span > 0 ? amount / span : 0; };
    table += fmt::format("{:10.4f} {:5.1f}% {:8.1f} {:7.1f} {:>7}  {}\n", 1e3 * time,
                         over(100 * time, total), over(operations, 1e9 * time),
                         over(bytes, 1e9 * time), parts, name);
  };
  std::vector<std::size_t> order(kernels.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::stable_sort(order, [&](std::size_t a, std::size_t b) { return seconds[a] > seconds[b]; });
  double allBytes = 0, allFlops = 0;
  for (const std::size_t index : order) {
    const KernelEntry &kernel = *kernels[index];
    const bool isPlain = llvm::all_of(kernel.name, llvm::isPrint);
    const auto bytes = static_cast<double>(kernel.bytesMoved);
    addLine(seconds[index], work[index].flops, bytes, std::to_string(work[index].parts),
            isPlain ? kernel.name : quote(kernel.name));
    allBytes += bytes;
    allFlops += work[index].flops;
  }
  addLine(total, allFlops, allBytes, "", "all kernels");
  return table;
}

} // namespace gradfuse
