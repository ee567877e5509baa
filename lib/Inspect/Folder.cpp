// Describes a compiled folder, and compares two, as text.
#include "Compilation.h"
#include "Table.h"
#include "gradfuse/Inspect/Inspect.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

#include <array>
#include <map>

namespace gradfuse::inspect {
namespace {

bool isInterface(const TensorEntry &tensor) {
  return tensor.role != TensorRole::Temp && tensor.role != TensorRole::Constant;
}

std::string summarySection(const Compilation &compiled) {
  Table table("<>");
  for (const Compilation::Figure &figure : compiled.figures())
    table.add({std::string(figure.name), figure.text()});
  return table.section("summary");
}

std::string entrySection(const Compilation &compiled) {
  Table table("<>><", {"entry", "kernels", "arena", "inputs"});
  for (const std::vector<std::string> &row : compiled.entryRows())
    table.add(row);
  return table.section("entries, of which --entry=NAME shows another");
}

std::string interfaceSection(const Compilation &compiled) {
  Table table("<<<");
  for (const TensorEntry &tensor : compiled.graph.tensors)
    if (isInterface(tensor))
      table.add({std::string(roleName(tensor.role)), tensor.name, toString(tensor.type)});
  return table.section("tensors");
}

std::string kernelSection(const Compilation &compiled) {
  Table table(">>><<", {"moved", "share", "step", "kernel", "from the model's nodes"});
  for (const std::size_t step : compiled.stepsByCost()) {
    const KernelEntry &kernel = *compiled.launches[step];
    table.add({formatBytes(kernel.bytesMoved), compiled.shareOf(compiled.costOf(step)),
               std::to_string(step), kernel.name, quoteList(kernel.sources, 2)});
  }
  return table.section(compiled.seconds.empty()
                           ? "kernels by cost, which is the bytes that they read and write"
                           : "kernels by cost, which is the time that run --profile measured");
}

std::string conversionSection(const Compilation &compiled) {
  Table table("><<<", {"moved", "formats", "tensor", "why"});
  for (const Compilation::Conversion &each : compiled.conversions)
    table.add({formatBytes(each.bytes), each.from + " -> " + each.to, each.tensor, each.reason});
  return table.section("conversions");
}

std::string peakSection(const Compilation &compiled) {
  if (compiled.launches.empty())
    return "";
  constexpr std::size_t mostListed = 10;
  const std::vector<Compilation::Buffer> live = compiled.buffersAtPeak();
  Table table(">><<", {"size", "steps", "type", "tensor"});
  for (const Compilation::Buffer &buffer :
       llvm::ArrayRef<Compilation::Buffer>(live).take_front(mostListed))
    table.add({formatBytes(buffer.bytes), fmt::format("{}-{}", buffer.first, buffer.last),
               toString(buffer.tensor->type), buffer.tensor->name});
  const std::size_t peak = compiled.peakStep;
  return table.section(fmt::format("memory peak: {} in {} at step {}, {}; the largest are",
                                   formatBytes(compiled.liveBytes[peak]),
                                   plural(std::ssize(live), "temp"), peak,
                                   compiled.launches[peak]->name));
}

using Pair = std::array<const Compilation *, 2>;

std::string changeText(std::int64_t from, std::int64_t to) {
  if (from == to)
    return "";
  if (from == 0)
    return "new";
  return fmt::format("{:+.1f}%", 100 * (static_cast<double>(to) / static_cast<double>(from) - 1));
}

Table figureChanges(const Pair &both) {
  Table table("<>>>", {"", "A", "B", "change"});
  for (const auto [a, b] : llvm::zip(both[0]->figures(), both[1]->figures()))
    table.add({std::string(a.name), a.text(), b.text(), changeText(a.value, b.value)});
  return table;
}

Table kernelChanges(const Pair &both) {
  struct Total {
    std::int64_t launches = 0, bytes = 0;
    bool operator==(const Total &) const = default;
  };
  std::map<std::string_view, std::array<Total, 2>> totals;
  for (std::size_t side = 0; side < both.size(); ++side) {
    for (const KernelEntry *kernel : both[side]->launches) {
      Total &total = totals[shortName(*kernel)][side];
      ++total.launches;
      total.bytes += kernel->bytesMoved;
    }
  }
  std::vector<std::pair<std::string_view, std::array<Total, 2>>> rows(totals.begin(), totals.end());
  llvm::stable_sort(rows, [](const auto &a, const auto &b) {
    return std::abs(a.second[1].bytes - a.second[0].bytes) >
           std::abs(b.second[1].bytes - b.second[0].bytes);
  });
  Table table(">>>><", {"in A", "in B", "moved in A", "moved in B", "kernel"});
  for (const auto &[name, sides] : rows)
    if (sides[0] != sides[1])
      table.add({std::to_string(sides[0].launches), std::to_string(sides[1].launches),
                 formatBytes(sides[0].bytes), formatBytes(sides[1].bytes), std::string(name)});
  return table;
}

Table interfaceChanges(const Pair &both) {
  std::map<std::string_view, std::array<std::string, 2>> tensors;
  for (std::size_t side = 0; side < both.size(); ++side)
    for (const TensorEntry &tensor : both[side]->graph.tensors)
      if (isInterface(tensor))
        tensors[tensor.name][side] =
            fmt::format("{} {}", roleName(tensor.role), toString(tensor.type));
  Table table("<<<", {"tensor", "A", "B"});
  for (const auto &[name, sides] : tensors)
    if (sides[0] != sides[1])
      table.add({std::string(name), sides[0].empty() ? "-" : sides[0],
                 sides[1].empty() ? "-" : sides[1]});
  return table;
}

} // namespace
} // namespace gradfuse::inspect

namespace gradfuse {

std::string describeFolder(const std::string &folder, const std::string &entry) {
  using namespace inspect;
  const Compilation compiled(folder, entry);
  return fmt::format("{}: compiled for {}\n{}{}{}{}{}{}", printable(folder), compiled.settings(),
                     entrySection(compiled), summarySection(compiled), kernelSection(compiled),
                     conversionSection(compiled), peakSection(compiled),
                     interfaceSection(compiled));
}

std::string compareFolders(const std::string &first, const std::string &second) {
  using namespace inspect;
  const Compilation a(first), b(second);
  const Pair both{&a, &b};
  const Table kernels = kernelChanges(both), tensors = interfaceChanges(both);
  std::string text =
      fmt::format("A is {}: {}\nB is {}: {}\n{}{}{}", printable(first), a.settings(),
                  printable(second), b.settings(), figureChanges(both).section("summary"),
                  kernels.section("kernels that differ in number or bytes"),
                  tensors.section("tensors that differ"));
  if (kernels.empty() && tensors.empty())
    text += writeKernelGraph(a.graph) == writeKernelGraph(b.graph)
                ? "\nThe kernel graphs are identical. Weights and constants were not compared.\n"
                : "\nThe kernel graphs differ only in order, names, attributes or bodies.\n";
  return text;
}

} // namespace gradfuse
