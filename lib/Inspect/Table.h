// Aligned columns for the terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradfuse::inspect {

class Table {
public:
  using Row = std::vector<std::string>;

  /// `alignment` has '<' or '>' for each column. Cells may hold any text.
  explicit Table(std::string_view alignment, Row heading = {})
      : alignment_(alignment), heading_(std::move(heading)) {}

  void add(Row row) { rows_.push_back(std::move(row)); }
  bool empty() const { return rows_.empty(); }
  /// An empty line, the title and the rows; nothing if there is no row.
  std::string section(std::string_view title) const;

private:
  std::string_view alignment_;
  Row heading_;
  std::vector<Row> rows_;
};

/// Returns the text with its control characters spelled out, so that a name cannot steer the
/// terminal.
std::string printable(std::string_view text);

} // namespace gradfuse::inspect
