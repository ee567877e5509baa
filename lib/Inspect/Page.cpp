// One self-contained HTML page about a compiled folder. All its content is in the markup, and the
// script only sorts, hides and opens rows, so no name from a model ever reaches a script.
#include "Compilation.h"
#include "PageAssets.h"
#include "Purpose.h"
#include "Table.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Inspect/Inspect.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>

namespace gradfuse::inspect {
namespace {

/// A browser is slow to lay out more rows than these.
constexpr std::size_t mostKernelsShown = 2000;

std::string escapeHtml(std::string_view text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(text, stream);
  return stream.str();
}

std::string htmlName(std::string_view name) { return escapeHtml(printable(name)); }

std::string numberCell(std::int64_t value, const std::string &text) {
  return fmt::format(R"(<td class="number" data-value="{}">{}</td>)", value, text);
}

std::string bytesCell(std::int64_t bytes) { return numberCell(bytes, formatBytes(bytes)); }

std::string timeCell(double seconds) {
  return fmt::format(R"(<td class="number" data-value="{}">{:.{}f} ms</td>)", seconds,
                     1e3 * seconds, seconds < 0.1 ? 3 : 1);
}

std::string textCell(std::string_view text) { return "<td>" + htmlName(text) + "</td>"; }

/// A heading that starts with '#' is that of a column of numbers.
std::string htmlTable(std::string_view id, llvm::ArrayRef<std::string_view> headings,
                      const std::string &rows) {
  if (rows.empty())
    return "<p>None.</p>\n";
  std::string head;
  for (const std::string_view heading : headings) {
    const bool isNumber = heading.starts_with('#');
    head += fmt::format("<th{}><button>{}</button></th>", isNumber ? R"( class="number")" : "",
                        heading.substr(isNumber ? 1 : 0));
  }
  return fmt::format(R"(<div class="scroll"><table id="{}"><thead><tr>{}</tr></thead><tbody>)"
                     "\n{}</tbody></table></div>\n",
                     id, head, rows);
}

class PageWriter {
public:
  explicit PageWriter(const Compilation &compiled)
      : compiled_(compiled), phases_(phasesOf(compiled)) {}

  std::string write() {
    return fmt::format(
        fmt::runtime(pageTemplate), fmt::arg("style", pageStyle), fmt::arg("script", pageScript),
        fmt::arg("folder", htmlName(compiled_.reader.folder())),
        fmt::arg("settings", escapeHtml(compiled_.settings())), fmt::arg("entries", entries()),
        fmt::arg("summary", summary()), fmt::arg("phases", phases()),
        fmt::arg("trained", trained()), fmt::arg("plot", plot()), fmt::arg("peak", peak()),
        fmt::arg("most", mostKernelsShown), fmt::arg("kernels", kernels()),
        fmt::arg("conversions", conversions()));
  }

private:
  std::string summary() const {
    std::string cards;
    for (const Compilation::Figure &figure : compiled_.figures())
      cards += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", figure.name, figure.text());
    return cards;
  }

  std::string entries() const {
    std::string rows;
    for (const std::vector<std::string> &row : compiled_.entryRows())
      rows += "<tr>" + llvm::join(llvm::map_range(row, textCell), "") + "</tr>\n";
    if (rows.empty())
      return "";
    return "<h2>Entries</h2>\n" +
           htmlTable("entries", {"Entry", "Kernels", "Arena", "Inputs"}, rows);
  }

  /// The cell of a time, if there is a profile, and that of a share.
  std::string costCells(double cost) const {
    return fmt::format(R"({}<td class="number" data-value="{}">{}</td>)",
                       compiled_.seconds.empty() ? "" : timeCell(cost), cost,
                       compiled_.shareOf(cost));
  }

  std::string tableWithCosts(std::string_view id, std::vector<std::string_view> headings,
                             const std::string &rows) const {
    if (!compiled_.seconds.empty())
      headings.emplace_back("#Time");
    headings.emplace_back("#Share");
    return htmlTable(id, headings, rows);
  }

  std::string phases() const {
    struct Total {
      std::int64_t kernels = 0, bytes = 0;
      double cost = 0;
    };
    std::array<Total, phaseNames.size()> totals;
    for (std::size_t step = 0; step < compiled_.launches.size(); ++step) {
      const KernelEntry &kernel = *compiled_.launches[step];
      Total &total = totals.at(static_cast<std::size_t>(phases_[step]));
      ++total.kernels;
      total.bytes += kernel.bytesMoved;
      total.cost += compiled_.costOf(step);
    }
    std::string rows;
    for (const auto [name, total] : llvm::zip(phaseNames, totals))
      if (total.kernels > 0)
        rows += fmt::format("<tr>{}{}{}{}</tr>\n", textCell(name),
                            numberCell(total.kernels, std::to_string(total.kernels)),
                            bytesCell(total.bytes), costCells(total.cost));
    return tableWithCosts("phases", {"Phase", "#Kernels", "#Moved"}, rows) +
           (compiled_.seconds.empty() ? std::string(noProfileNote) : "");
  }

  std::string trained() const {
    std::string rows;
    for (const TensorEntry &tensor : compiled_.graph.tensors)
      if (const bool isTrained = compiled_.isTrained(tensor.name);
          isTrained || tensor.role == TensorRole::Weight)
        rows += fmt::format("<tr>{}{}{}{}</tr>\n", textCell(tensor.name),
                            textCell(toString(tensor.type)), textCell(isTrained ? "yes" : "no"),
                            bytesCell(deviceBytes(tensor.type)));
    return htmlTable("weights", {"Tensor", "Type", "Trained", "#Size"}, rows);
  }

  /// Plots the live bytes in a box of 1000 by 100. Where steps share a column, it shows the
  /// highest.
  std::string plot() const {
    const std::vector<std::int64_t> &liveBytes = compiled_.liveBytes;
    if (liveBytes.empty() || compiled_.graph.arenaBytes <= 0)
      return "<p>There are no temps.</p>";
    const std::size_t columns = std::min<std::size_t>(liveBytes.size(), 1000);
    std::vector<std::int64_t> highest(columns);
    for (std::size_t step = 0; step < liveBytes.size(); ++step) {
      std::int64_t &column = highest[step * columns / liveBytes.size()];
      column = std::max(column, liveBytes[step]);
    }
    const auto arena = static_cast<double>(compiled_.graph.arenaBytes);
    std::string path = "M0 100";
    for (std::size_t column = 0; column < columns; ++column)
      path +=
          fmt::format("V{:.2f}H{:.2f}", 100 - 100 * static_cast<double>(highest[column]) / arena,
                      1000 * static_cast<double>(column + 1) / static_cast<double>(columns));
    return fmt::format(fmt::runtime(plotTemplate), fmt::arg("path", path),
                       fmt::arg("arena", formatBytes(compiled_.graph.arenaBytes)),
                       fmt::arg("half", formatBytes(compiled_.graph.arenaBytes / 2)),
                       fmt::arg("last", liveBytes.size() - 1),
                       fmt::arg("peak", compiled_.peakStep));
  }

  std::string peak() const {
    std::string rows;
    for (const Compilation::Buffer &buffer : compiled_.buffersAtPeak()) {
      const auto stepCell = [](std::size_t step) { return numberCell(step, std::to_string(step)); };
      rows += fmt::format("<tr>{}{}{}{}{}</tr>\n", textCell(buffer.tensor->name),
                          textCell(toString(buffer.tensor->type)), bytesCell(buffer.bytes),
                          stepCell(buffer.first), stepCell(buffer.last));
    }
    return htmlTable("peak", {"Tensor", "Type", "#Size", "#From step", "#To step"}, rows);
  }

  std::string tensorList(std::string_view title, const std::vector<std::string> &names) const {
    std::string items = fmt::format("<dt>{}</dt>", title);
    for (const std::string &name : names)
      items += fmt::format("<dd>{} <i>{}</i></dd>", htmlName(name),
                           htmlName(toString(compiled_.tensor(name).type)));
    return names.empty() ? "" : items;
  }

  std::string details(const KernelEntry &kernel) {
    std::string text = fmt::format("<dl><dt>Name</dt><dd>{}</dd>", htmlName(kernel.name));
    if (!kernel.sources.empty())
      text += "<dt>Model nodes</dt>";
    for (const std::string &source : kernel.sources)
      text += "<dd>" + htmlName(source) + "</dd>";
    text += tensorList("Reads", kernel.inputs) + tensorList("Writes", kernel.outputs);
    if (kernel.op != Op::Fused)
      return text + "</dl>";
    std::string &body = bodies_[kernel.bodyFile];
    if (body.empty())
      body = escapeHtml(printGraph(compiled_.body(kernel)));
    return text + "</dl><pre>" + body + "</pre>";
  }

  std::string kernels() {
    std::string rows;
    std::size_t count = 0;
    for (const std::size_t step : compiled_.stepsByCost()) {
      const KernelEntry &kernel = *compiled_.launches[step];
      rows += fmt::format(
          R"(<tr id="step{}"{}>{}<td><details><summary>{}</summary>{}</details></td>{}{}{}{}{}</tr>)"
          "\n",
          step, ++count > mostKernelsShown ? " hidden" : "", numberCell(step, std::to_string(step)),
          htmlName(purposeOf(compiled_, kernel)), details(kernel),
          textCell(kernel.sources.empty() ? "" : kernel.sources.front()),
          textCell(phaseNames.at(static_cast<std::size_t>(phases_[step]))),
          bytesCell(kernel.bytesMoved), bytesCell(compiled_.liveBytes[step]),
          costCells(compiled_.costOf(step)));
    }
    return tableWithCosts("kernels", {"#Step", "Kernel", "Model node", "Phase", "#Moved", "#Live"},
                          rows);
  }

  std::string conversions() const {
    std::string rows;
    for (const Compilation::Conversion &each : compiled_.conversions)
      rows += fmt::format("<tr>{}{}{}{}{}</tr>\n", textCell(each.tensor), textCell(each.from),
                          textCell(each.to), bytesCell(each.bytes), textCell(each.reason));
    return htmlTable("conversions", {"Tensor", "From", "To", "#Moved", "Why"}, rows);
  }

  const Compilation &compiled_;
  std::vector<Phase> phases_;
  /// The markup of each body, by the kernel's file.
  llvm::StringMap<std::string> bodies_;
};

} // namespace
} // namespace gradfuse::inspect

namespace gradfuse {

std::string pageOfFolder(const std::string &folder, const std::string &entry) {
  return inspect::PageWriter(inspect::Compilation(folder, entry)).write();
}

} // namespace gradfuse
