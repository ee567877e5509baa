// Reads the built-in tables, whose notation AscendOps.txt explains.
#include "gradfuse/Target/OpTable.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::target {
namespace {

using llvm::StringRef;
using Words = llvm::SmallVector<StringRef, 16>;
/// Each variable of a row with one of its values.
using Bindings = llvm::SmallVector<std::pair<StringRef, StringRef>, 4>;

Words wordsOf(StringRef text) {
  Words words;
  llvm::SplitString(text, words);
  return words;
}

template <class T> T knownWord(std::optional<T> parsed, StringRef word) {
  if (!parsed)
    failInternal("the built-in op table has the unknown word '{}'", word.str());
  return *parsed;
}

Cell parseCell(StringRef text, const Bindings &bindings) {
  auto [dtype, format] = text.split(':');
  for (const auto &[variable, value] : bindings) {
    dtype = dtype == variable ? value : dtype;
    format = format == variable ? value : format;
  }
  Cell cell;
  if (dtype != "any")
    cell.dtype = knownWord(parseDType(dtype), dtype);
  if (format == "*")
    cell.format.reset();
  else if (!format.empty())
    cell.format = knownWord(parseFormat(format), format);
  return cell;
}

Cells parseCells(StringRef text, const Bindings &bindings, std::optional<std::size_t> &tupleSlot) {
  Cells cells;
  for (StringRef word : wordsOf(text)) {
    if (word.consume_back("..."))
      tupleSlot = cells.size();
    cells.push_back(parseCell(word, bindings));
  }
  return cells;
}

/// Every choice of values for clauses such as "T = f16 f32".
std::vector<Bindings> allBindings(llvm::ArrayRef<StringRef> clauses) {
  std::vector<Bindings> all(1);
  for (const StringRef clause : clauses) {
    const auto [variable, values] = clause.split('=');
    std::vector<Bindings> extended;
    for (const Bindings &bindings : all)
      for (const StringRef value : wordsOf(values))
        extended.emplace_back(bindings).emplace_back(variable.trim(), value);
    all = std::move(extended);
  }
  return all;
}

void parseRows(StringRef line, OpEntry &entry) {
  Words clauses;
  line.split(clauses, '|');
  const bool fusedOnly = clauses.back().trim() == "fused";
  if (fusedOnly)
    clauses.pop_back();
  const auto [inputs, outputs] = clauses.front().split("->");
  clauses.erase(clauses.begin());
  for (const Bindings &bindings : allBindings(clauses))
    entry.add({parseCells(inputs, bindings, entry.tupleInput),
               parseCells(outputs, bindings, entry.tupleOutput), fusedOnly});
}

std::vector<OpEntry> parseTable(StringRef text) {
  std::vector<OpEntry> entries(allOps().size());
  Words lines;
  text.split(lines, '\n', -1, /*KeepEmpty=*/false);
  llvm::erase_if(lines, [](StringRef line) { return line.front() == '#'; });
  for (const auto *line = lines.begin(); line != lines.end();) {
    Words names;
    for (; line != lines.end() && line->front() != ' '; ++line)
      llvm::SplitString(*line, names);
    OpEntry entry;
    for (; line != lines.end() && line->front() == ' '; ++line)
      parseRows(*line, entry);
    for (const StringRef name : names)
      entries[static_cast<std::size_t>(knownWord(parseOp(name), name))] = entry;
  }
  return entries;
}

} // namespace

void OpEntry::add(Row row) {
  for (const Cell &cell : llvm::concat<Cell>(row.inputs, row.outputs))
    listsFormats |= cell.format.value_or(Format::Default) != Format::Default;
  rows.push_back(std::move(row));
}

OpTable::OpTable(std::string_view text) : entries_(parseTable(text)) {}

OpTable OpTable::withFallbackRows() && {
  for (OpEntry &entry : entries_)
    entry.rows.push_back({.isFallback = true});
  return std::move(*this);
}

} // namespace gradfuse::target
