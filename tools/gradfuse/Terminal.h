#pragma once

#include "gradfuse/Support/Diagnostics.h"

#include <string_view>

namespace gradfuse::tool {

enum class MessageFormat { Text, Json };

/// Where messages go: standard error, a line each, in colour only on a terminal.
struct Terminal {
  MessageFormat format = MessageFormat::Text;
  /// Leaves only warnings, errors and what a command is asked to print.
  bool quiet = false;

  Diagnostics diagnostics() const;
  /// `severity` is "note", "warning", "error" or "internal error".
  void report(std::string_view severity, std::string_view message) const;
};

/// Whether standard error is a terminal, on which a line can be written over.
bool hasLiveLine();

/// Writes to standard output.
void print(std::string_view text);

} // namespace gradfuse::tool
