#include "Table.h"

#include <fmt/core.h>

#include <algorithm>

namespace gradfuse::inspect {

std::string printable(std::string_view text) {
  std::string shown;
  for (const unsigned char letter : text) {
    if (letter < ' ' || letter == 0x7f)
      shown += fmt::format("\\x{:02x}", letter);
    else
      shown += static_cast<char>(letter);
  }
  return shown;
}

std::string Table::section(std::string_view title) const {
  if (rows_.empty())
    return "";
  std::vector<Row> rows = rows_;
  if (!heading_.empty())
    rows.insert(rows.begin(), heading_);

  // A few long names overhang, instead of widening every line.
  constexpr std::size_t widest = 64;
  std::vector<std::size_t> widths(alignment_.size());
  for (Row &row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      if (row[column].size() <= widest)
        widths[column] = std::max(widths[column], row[column].size());
    }
  }

  std::string text = fmt::format("\n{}\n", printable(title));
  for (const Row &row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string &cell = row[column];
      const std::string gap(std::max(widths[column], cell.size()) - cell.size(), ' ');
      text += "  ";
      text += alignment_[column] == '>' ? gap + cell : cell + gap;
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

} // namespace gradfuse::inspect
