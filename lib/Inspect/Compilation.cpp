#include "Compilation.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Program/Memory.h"
#include "gradfuse/Program/Profile.h"
#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

namespace gradfuse::inspect {
namespace {

const EntryPoint &entryNamed(llvm::ArrayRef<EntryPoint> entries, const std::string &name) {
  std::vector<std::string> names;
  for (const EntryPoint &entry : entries)
    if (names.emplace_back(entry.label.name()) == name || name.empty())
      return entry;
  fail("there is no entry {}; there are {}", quote(name), quoteList(names, names.size()));
}

} // namespace

Compilation::Compilation(std::string path, const std::string &entry)
    : reader(std::move(path)), entries(reader.readEntries()), shown(entryNamed(entries, entry)),
      graph(shown.graph) {
  readReport();
  for (const TensorEntry &tensor : graph.tensors)
    tensors_[tensor.name] = &tensor;
  launches = launchesInOrder(graph);
  for (const KernelEntry *kernel : launches)
    bytesMoved_ = addBytes(bytesMoved_, kernel->bytesMoved);
  seconds = readProfile(reader, graph);
  for (std::size_t step = 0; step < launches.size(); ++step)
    totalCost_ += costOf(step);
  if (!launches.empty())
    addBuffers(shown.lifetimes);
  sumLiveBytes();
}

void Compilation::readReport() {
  const auto read = [&](const Json &report) {
    report.at("precision").get_to(precision_);
    report.at("opt_level").get_to(level_);
    scratchBytes_ = report.value("scratch_bytes", std::int64_t{0});
    for (const Json &name : report.at("variables"))
      variables_.insert(name.get<std::string>());
    // The rest of the report is about the first entry.
    if (&shown != entries.data())
      return;
    report.at("before_fusion").at("launches").get_to(kernelsBeforeFusion_);
    for (const Json &entry : report.at("conversions"))
      conversions.push_back({entry.at("tensor"), entry.at("from"), entry.at("to"),
                             entry.at("reason"), addBytes(0, entry.at("bytes"))});
  };
  reader.read(folder::report, [&](std::string_view text) { readJson(text, read); });
  llvm::stable_sort(conversions,
                    [](const Conversion &a, const Conversion &b) { return a.bytes > b.bytes; });
}

void Compilation::addBuffers(llvm::ArrayRef<TempLifetime> lifetimes) {
  const DeviceFacts &facts = backendOf(graph.target).facts;
  // A graph output's buffer lives past the last launch, for which there is no step to show.
  const auto stepAt = [&](std::int64_t position) {
    return std::min(static_cast<std::size_t>(position), launches.size() - 1);
  };
  for (const TempLifetime &lifetime : lifetimes) {
    const TensorEntry &temp = graph.tensors[lifetime.tensor];
    buffers_.push_back({&temp, facts.allocationBytes(deviceBytes(temp.type)),
                        stepAt(lifetime.first), stepAt(lifetime.last)});
  }
}

void Compilation::sumLiveBytes() {
  std::vector<std::int64_t> taken(launches.size()), freed(launches.size());
  for (const Buffer &buffer : buffers_) {
    taken[buffer.first] = addBytes(taken[buffer.first], buffer.bytes);
    freed[buffer.last] = addBytes(freed[buffer.last], buffer.bytes);
  }
  std::int64_t live = 0;
  for (std::size_t step = 0; step < launches.size(); ++step) {
    liveBytes.push_back(addBytes(live, taken[step]));
    live = liveBytes[step] - freed[step];
    if (liveBytes[step] > liveBytes[peakStep])
      peakStep = step;
  }
}

const TensorEntry &Compilation::tensor(const std::string &name) const {
  const TensorEntry *entry = tensors_.lookup(name);
  if (!entry)
    fail("{}: the kernel graph has no tensor {}", reader.folder(), quote(name));
  return *entry;
}

const Graph &Compilation::body(const KernelEntry &kernel) const {
  Region &region = bodies_[kernel.bodyFile];
  if (!region)
    region = reader.readBody(kernel.bodyFile).regions.front();
  return *region;
}

std::string Compilation::settings() const {
  return fmt::format("{}, {}, -O{}{}", targetName(graph.target),
                     precision_ == "mixed" || precision_ == "bf16" ? precision_ : "fp32", level_,
                     entries.size() > 1 ? ", entry " + quote(shown.label.name()) : "");
}

std::string Compilation::Figure::text() const {
  return isBytes ? formatBytes(value) : std::to_string(value);
}

std::vector<Compilation::Figure> Compilation::figures() const {
  const MemoryUse memory = memoryUseOf(entries, scratchBytes_);
  std::int64_t converted = 0, trained = 0;
  for (const TensorEntry &entry : graph.tensors)
    trained = addBytes(trained, isTrained(entry.name) ? entry.type.elements() : 0);
  for (const Conversion &conversion : conversions)
    converted = addBytes(converted, conversion.bytes);
  std::vector<Figure> all{
      {"kernels", llvm::count_if(launches, [](auto *kernel) { return kernel->blocks.empty(); }),
       false},
      {"fused kernels",
       llvm::count_if(launches, [](auto *kernel) { return kernel->op == Op::Fused; }), false},
      {"kernels before fusion", kernelsBeforeFusion_, false, true},
      {"bytes moved", bytesMoved_, true},
      {"conversions (TransData)", std::ssize(conversions), false, true},
      {"bytes converted", converted, true, true},
      {"memory peak", launches.empty() ? 0 : liveBytes[peakStep], true},
      {"arena", graph.arenaBytes, true},
      {"weights", memory.weights, true},
      {"state", memory.state, true},
      {"total memory", memory.total, true},
      {"trained tensors", variables_.size(), false},
      {"trained numbers", trained, false},
  };
  if (&shown != entries.data())
    std::erase_if(all, [](const Figure &figure) { return figure.isFromReport; });
  return all;
}

std::vector<std::vector<std::string>> Compilation::entryRows() const {
  std::vector<std::vector<std::string>> rows;
  for (const EntryPoint &entry : entries) {
    std::string inputs;
    for (const TensorEntry &tensor : entry.graph.tensors)
      if (tensor.role == TensorRole::Input && tensor.type.rank() > 0)
        inputs += fmt::format("{}{} {}", inputs.empty() ? "" : ", ", tensor.name,
                              toString(tensor.type.shape));
    if (entries.size() > 1)
      rows.push_back({entry.label.name(), std::to_string(launchesInOrder(entry.graph).size()),
                      formatBytes(entry.graph.arenaBytes), inputs});
  }
  return rows;
}

double Compilation::costOf(std::size_t step) const {
  return seconds.empty() ? static_cast<double>(launches[step]->bytesMoved) : seconds[step];
}

std::vector<std::size_t> Compilation::stepsByCost() const {
  std::vector<std::size_t> order(launches.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::stable_sort(order, [&](std::size_t a, std::size_t b) { return costOf(a) > costOf(b); });
  return order;
}

std::string Compilation::shareOf(double cost) const {
  return fmt::format("{:.1f}%", totalCost_ > 0 ? 100 * cost / totalCost_ : 0);
}

std::vector<Compilation::Buffer> Compilation::buffersAtPeak() const {
  std::vector<Buffer> live = buffers_;
  llvm::erase_if(live, [&](const Buffer &b) { return b.first > peakStep || b.last < peakStep; });
  llvm::stable_sort(live, [](const Buffer &a, const Buffer &b) { return a.bytes > b.bytes; });
  return live;
}

std::string_view shortName(const KernelEntry &kernel) {
  if (kernel.op != Op::Fused)
    return opName(kernel.op);
  return std::string_view(kernel.name).substr(0, kernel.name.rfind('_'));
}

} // namespace gradfuse::inspect
