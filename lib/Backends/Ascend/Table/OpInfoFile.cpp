// Reads the files of --op-info, whose schema docs/targets.md describes.
#include "Ascend.h"

#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <nlohmann/json.hpp>

namespace gradfuse::target::ascend {
namespace {

/// Formats of the device that selection never uses. Their rows are passed over.
constexpr std::array<std::string_view, 8> unselectedFormats{
    "NDHWC",       "DHWCN",       "ChannelLast",   "FRACTAL_ZN_RNN",
    "ND_RNN_BIAS", "NC1HWC0_C04", "FRACTAL_Z_C04", "NC1KHKWHWC0"};

const Json &listAt(const Json &info, const char *key) {
  static const Json none = Json::array();
  const Json &list = info.contains(key) ? info.at(key) : none;
  if (!list.is_array())
    fail("'{}' must be a list", key);
  return list;
}

/// Nothing for a cell in a format that is never selected.
std::optional<Cell> readCell(const std::string &text, bool derivesFormats) {
  const auto [dtype, format] = llvm::StringRef(text).split(':');
  Cell cell{parseDType(dtype)};
  if (!cell.dtype)
    fail("the cell {} must be DTYPE:FORMAT, as in 'float16:NC1HWC0'", quote(text));
  if (llvm::is_contained(unselectedFormats, std::string_view(format)))
    return std::nullopt;
  if (!format.empty()) {
    cell.format = parseFormat(format);
    if (!cell.format)
      fail("the cell {} has the unknown format {}", quote(text), quote(format));
  }
  if (derivesFormats && format.empty())
    cell.format.reset();
  return cell;
}

void readReshapeTypes(const Json &names, Cells &cells) {
  for (std::size_t slot = 0; slot < std::min(names.size(), cells.size()); ++slot)
    cells[slot].reshapeType = ReshapeType(names[slot].get<std::string>());
}

std::optional<Row> readRow(const Json &cells, const Json &info) {
  const std::size_t inputs = listAt(info, "inputs").size();
  const std::size_t outputs = listAt(info, "outputs").size();
  if (!cells.is_array() || cells.size() != inputs + outputs)
    fail("each row must list a cell for each of the {} in 'inputs' and the {} in 'outputs'",
         plural(inputs, "name"), plural(outputs, "name"));
  const std::string pattern = info.value("pattern", "common");
  const bool derivesFormats =
      pattern == "formatAgnostic" || pattern == "broadcast" || pattern == "reduce";
  Row row;
  for (const Json &text : cells) {
    const std::optional<Cell> cell = readCell(text.get<std::string>(), derivesFormats);
    if (!cell)
      return std::nullopt;
    (row.inputs.size() < inputs ? row.inputs : row.outputs).push_back(*cell);
  }
  readReshapeTypes(listAt(info, "reshape_in"), row.inputs);
  readReshapeTypes(listAt(info, "reshape_out"), row.outputs);
  return row;
}

std::size_t readSlot(const Json &index, const Json &info, const char *slots) {
  if (!index.is_number_unsigned() || index.get<std::size_t>() >= listAt(info, slots).size())
    fail("{} is not a position in '{}'", compactJson(index), slots);
  return index.get<std::size_t>();
}

std::optional<std::size_t> readTupleSlot(const Json &info, const char *key, const char *slots) {
  const Json &indices = listAt(info, key);
  if (indices.size() > 1)
    fail("'{}' may name one slot at most", key);
  return indices.empty() ? std::nullopt : std::optional(readSlot(indices[0], info, slots));
}

void readEntry(Op op, const Json &info, OpEntry &entry) {
  if (!info.is_object() || !info.contains("rows"))
    fail("expected an object with 'inputs', 'outputs' and 'rows'");
  // The vendor's library would supply these rows, and the built-in ones stand for it.
  if (info.value("dynamic_format", false))
    return;
  if (!info.value("extend", false))
    entry = {.tupleInput = readTupleSlot(info, "dynamic_in", "inputs"),
             .tupleOutput = readTupleSlot(info, "dynamic_out", "outputs")};
  for (const Json &pair : listAt(info, "ref"))
    entry.refs.push_back(
        {readSlot(pair.at(0), info, "outputs"), readSlot(pair.at(1), info, "inputs")});
  for (const Json &cells : listAt(info, "rows"))
    if (std::optional<Row> row = readRow(cells, info)) {
      // The registry lists the filter first for this op alone.
      if (op == Op::Conv3DBackpropInput && row->inputs.size() >= 2)
        std::swap(row->inputs[0], row->inputs[1]);
      entry.add(std::move(*row));
    }
}

void readEntries(const Json &document, OpTable &table) {
  const Json &ops = document.contains("ops") ? document.at("ops") : document;
  if (!ops.is_object())
    fail("expected an object whose key 'ops' maps each op's name to its rows");
  for (const auto &item : ops.items())
    if (const std::optional<Op> op = parseOp(item.key()))
      withContext([&] { return item.key(); }, [&] { readEntry(*op, item.value(), table[*op]); });
}

} // namespace

void readOpInfoFile(const std::string &path, std::string_view text, OpTable &table) {
  withContext([&] { return "op-info file " + quote(path); },
              [&] { readJson(text, [&](const Json &document) { readEntries(document, table); }); });
}

} // namespace gradfuse::target::ascend
