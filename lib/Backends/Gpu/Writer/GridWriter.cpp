// The loops of each kind of grid. A thread is `member` of its `team`, and all threads of a block
// reach every barrier, also those that have no row or no column.
#include "Writer/GridWriter.h"

#include "Writer/ValueWriter.h"
#include "gradfuse/Backends/Source/Formulas.h"
#include "gradfuse/Backends/Source/Indexing.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <deque>

namespace gradfuse::cuda {
namespace {

using loops::Grid, loops::warpThreads;
using Total = loops::GridWrite::Total;

class GridWriter {
public:
  GridWriter(const Grid &grid, std::string_view indexType, codegen::CodeText &code)
      : grid_(grid), index_(indexType), code_(code) {
    for (std::size_t number = 0; number < grid.nests.size(); ++number)
      nests_.emplace_back(grid, number, indexType, code);
  }

  std::int64_t write() && {
    code_.line("GF_UNUSED const int member = threadIdx.x % {0}, team = threadIdx.x / {0};",
               grid_.teamThreads);
    code_.line("GF_UNUSED const {0} strip = block % {1}, part = block / {1};", index_,
               grid_.strips);
    forEachColumnTotal([](ValueWriter &nest, std::size_t index) { nest.startTotal(index); });
    switch (grid_.kind) {
    case Grid::Kind::Rows:
      writeRows();
      break;
    case Grid::Kind::Columns:
      writeColumns(nests_.front());
      break;
    case Grid::Kind::Transpose:
      writeTranspose(nests_.front());
      break;
    case Grid::Kind::Scatter:
      writeScatter(nests_.front());
      break;
    }
    forEachColumnTotal(
        [&](ValueWriter &nest, std::size_t index) { finishColumnTotal(nest, index); });
    return sharedBytes_;
  }

private:
  static std::int64_t scalarBytes(DType dtype) {
    return static_cast<std::int64_t>(byteWidth(widenHalf(dtype)));
  }

  /// Enough turns of a loop at once to hide the wait for memory, and few enough for the registers.
  static int unrollingOf(const ValueWriter &nest) {
    constexpr std::int64_t budget = 1024;
    const auto work = std::ssize(nest.nest.values) * std::max<std::int64_t>(nest.width, 4);
    return work * 16 <= budget / 2 && nest.width == 1 ? 16
           : work * 4 <= budget                       ? 4
           : work * 2 <= budget                       ? 2
                                                      : 1;
  }

  void forEachColumnTotal(llvm::function_ref<void(ValueWriter &, std::size_t)> visit) {
    for (ValueWriter &nest : nests_)
      for (std::size_t index = 0; index < nest.nest.writes.size(); ++index)
        if (nest.gridNest.writes[index].total == Total::OfColumn)
          visit(nest, index);
  }

  static void writeAll(ValueWriter &nest) {
    for (std::size_t index = 0; index < nest.nest.writes.size(); ++index)
      nest.write(index);
  }

  /// Runs `body` at each of the thread's vectors, if `condition` holds.
  void forEachTurn(ValueWriter &nest, std::string_view condition, llvm::function_ref<void()> body) {
    const std::int64_t turns = grid_.turnsOf(nest.gridNest), columns = nest.gridNest.columns;
    const std::int64_t step = grid_.teamThreads * nest.width;
    const std::string first = fmt::format("strip * {} + member * {}", turns * step, nest.width);
    code_.open("if ({}) {{", condition);
    if (grid_.fitsRegisters(nest.gridNest)) {
      code_.open("GF_UNROLL for (int turn = 0; turn < {}; ++turn) {{", turns);
      code_.line("GF_UNUSED const {} column = {} + turn * {};", index_, first, step);
      if (grid_.strips * turns * step > columns)
        code_.line("if (column >= {}) continue;", columns);
    } else {
      code_.line("const {0} end = (strip + 1) * {1} < {2} ? (strip + 1) * {1} : {2};", index_,
                 turns * step, columns);
      code_.line("#pragma unroll {}", grid_.teamThreads > 512 ? 2 : unrollingOf(nest));
      code_.open("for ({} column = {}; column < end; column += {}) {{", index_, first, step);
    }
    nest.enterColumn();
    body();
    code_.close();
    code_.close();
  }

  void finishColumnTotal(ValueWriter &nest, std::size_t index) {
    if (grid_.teams > 1) {
      code_.line("gf_join_teams<{}, {}>({}, {});", grid_.teamThreads, grid_.teams,
                 nest.totalName(index), nest.combiner(index));
      const std::int64_t atOnce =
          std::min<std::int64_t>(8, grid_.turnsOf(nest.gridNest) * nest.width);
      reserve(grid_.threads * atOnce * scalarBytes(nest.dtypeOf(index)));
    }
    forEachTurn(nest, "team == 0", [&] { nest.store(index); });
  }

  void writeRows() {
    if (grid_.parts * grid_.teams < grid_.rows)
      code_.open("for ({0} first = part * {1}; first < {2}; first += {3}) {{", index_, grid_.teams,
                 grid_.rows, grid_.parts * grid_.teams);
    else
      code_.open("if (const {} first = part * {}; true) {{", index_, grid_.teams);
    code_.line("const bool has_row = {};", grid_.rows % grid_.teams == 0
                                               ? "true"
                                               : fmt::format("first + team < {}", grid_.rows));
    code_.line("GF_UNUSED const {} row = has_row ? first + team : first;", index_);
    for (const auto &each : llvm::enumerate(grid_.held)) {
      const loops::HeldValue &held = each.value();
      const std::int64_t count = grid_.turnsOf(grid_.nests[held.nest]) * grid_.width;
      if (held.isRead)
        code_.line("{} held{}{} = {{}};", codegen::scalarType(held.dtype), each.index(),
                   held.isWide ? fmt::format("[{}]", count) : "");
    }
    for (ValueWriter &nest : nests_) {
      code_.open("{{");
      nest.enterRow();
      nest.gridNest.columns > 1 ? writeWideRow(nest) : writeNarrowRow(nest);
      code_.close();
    }
    code_.close();
  }

  void hold(const ValueWriter &nest, std::size_t index, const std::string &value) {
    if (const auto held = nest.gridNest.writes[index].held; held && grid_.held[*held].isRead)
      code_.line("held{} = {};", *held, value);
  }

  void writeWideRow(ValueWriter &nest) {
    std::vector<std::size_t> totals;
    for (std::size_t index = 0; index < nest.nest.writes.size(); ++index)
      if (nest.gridNest.writes[index].total == Total::OfRow)
        nest.startTotal(totals.emplace_back(index));
    const ValueSet ofColumn = nest.varyingAlong(nest.nest.innerLoops);
    nest.compute(ValueWriter::allBut(ofColumn));
    forEachTurn(nest, "has_row", [&] {
      nest.compute(ofColumn);
      writeAll(nest);
    });
    for (const std::size_t index : totals) {
      code_.line("{0} = gf_join_team<{1}>({0}, {2});", nest.totalName(index), grid_.teamThreads,
                 nest.combiner(index));
      reserve(grid_.teamThreads > warpThreads ? grid_.threads / warpThreads * 8 : 0);
      hold(nest, index, nest.totalName(index));
      code_.open("if (has_row && member == 0) {{");
      nest.store(index);
      code_.close();
    }
  }

  /// Each member computes the row's single element for itself, unless the nest overwrites its
  /// input.
  void writeNarrowRow(ValueWriter &nest) {
    const ValueSet all(nest.nest.values.size(), true);
    const bool overwrites = nest.nest.writes.front().job.overwrites;
    if (!overwrites)
      nest.compute(all);
    for (std::size_t index = 0; index < nest.nest.writes.size(); ++index)
      hold(nest, index, nest.valueText(nest.nest.writes[index].job.value));
    code_.open("if (has_row && member == 0) {{");
    code_.line("GF_UNUSED const int turn = 0;");
    if (overwrites)
      nest.compute(all);
    writeAll(nest);
    code_.close();
  }

  void writeColumns(ValueWriter &nest) {
    const ValueSet ofRow = nest.varyingAlong(nest.nest.rowLoops);
    forEachTurn(nest, fmt::format("team < {}", grid_.teams), [&] {
      nest.compute(ValueWriter::allBut(ofRow));
      if (grid_.rows == 1)
        return writeAll(nest);
      code_.line("#pragma unroll {}", unrollingOf(nest));
      code_.open("for ({} row = part * {} + team; row < {}; row += {}) {{", index_, grid_.teams,
                 grid_.rows, grid_.parts * grid_.teams);
      nest.enterRow();
      nest.compute(ofRow);
      writeAll(nest);
      code_.close();
    });
  }

  void writeTranspose(ValueWriter &nest) {
    // One more column puts the elements of a column into different banks.
    constexpr std::int64_t pitch = warpThreads + 1, mostSquares = 4;
    const std::size_t along = nest.nest.innerLoops.back(), across = nest.nest.rowLoops.back();
    const Ints &sizes = nest.nest.sizes;
    const std::int64_t squares = ceilDiv(sizes[across], warpThreads);
    codegen::declareCounters(nest.nest, llvm::ArrayRef<std::size_t>(nest.nest.rowLoops).drop_back(),
                             index_, "part", squares, code_);
    const auto overSquare = [&](std::string_view alongPart, std::string_view acrossPart,
                                auto body) {
      code_.open("GF_UNROLL for (int turn = 0; turn < {}; ++turn) {{", warpThreads / grid_.teams);
      code_.line("const int line = team + turn * {};", grid_.teams);
      code_.line("const {} i{} = strip * 32 + {}, i{} = part % {} * 32 + {};", index_, along,
                 alongPart, across, squares, acrossPart);
      code_.line("if (i{} >= {} || i{} >= {}) continue;", along, sizes[along], across,
                 sizes[across]);
      body();
      code_.close();
    };
    for (std::size_t id = 0; id < nest.nest.values.size(); ++id) {
      const auto &[term, access] = nest.nest.values[id];
      if (term.kind != loops::Term::Kind::Load || access.strides[across] != 1 ||
          access.strides[along] == 0 || std::ssize(nest.substitutes) == mostSquares)
        continue;
      code_.line("{0} *const square{1} = ({0} *)((char *)gf_shared + {2});",
                 codegen::scalarType(term.dtype), id, sharedBytes_);
      reserve(sharedBytes_ + warpThreads * pitch * scalarBytes(term.dtype));
      nest.substitutes[id] = fmt::format("square{}[member * {} + line]", id, pitch);
    }
    overSquare("line", "member", [&] {
      for (const auto &[id, text] : nest.substitutes)
        code_.line("square{}[line * {} + member] = {};", id, pitch, nest.loadText(id));
    });
    code_.line("__syncthreads();");
    overSquare("member", "line", [&] {
      nest.compute(ValueSet(nest.nest.values.size(), true));
      writeAll(nest);
    });
  }

  /// Declares `rows`, with a bit for each of the 32 from `first` on that the part has to do.
  void findOwnRows(ValueWriter &nest) {
    code_.line("unsigned rows = first + 32 <= {0} ? ~0u : (1u << ({0} - first)) - 1;", grid_.rows);
    if (grid_.parts == 1)
      return;
    code_.open("{{");
    code_.line("const {} row = rows >> member % 32 & 1 ? first + member % 32 : first;", index_);
    nest.enterRow();
    ValueSet needed(nest.nest.values.size());
    std::string coordinates = "0";
    for (loops::Index index : nest.nest.writes.front().job.indices) {
      needed[index.term] = true;
      index.stride = 1;
      coordinates += codegen::indexText(nest.nest, index, nest.valueText(index.term));
    }
    nest.compute(nest.nest.withOperands(needed));
    code_.line("rows &= __ballot_sync(~0u, (unsigned)({}) % {} == (unsigned)part);", coordinates,
               grid_.parts);
    code_.close();
  }

  /// A thread loads several terms at once, and keeps a destination's value until it moves on.
  void writeScatter(ValueWriter &nest) {
    constexpr int atOnce = 8;
    const auto &[job, access] = nest.nest.writes.front();
    const std::string target = codegen::pointerName(job.target);
    const std::string_view type = codegen::scalarType(nest.dtypeOf(0));
    code_.line("const {} column = strip * {} + member;", index_, grid_.teamThreads);
    nest.enterColumn();
    code_.line("int64_t at = -1;");
    code_.line("{} total = 0;", type);
    code_.open("for ({} first = 0; first < {}; first += 32) {{", index_, grid_.rows);
    findOwnRows(nest);
    code_.open("while (rows != 0 && column < {}) {{", nest.gridNest.columns);
    code_.line("int64_t places[{0}];", atOnce);
    code_.line("{} terms[{}] = {{}};", type, atOnce);
    code_.open("GF_UNROLL for (int k = 0; k < {}; ++k) {{", atOnce);
    code_.line("places[k] = -1;");
    code_.line("if (rows == 0) continue;");
    code_.line("GF_UNUSED const {} row = first + __ffs((int)rows) - 1;", index_);
    code_.line("rows &= rows - 1;");
    nest.enterRow();
    nest.compute(ValueSet(nest.nest.values.size(), true));
    code_.line("places[k] = {};", nest.position(access, job.indices));
    code_.line("terms[k] = {};", nest.valueText(job.value));
    code_.close();
    code_.open("GF_UNROLL for (int k = 0; k < {}; ++k) {{", atOnce);
    code_.line("if (places[k] < 0) continue;");
    code_.open("if (places[k] != at) {{");
    code_.line("if (at >= 0) {}[at] = total;", target);
    code_.line("at = places[k];");
    code_.line("total = {};", codegen::scalarLoad(nest.dtypeOf(0), target + "[at]"));
    code_.close();
    code_.line("total = {};", nest.combined(0, "total", "terms[k]"));
    code_.close();
    code_.close();
    code_.close();
    code_.line("if (at >= 0) {}[at] = total;", target);
  }

  void reserve(std::int64_t bytes) { sharedBytes_ = std::max(sharedBytes_, bytes); }

  const Grid &grid_;
  std::string_view index_;
  codegen::CodeText &code_;
  std::deque<ValueWriter> nests_;
  std::int64_t sharedBytes_ = 0;
};

} // namespace

std::int64_t writeGrid(const Grid &grid, std::string_view indexType, codegen::CodeText &code) {
  return GridWriter(grid, indexType, code).write();
}

} // namespace gradfuse::cuda
