#include "Terminal.h"

#include "gradfuse/Support/JsonWriter.h"

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace gradfuse::tool {

bool hasLiveLine() {
  const char *kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && !(kind && std::string_view(kind) == "dumb");
}

static bool wantsColour() {
  const char *declined = std::getenv("NO_COLOR");
  return hasLiveLine() && !(declined && *declined != '\0');
}

void Terminal::report(std::string_view severity, std::string_view message) const {
  std::string line;
  if (format == MessageFormat::Json)
    line = JsonWriter::compact([&](JsonWriter &json) {
             json.object([&] {
               json.key("severity").value(severity);
               json.key("message").value(message);
             });
           }) +
           '\n';
  else if (wantsColour())
    line = fmt::format("gradfuse: \x1b[1;{}m{}:\x1b[0m {}\n",
                       severity == "note"      ? 36
                       : severity == "warning" ? 35
                                               : 31,
                       severity, message);
  else
    line = fmt::format("gradfuse: {}: {}\n", severity, message);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

Diagnostics Terminal::diagnostics() const {
  return Diagnostics([terminal = *this](Severity severity, const std::string &message) {
    if (severity == Severity::Warning)
      terminal.report("warning", message);
    else if (!terminal.quiet)
      terminal.report("note", message);
  });
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    failSystem("cannot write to standard output");
}

} // namespace gradfuse::tool
