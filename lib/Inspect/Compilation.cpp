#include "Compilation.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>

namespace gradfuse::inspect {
namespace {

constexpr std::size_t neverUsed = SIZE_MAX;

/// The counts come from files, so they may be anything.
std::int64_t addBytes(std::int64_t sum, std::int64_t bytes) {
  if (bytes < 0 || llvm::AddOverflow(sum, bytes, sum))
    fail("a count of bytes is out of range; compile the model again");
  return sum;
}

template <class Read>
decltype(auto) readFolderFile(const std::string &folder, std::string_view name, Read read) {
  std::string path = plainOrCompressed(joinPath(folder, name));
  const Bytes file = mapFile(path);
  return withContext([&] { return path; }, [&] { return read(file.view()); });
}

} // namespace

Compilation::Compilation(std::string path) : folder(std::move(path)) {
  if (!pathExists(plainOrCompressed(joinPath(folder, folder::kernelGraph))))
    fail("{} is no compiled folder: it has no {}; make one with `gradfuse compile MODEL -o DIR`",
         folder, folder::kernelGraph);
  graph = readFolderFile(folder, folder::kernelGraph, readKernelGraph);
  readReport();

  llvm::StringMap<std::string> origins;
  for (const RefPair &pair : graph.refPairs)
    origins[pair.output] = pair.origin;
  for (const TensorEntry &entry : graph.tensors) {
    tensors_[entry.name] = &entry;
    if (entry.offset) {
      bufferOf_[entry.name] = buffers_.size();
      const std::int64_t bytes =
          backendOf(graph.target).facts.allocationBytes(deviceBytes(entry.type));
      buffers_.push_back({&entry, bytes, neverUsed, 0});
    } else if (const auto shared =
                   bufferOf_.find(entry.viewOf.value_or(origins.lookup(entry.name)));
               shared != bufferOf_.end()) {
      bufferOf_.try_emplace(entry.name, std::size_t{shared->second});
    }
  }
  addSteps(graph.kernels);
  for (const OutputEntry &output : graph.outputs)
    touch(output.tensor);
  sumLiveBytes();
}

void Compilation::readReport() {
  const auto read = [&](const Json &report) {
    report.at("precision").get_to(precision_);
    report.at("opt_level").get_to(level_);
    report.at("before_fusion").at("launches").get_to(kernelsBeforeFusion_);
    for (const Json &entry : report.at("conversions"))
      conversions.push_back({entry.at("tensor"), entry.at("from"), entry.at("to"),
                             entry.at("reason"), addBytes(0, entry.at("bytes"))});
  };
  readFolderFile(folder, folder::report, [&](std::string_view text) { readJson(text, read); });
  llvm::stable_sort(conversions,
                    [](const Conversion &a, const Conversion &b) { return a.bytes > b.bytes; });
}

/// Keeps the tensors' buffers alive up to the latest step.
void Compilation::touch(llvm::ArrayRef<std::string> names) {
  for (const std::string &name : names) {
    if (const auto found = bufferOf_.find(name); found != bufferOf_.end() && !steps.empty()) {
      Buffer &buffer = buffers_[found->second];
      buffer.last = steps.size() - 1;
      buffer.first = std::min(buffer.first, buffer.last);
    }
  }
}

void Compilation::addSteps(const std::vector<KernelEntry> &kernels) {
  for (const KernelEntry &kernel : kernels) {
    steps.push_back({&kernel});
    bytesMoved_ = addBytes(bytesMoved_, kernel.bytesMoved);
    touch(kernel.outputs);
    for (const BlockEntry &block : kernel.blocks)
      touch(block.parameters);
    for (const BlockEntry &block : kernel.blocks)
      addSteps(block.kernels);
    for (const BlockEntry &block : kernel.blocks) {
      touch(block.parameters);
      touch(block.results);
    }
    touch(kernel.inputs);
    touch(kernel.outputs);
  }
}

void Compilation::sumLiveBytes() {
  std::vector<std::int64_t> taken(steps.size()), freed(steps.size());
  for (const Buffer &buffer : buffers_) {
    if (buffer.first != neverUsed) {
      taken[buffer.first] = addBytes(taken[buffer.first], buffer.bytes);
      freed[buffer.last] = addBytes(freed[buffer.last], buffer.bytes);
    }
  }
  std::int64_t live = 0;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    steps[step].liveBytes = addBytes(live, taken[step]);
    live = steps[step].liveBytes - freed[step];
    if (steps[step].liveBytes > steps[peakStep].liveBytes)
      peakStep = step;
  }
}

const TensorEntry &Compilation::tensor(const std::string &name) const {
  const TensorEntry *entry = tensors_.lookup(name);
  if (!entry)
    fail("{}: the kernel graph has no tensor {}", folder, quote(name));
  return *entry;
}

const Graph &Compilation::body(const KernelEntry &kernel) const {
  Region &region = bodies_[kernel.info];
  if (!region) {
    const std::vector<Operation> kernels = readFolderFile(folder, kernel.info, readAkgKernels);
    if (kernels.size() != 1)
      fail("{} must hold one kernel, but holds {}", quote(kernel.info), kernels.size());
    region = kernels.front().regions.front();
  }
  return *region;
}

std::string Compilation::settings() const {
  return fmt::format("{}, {}, -O{}", targetName(graph.target),
                     precision_ == "mixed" ? "mixed" : "fp32", level_);
}

std::string Compilation::Figure::text() const {
  return isBytes ? formatBytes(value) : std::to_string(value);
}

std::vector<Compilation::Figure> Compilation::figures() const {
  const auto bytesOf = [&](TensorRole role) {
    std::int64_t bytes = 0;
    for (const TensorEntry &entry : graph.tensors)
      bytes = addBytes(bytes, entry.role == role ? deviceBytes(entry.type) : 0);
    return bytes;
  };
  std::int64_t converted = 0;
  for (const Conversion &conversion : conversions)
    converted = addBytes(converted, conversion.bytes);
  return {
      {"kernels", llvm::count_if(steps, [](const Step &s) { return s.kernel->blocks.empty(); }),
       false},
      {"fused kernels",
       llvm::count_if(steps, [](const Step &s) { return s.kernel->op == Op::Fused; }), false},
      {"kernels before fusion", kernelsBeforeFusion_, false},
      {"bytes moved", bytesMoved_, true},
      {"conversions (TransData)", std::ssize(conversions), false},
      {"bytes converted", converted, true},
      {"memory peak", steps.empty() ? 0 : steps[peakStep].liveBytes, true},
      {"arena", graph.arenaBytes, true},
      {"weights", bytesOf(TensorRole::Weight), true},
      {"state", bytesOf(TensorRole::State), true},
  };
}

std::vector<std::size_t> Compilation::stepsByCost() const {
  std::vector<std::size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::stable_sort(order, [&](std::size_t a, std::size_t b) {
    return steps[a].kernel->bytesMoved > steps[b].kernel->bytesMoved;
  });
  return order;
}

std::string Compilation::shareOf(const KernelEntry &kernel) const {
  const auto total = static_cast<double>(std::max<std::int64_t>(bytesMoved_, 1));
  return fmt::format("{:.1f}%", 100 * static_cast<double>(kernel.bytesMoved) / total);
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
