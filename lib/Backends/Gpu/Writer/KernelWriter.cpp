#include "Writer/KernelWriter.h"

#include "Facts.h"
#include "Library/Library.h"
#include "Writer/Calls.h"
#include "Writer/GridWriter.h"
#include "gradfuse/Backends/Source/Formulas.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>

namespace gradfuse::cuda {
namespace {

using codegen::CodeText, codegen::KernelCode, codegen::pointerName, loops::BufferId, loops::Grid,
    loops::LoweredKernel;

class KernelWriter {
public:
  explicit KernelWriter(LoweredKernel kernel) : kernel_(std::move(kernel)) {}

  KernelCode write() && {
    writeResultsInPlace(kernel_, suitsAttention);
    for (const loops::Launch &launch : arrangeGrids(kernel_, scheduleJobs(kernel_)))
      launch.call ? writeCallJob(kernel_.jobs[*launch.call]) : writeGrids(launch.grids);
    std::string pointers;
    for (const BufferId id : used_)
      pointers += declarePointer(kernel_, id, nativeFacts, result_);
    result_.text +=
        fmt::format("\nGF_KERNEL({}) {{\n{}{}}}\n", codegen::ownSymbol, pointers, host_.text);
    if (kernel_.productFlops > 0)
      result_.work.flops = kernel_.productFlops;
    return std::move(result_);
  }

private:
  /// Each buffer that a launch uses, and whether it writes to it.
  using Parameters = std::map<BufferId, bool>;

  void writeCallJob(const loops::Job &job) {
    Parameters parameters;
    for (const BufferId operand : operandsOf(kernel_, job))
      parameters[operand] = false;
    for (const BufferId result : resultsOf(kernel_, job))
      parameters[result] = true;
    const CallCode code = writeCall(kernel_, job);
    if (code.threads > 0)
      return addLaunch(parameters, ceilDiv(code.threads, callThreads), callThreads, 0, code.text);
    for (const auto &entry : parameters)
      used_.insert(entry.first);
    host_.line("{}", code.text);
    result_.family = code.family ? code.family : result_.family;
  }

  /// Positions are computed in 32 bits where that is safe, because the device is faster in those.
  std::string_view indexTypeOf(const Grid &grid, const Parameters &parameters) const {
    constexpr std::int64_t most = 1 << 30;
    const auto isHuge = [&](const auto &entry) {
      return kernel_.buffers[entry.first].elements > most;
    };
    const auto isLong = [](const loops::GridNest &each) {
      return elementCount(each.nest.sizes) > most;
    };
    return llvm::any_of(parameters, isHuge) || llvm::any_of(grid.nests, isLong) ? "int64_t" : "int";
  }

  void addParameters(const Grid &grid, Parameters &parameters) {
    for (const BufferId buffer : grid.loadedBuffers())
      parameters.try_emplace(buffer, false);
    for (const loops::GridNest &nest : grid.nests) {
      for (const auto [write, way] : llvm::zip(nest.nest.writes, nest.writes))
        if (way.reachesMemory)
          parameters[write.job.target] = true;
      result_.work.flops += nest.nest.operations();
    }
  }

  void writeGrids(llvm::ArrayRef<Grid> grids) {
    Parameters parameters;
    CodeText body;
    std::int64_t blocks = 0, sharedBytes = 0;
    for (const Grid &grid : grids) {
      addParameters(grid, parameters);
      body.open("if (const unsigned block = blockIdx.x - {}u; block < {}u) {{", blocks,
                grid.blocks());
      sharedBytes = std::max(sharedBytes, writeGrid(grid, indexTypeOf(grid, parameters), body));
      body.close();
      blocks += grid.blocks();
    }
    addLaunch(parameters, blocks, grids.front().threads, sharedBytes, body.text);
  }

  void addLaunch(const Parameters &parameters, std::int64_t blocks, std::int64_t threads,
                 std::int64_t sharedBytes, const std::string &body) {
    std::string declared, passed;
    for (const auto &[id, isWritten] : parameters) {
      used_.insert(id);
      declared += fmt::format(",\n    {}{} *__restrict__ {}", isWritten ? "" : "const ",
                              codegen::storageType(kernel_.buffers[id].dtype), pointerName(id));
      passed += ", " + pointerName(id);
    }
    const std::string name = fmt::format("{}_{}", codegen::ownSymbol, launches_++);
    result_.text += fmt::format("\nGF_GLOBAL({}) {}(GF_UNUSED gf_reporter context{}) {{\n{}}}\n",
                                threads, name, declared, body);
    host_.line("gf_launch(context, {}, {}, {}, {}, context->reporter{});", name, blocks, threads,
               sharedBytes, passed);
    result_.work.parts = std::max(result_.work.parts, blocks);
  }

  LoweredKernel kernel_;
  CodeText host_;
  std::set<BufferId> used_;
  int launches_ = 0;
  KernelCode result_;
};

} // namespace

KernelCode writeKernel(LoweredKernel kernel) { return KernelWriter(std::move(kernel)).write(); }

} // namespace gradfuse::cuda
