#include "Table.h"

#include <fmt/core.h>

#include <algorithm>

namespace gradfuse::inspect {

/// The number of bytes of the control character that `text` starts with, or zero. Those that turn
/// the direction of writing count too.
static std::size_t controlCharacterSize(std::string_view text) {
  const auto startsIn = [&](std::string_view first, std::string_view last) {
    const std::string_view start = text.substr(0, first.size());
    return first <= start && start <= last;
  };
  if (static_cast<unsigned char>(text.front()) < ' ' || text.front() == 0x7f)
    return 1;
  if (startsIn("\xc2\x80", "\xc2\x9f"))
    return 2;
  // NOLINTNEXTLINE(misc-misleading-bidirectional)
  return startsIn("\xe2\x80\xaa", "\xe2\x80\xae") || startsIn("\xe2\x81\xa6", "\xe2\x81\xa9") ? 3
                                                                                              : 0;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t size = controlCharacterSize(text);
    for (const unsigned char byte : text.substr(0, size))
      shown += fmt::format("\\x{:02x}", byte);
    if (size == 0)
      shown += text.front();
    text.remove_prefix(std::max<std::size_t>(size, 1));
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
