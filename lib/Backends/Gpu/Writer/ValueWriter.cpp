#include "Writer/ValueWriter.h"

#include "gradfuse/Backends/Source/Formulas.h"
#include "gradfuse/Backends/Source/Indexing.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::cuda {
namespace {

using codegen::pointerName, codegen::scalarType, loops::GridWrite, loops::Term;

std::string deviceFormula(Op op, DType from, DType to, codegen::Texts operands) {
  if (op != Op::Mul || !isFloat(from))
    return codegen::scalarFormula(op, from, to, operands);
  return codegen::scalarFormula(Op::Cast, widenHalf(from), to,
                                codegen::fillIn("gf_times({0}, {1})", op, from, operands));
}

} // namespace

ValueWriter::ValueWriter(const loops::Grid &grid, std::size_t number, std::string_view indexType,
                         codegen::CodeText &code)
    : gridNest(grid.nests[number]), nest(gridNest.nest), width(nest.vectorLoop ? grid.width : 1),
      grid_(grid), number_(number), indexType_(indexType), code_(code),
      hasLanes_(nest.vectorLoop ? nest.varyingAlong(*nest.vectorLoop)
                                : ValueSet(nest.values.size())) {}

ValueSet ValueWriter::varyingAlong(llvm::ArrayRef<std::size_t> loops) const {
  ValueSet varies(nest.values.size());
  for (const std::size_t loop : loops) {
    const ValueSet own = nest.varyingAlong(loop);
    for (std::size_t id = 0; id < own.size(); ++id)
      varies[id] = varies[id] || own[id];
  }
  return varies;
}

ValueSet ValueWriter::allBut(ValueSet values) {
  values.flip();
  return values;
}

void ValueWriter::enterRow() {
  codegen::declareCounters(nest, nest.rowLoops, indexType_, "row", 1, code_);
}

void ValueWriter::enterColumn() {
  codegen::declareCounters(nest, nest.innerLoops, indexType_, "column", 1, code_);
}

void ValueWriter::forEachLane(llvm::function_ref<void()> body) {
  if (width == 1)
    return body();
  code_.open("GF_UNROLL for (int lane = 0; lane < {}; ++lane) {{", width);
  lane_ = "lane";
  body();
  lane_ = "0";
  code_.close();
}

bool ValueWriter::movesWholeVectors(const loops::Access &access,
                                    const loops::Indices &indices) const {
  if (width == 1 || access.offset % width != 0)
    return false;
  for (std::size_t loop = 0; loop < access.strides.size(); ++loop)
    if (loop == nest.vectorLoop ? access.strides[loop] != 1 : access.strides[loop] % width != 0)
      return false;
  return llvm::none_of(indices, [&](const loops::Index &index) {
    return hasLanes_[index.term] || index.stride % width != 0;
  });
}

void ValueWriter::compute(const ValueSet &values) {
  const auto keep = [&](std::size_t id) {
    if (const auto held = gridNest.held[id];
        held && grid_.held[*held].isRead && !isFromRegisters(id))
      code_.line("{} = {};", heldText(*held), valueText(id));
  };
  std::vector<std::size_t> withLanes;
  for (std::size_t id = 0; id < values.size(); ++id) {
    const auto &[term, access] = nest.values[id];
    if (!values[id])
      continue;
    if (!hasLanes_[id]) {
      code_.line("const {} v{} = {};", scalarType(term.dtype), id, formulaOf(id));
      keep(id);
      continue;
    }
    withLanes.push_back(id);
    code_.line("{} v{}[{}];", scalarType(term.dtype), id, width);
    if (term.readsBuffer() && !isFromRegisters(id) && movesWholeVectors(access, term.indices)) {
      code_.line("const auto loaded{} = gf_load<{}>({} + ({}));", id, width,
                 pointerName(term.buffer), position(access, term.indices));
      substitutes[id] = codegen::scalarLoad(term.dtype, fmt::format("loaded{}.at[lane]", id));
    }
  }
  if (!withLanes.empty())
    forEachLane([&] {
      for (const std::size_t id : withLanes) {
        code_.line("{} = {};", valueText(id), formulaOf(id));
        keep(id);
      }
    });
}

std::string ValueWriter::valueText(std::size_t id) const {
  return hasLanes_[id] ? fmt::format("v{}[{}]", id, lane_) : fmt::format("v{}", id);
}

std::string ValueWriter::heldText(std::size_t held) const {
  return grid_.held[held].isWide ? fmt::format("held{}[turn * {} + {}]", held, width, lane_)
                                 : fmt::format("held{}", held);
}

std::string ValueWriter::position(const loops::Access &access,
                                  const loops::Indices &indices) const {
  std::string text = codegen::positionText(access);
  if (lane_ != "0" && access.strides[*nest.vectorLoop] != 0)
    text += fmt::format(" + lane * {}", access.strides[*nest.vectorLoop]);
  for (const loops::Index &index : indices)
    text += codegen::indexText(nest, index, valueText(index.term));
  return text;
}

std::string ValueWriter::loadText(std::size_t id) const {
  const auto &[term, access] = nest.values[id];
  return codegen::scalarLoad(
      term.dtype, fmt::format("{}[{}]", pointerName(term.buffer), position(access, term.indices)));
}

std::string ValueWriter::formulaOf(std::size_t id) const {
  const auto &[term, access] = nest.values[id];
  if (const auto found = substitutes.find(id); found != substitutes.end())
    return found->second;
  if (term.kind == Term::Kind::Splat)
    return codegen::splatText(term);
  if (term.kind == Term::Kind::Position)
    return fmt::format("({})({})", scalarType(term.dtype), position(access, {}));
  if (term.readsBuffer())
    return isFromRegisters(id) ? heldText(*gridNest.held[id]) : loadText(id);
  llvm::SmallVector<std::string, 3> operands;
  for (const loops::TermId operand : term.operands)
    operands.push_back(valueText(operand));
  return deviceFormula(term.op, nest.values[term.operands.back()].term.dtype, term.dtype, operands);
}

DType ValueWriter::dtypeOf(std::size_t index) const {
  return nest.values[nest.writes[index].job.value].term.dtype;
}

std::string ValueWriter::totalName(std::size_t index) const {
  return fmt::format("total{}", nest.writes[index].job.target);
}

std::string ValueWriter::totalText(std::size_t index) const {
  return gridNest.writes[index].total == GridWrite::Total::OfRow
             ? totalName(index)
             : fmt::format("{}[turn * {} + {}]", totalName(index), width, lane_);
}

std::string ValueWriter::combined(std::size_t index, const std::string &a,
                                  const std::string &b) const {
  const std::optional<Op> combine = nest.writes[index].job.combine;
  return combine ? deviceFormula(*combine, dtypeOf(index), dtypeOf(index), {a, b}) : b;
}

std::string ValueWriter::combiner(std::size_t index) const {
  return fmt::format("[]({0} a, {0} b) -> {0} {{ return {1}; }}", scalarType(dtypeOf(index)),
                     combined(index, "a", "b"));
}

void ValueWriter::startTotal(std::size_t index) {
  const DType dtype = dtypeOf(index);
  const std::string neutral = codegen::neutralText(*nest.writes[index].job.combine, dtype);
  if (gridNest.writes[index].total == GridWrite::Total::OfRow)
    return code_.line("{} {} = {};", scalarType(dtype), totalName(index), neutral);
  code_.line("{} {}[{}];", scalarType(dtype), totalName(index), grid_.turnsOf(gridNest) * width);
  code_.line("GF_UNROLL for (auto &each : {}) each = {};", totalName(index), neutral);
}

void ValueWriter::write(std::size_t index) {
  const GridWrite &way = gridNest.writes[index];
  const std::size_t value = nest.writes[index].job.value;
  if (way.total != GridWrite::Total::None)
    return forEachLane([&] {
      code_.line("{} = {};", totalText(index), combined(index, totalText(index), valueText(value)));
    });
  if (way.held && grid_.held[*way.held].isRead && grid_.held[*way.held].isWide)
    forEachLane([&] { code_.line("{} = {};", heldText(*way.held), valueText(value)); });
  store(index);
}

void ValueWriter::store(std::size_t index) {
  const auto &[job, access] = nest.writes[index];
  const GridWrite &way = gridNest.writes[index];
  const std::string target = pointerName(job.target);
  const auto element = [&, value = job.value] {
    return codegen::scalarForStore(
        dtypeOf(index), way.total == GridWrite::Total::None ? valueText(value) : totalText(index));
  };
  const auto place = [&, &access = access] {
    if (!way.isPartial)
      return position(access, {});
    return way.total == GridWrite::Total::OfRow
               ? fmt::format("row * {} + strip", grid_.strips)
               : fmt::format("part * {} + column + {}", gridNest.columns, lane_);
  };
  const auto storeOne = [&] { code_.line("{}[{}] = {};", target, place(), element()); };
  if (!way.reachesMemory)
    return;
  if (way.total == GridWrite::Total::OfRow)
    return storeOne();
  if (way.isPartial ? width == 1 : !movesWholeVectors(access, {}))
    return forEachLane(storeOne);
  code_.line("gf_vector<{}, {}> stored{};", codegen::storageType(dtypeOf(index)), width, index);
  forEachLane([&] { code_.line("stored{}.at[lane] = {};", index, element()); });
  code_.line("gf_store({} + ({}), stored{});", target, place(), index);
}

} // namespace gradfuse::cuda
