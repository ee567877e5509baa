// Each value is computed in the outermost loop that it can be, and is a vector only if it changes
// along the vector loop.
#include "Writer/NestWriter.h"

#include "Writer/Vectors.h"
#include "gradfuse/Backends/Source/Indexing.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::codegen {
namespace {

using loops::Access, loops::BufferId, loops::Index, loops::Indices, loops::Job,
    loops::LoweredKernel, loops::Nest, loops::NestWrite, loops::Term, loops::TermId;

/// The number of inner loops around the variable that holds a reduction's total. The loops inside
/// those all add to one element of the target.
std::size_t depthOfTotal(const Nest &nest, const NestWrite &write) {
  std::size_t depth = nest.innerLoops.size();
  while (depth > 0 && write.access.strides[nest.innerLoops[depth - 1]] == 0)
    --depth;
  return depth;
}

class NestWriter {
public:
  NestWriter(const LoweredKernel &kernel, const Nest &nest, std::int64_t parts, CodeText &code)
      : kernel_(kernel), nest_(nest), parts_(parts), code_(code), depthOf_(nest.values.size(), 0),
        isVector_(nest.vectorLoop ? nest.varyingAlong(*nest.vectorLoop)
                                  : std::vector<bool>(nest.values.size())) {
    for (std::size_t depth = 0; depth < nest.innerLoops.size(); ++depth) {
      const std::vector<bool> varies = nest.varyingAlong(nest.innerLoops[depth]);
      for (std::size_t id = 0; id < varies.size(); ++id)
        if (varies[id])
          depthOf_[id] = depth + 1;
    }
  }

  void write() {
    code_.open("{{");
    declareCounters(nest_, nest_.rowLoops, "int64_t", "row", 1, code_);
    writeBody(0);
    code_.close();
  }

  /// A row of the tile is cut into runs, in each of which only the vector loop moves.
  void writeOverTile(const loops::TileNest &tiled, TileTotals totals) {
    tileMatrix_ = tiled.matrix;
    const std::int64_t run = nest_.sizes[*nest_.vectorLoop];
    const std::string_view type = storageType(kernel_.buffers[tiled.matrix].dtype);
    code_.open("for (int64_t row = tile.row; row < tile.row + tile.rows; ++row) {{");
    declareCounters(nest_, nest_.rowLoops, "int64_t", "row", 1, code_);
    code_.line("GF_UNUSED const int64_t part = row / {0} * {2} + row % {0} / {1};",
               totals.rowsOfMatrix, totals.rowsOfTotal,
               ceilDiv(totals.rowsOfMatrix, totals.rowsOfTotal));
    code_.open("for (int64_t done = 0; done < tile.columns;) {{");
    code_.line("const int64_t column = tile.column + done, first = column % {};", run);
    code_.line("const int64_t end = gf_least(first + tile.columns - done, {});", run);
    code_.line("{0} *const run = ({0} *)tile.data + (row - tile.row) * tile.stride + done;", type);
    declareCounters(nest_, tiled.runLoops, "int64_t", "column", run, code_);
    writeBody(0);
    code_.line("done += end - first;");
    code_.close();
    code_.close();
  }

private:
  void writeBody(std::size_t depth) {
    for (std::size_t id = 0; id < nest_.values.size(); ++id)
      if (depthOf_[id] == depth)
        code_.line("const {} v{} = {};", typeOf(dtypeOf(id), isVector_[id]), id, formulaFor(id));
    forEachTotalAt(depth, [&](const NestWrite &write, const std::string &total) {
      if (sumsInDouble(write))
        code_.line("{} {} = {};", byVectors() ? "gf_sum" : "double", total,
                   byVectors() ? "gf_no_sum()" : "0");
      else
        code_.line("{} {} = {};", typeOf(dtypeOf(write.job.value), byVectors()), total,
                   neutral(write));
    });
    if (depth < nest_.innerLoops.size()) {
      openLoop(nest_.innerLoops[depth]);
      writeBody(depth + 1);
      code_.close();
    } else {
      for (const NestWrite &write : nest_.writes)
        writeElement(write);
    }
    forEachTotalAt(depth, [&](const NestWrite &write, const std::string &total) {
      const bool acrossLanes = byVectors() && strideOfLanes(write.access) == 0;
      std::string value = total;
      if (sumsInDouble(write))
        value = fmt::format("{}({})",
                            acrossLanes   ? "gf_sum_of_lanes"
                            : byVectors() ? "gf_sums"
                                          : "(float)",
                            total);
      else if (acrossLanes)
        value = fmt::format("gf_join_{}({})", opName(*write.job.combine), total);
      store(write, value, byVectors() && !acrossLanes, accumulatesInMemory(nest_, write));
    });
  }

  /// Whether the total is a double. In float32, a long sum such as a batch norm's would be the
  /// largest error of a whole step.
  bool sumsInDouble(const NestWrite &write) const {
    constexpr std::int64_t fewestTerms = 32;
    return write.job.combine == Op::Add && dtypeOf(write.job.value) == DType::Float32 &&
           depthOfTotal(nest_, write) < nest_.innerLoops.size() &&
           elementCount(nest_.sizes) / kernel_.buffers[write.job.target].elements >=
               (nest_.isSharedByRows(write) ? 1 : fewestTerms);
  }

  void
  forEachTotalAt(std::size_t depth,
                 llvm::function_ref<void(const NestWrite &, const std::string &)> visit) const {
    for (const NestWrite &write : nest_.writes)
      if (write.job.kind == Job::Kind::Reduce && depthOfTotal(nest_, write) == depth)
        visit(write, totalOf(write));
  }

  void openLoop(std::size_t loop) {
    const bool isVectorLoop = loop == nest_.vectorLoop;
    if (tileMatrix_)
      code_.open("for (int64_t i{0} = first; i{0} < end; i{0} += GF_LANES) {{", loop);
    else
      code_.open("for (int64_t i{0} = 0; i{0} < {1}; i{0} += {2}) {{", loop, nest_.sizes[loop],
                 isVectorLoop ? "GF_LANES" : "1");
    if (isVectorLoop && hasTail())
      code_.line("GF_LANES_AT(i{}, {});", loop, nest_.sizes[loop]);
  }

  void writeElement(const NestWrite &write) {
    std::string value = operand(write.job.value, byVectors());
    if (write.job.kind != Job::Kind::Reduce)
      return store(write, value, byVectors(), write.job.combine.has_value());
    if (byVectors() && hasTail() && strideOfLanes(write.access) == 0)
      value = fmt::format("gf_first_lanes({}, lanes, {})", value, neutral(write));
    if (sumsInDouble(write))
      code_.line(byVectors() ? "{0} = gf_add_to({0}, {1});" : "{0} += {1};", totalOf(write), value);
    else
      code_.line("{} = {};", totalOf(write), combined(write, totalOf(write), value, byVectors()));
  }

  void store(const NestWrite &write, std::string value, bool isVector, bool combines) {
    const DType dtype = dtypeOf(write.job.value);
    std::string place = address(write.job.target, write.access, write.job.indices);
    if (nest_.isSharedByRows(write))
      place += fmt::format(" + part * {}", kernel_.buffers[write.job.target].elements / parts_);
    if (combines)
      value = combined(write, load(dtype, place, write.access, isVector), value, isVector);
    if (isVector)
      code_.line("gf_store{}, {});", vectorAccess(dtype, place, write.access, true), value);
    else
      code_.line("*({}) = {};", place, scalarForStore(dtype, value));
  }

  std::string load(DType dtype, const std::string &place, const Access &access,
                   bool isVector) const {
    return isVector ? "gf_load" + vectorAccess(dtype, place, access, false) + ")"
                    : "(" + scalarLoad(dtype, "*(" + place + ")") + ")";
  }

  /// What follows `gf_load` or `gf_store`: the rest of the helper's name, and its first arguments.
  std::string vectorAccess(DType dtype, const std::string &place, const Access &access,
                           bool stores) const {
    const std::int64_t stride = strideOfLanes(access);
    const std::string_view lanes = hasTail() ? "lanes" : "GF_LANES";
    if (dtype != DType::Float32)
      return fmt::format("_{}({}, {}, {}, {}",
                         dtype == DType::Bool ? "mask" : dtypeShortName(dtype), place, stride,
                         lanes, hasTail() ? "tail" : "0");
    if (stride != 1)
      return fmt::format("_strided({}, {}, {}", place, stride, lanes);
    return hasTail() ? fmt::format("_first({}, lanes{}", place, stores ? ", tail" : "")
                     : "(" + place;
  }

  std::string formulaFor(std::size_t id) const {
    const auto &[term, access] = nest_.values[id];
    if (term.kind == Term::Kind::Splat)
      return splatText(term);
    if (term.kind == Term::Kind::Position)
      return isVector_[id]
                 ? fmt::format("gf_ramp({}, {})", positionText(access), strideOfLanes(access))
                 : fmt::format("({})({})", scalarType(term.dtype), positionText(access));
    if (term.kind != Term::Kind::Map)
      return load(term.dtype, address(term.buffer, access, term.indices), access, isVector_[id]);
    llvm::SmallVector<std::string, 3> operands;
    for (const TermId other : term.operands)
      operands.push_back(operand(other, isVector_[id]));
    const DType from = dtypeOf(term.operands.back());
    return isVector_[id] ? vectorFormula(term.op, from, term.dtype, operands)
                         : laneFormula(term.op, from, term.dtype, operands);
  }

  std::string combined(const NestWrite &write, const std::string &old, const std::string &value,
                       bool isVector) const {
    const DType dtype = dtypeOf(write.job.value);
    return isVector ? vectorFormula(*write.job.combine, dtype, dtype, {old, value})
                    : laneFormula(*write.job.combine, dtype, dtype, {old, value});
  }

  std::string operand(std::size_t id, bool asVector) const {
    if (!asVector || isVector_[id])
      return fmt::format("v{}", id);
    return fmt::format("gf_splat{}(v{})", dtypeOf(id) == DType::Bool ? "_mask" : "", id);
  }

  std::string neutral(const NestWrite &write) const {
    const std::string value = neutralText(*write.job.combine, dtypeOf(write.job.value));
    return byVectors() ? "gf_splat(" + value + ")" : value;
  }

  std::string address(BufferId buffer, const Access &access, const Indices &indices) const {
    if (buffer == tileMatrix_)
      return fmt::format("run + (i{} - first)", *nest_.vectorLoop);
    std::string text = fmt::format("{} + ({})", pointerName(buffer), positionText(access));
    for (const Index &index : indices)
      text += indexText(nest_, index, operand(index.term, false));
    return text;
  }

  static std::string_view typeOf(DType dtype, bool isVector) {
    return !isVector ? scalarType(dtype) : dtype == DType::Bool ? "gf_mask" : "gf_vector";
  }

  static std::string totalOf(const NestWrite &write) {
    return fmt::format("total{}", write.job.target);
  }
  DType dtypeOf(std::size_t id) const { return nest_.values[id].term.dtype; }
  bool byVectors() const { return nest_.vectorLoop.has_value(); }
  std::int64_t strideOfLanes(const Access &access) const {
    return access.strides[*nest_.vectorLoop];
  }

  /// Whether the last vector of the loop is cut short at some vector width. The width is chosen
  /// only when the C is compiled.
  bool hasTail() const {
    constexpr std::int64_t mostLanes = 16;
    return nest_.sizes[*nest_.vectorLoop] % mostLanes != 0;
  }

  const LoweredKernel &kernel_;
  const Nest &nest_;
  std::int64_t parts_;
  CodeText &code_;
  /// For each value, the number of inner loops around it.
  std::vector<std::size_t> depthOf_;
  std::vector<bool> isVector_;
  /// The buffer for which a tile stands.
  std::optional<BufferId> tileMatrix_;
};

} // namespace

bool accumulatesInMemory(const Nest &nest, const NestWrite &write) {
  return nest.isSharedByRows(write) ||
         (write.job.kind == Job::Kind::Reduce &&
          llvm::any_of(
              llvm::ArrayRef<std::size_t>(nest.innerLoops).take_front(depthOfTotal(nest, write)),
              [&](std::size_t loop) { return write.access.strides[loop] == 0; }));
}

void writeNest(const LoweredKernel &kernel, const Nest &nest, std::int64_t parts, CodeText &code) {
  NestWriter(kernel, nest, parts, code).write();
}

void writeTileNest(const LoweredKernel &kernel, const loops::TileNest &tiled, TileTotals totals,
                   CodeText &code) {
  NestWriter(kernel, tiled.nest, totals.parts, code).writeOverTile(tiled, totals);
}

} // namespace gradfuse::codegen
