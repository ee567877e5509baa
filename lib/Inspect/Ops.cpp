#include "gradfuse/Inspect/Inspect.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Driver/Options.h"
#include "gradfuse/Interchange/MindIR.h"
#include "gradfuse/Interchange/Torch.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse {

/// A line of the table. The last cells are those of the targets, one for each.
static std::string opTableRow(llvm::ArrayRef<std::string_view> cells) {
  std::string row = fmt::format("{:37} {:37} {:9} {:15}", cells[0], cells[1], cells[2], cells[3]);
  for (const std::string_view cell : cells.drop_front(4).drop_back())
    row += fmt::format(" {:9}", cell);
  return fmt::format("{} {}\n", row, cells.back());
}

static std::string supportRow(std::string_view importedName, Op op) {
  std::vector<std::string> fusing;
  for (const TargetKind target : allTargets())
    if (isFusible(op, backendOf(target).fusion))
      fusing.emplace_back(targetName(target));
  const std::string fusion = fusing.empty() ? "-" : llvm::join(fusing, ",");
  const GradientSupport gradient = gradientSupport(op);
  std::vector<std::string_view> cells{importedName, opName(op),
                                      gradient == GradientSupport::Rule         ? "rule"
                                      : gradient == GradientSupport::NoGradient ? "none"
                                                                                : "no-rule",
                                      fusion};
  for (const TargetKind target : allTargets())
    cells.push_back(op == Op::Constant ? "constant"
                    : isView({op})     ? "view"
                                       : backendOf(target).support(op));
  return opTableRow(cells);
}

static std::string opTableHeading(std::string_view source) {
  std::vector<std::string_view> cells{source, "op", "gradient", "fusion"};
  for (const TargetKind target : allTargets())
    cells.push_back(targetName(target));
  return opTableRow(cells);
}

std::string describeOps() {
  std::string text = opTableHeading("import from ONNX");
  std::vector<bool> listed(allOps().size());
  for (const SupportedOp &imported : supportedOnnxOps()) {
    text += supportRow(imported.name, imported.op);
    listed[static_cast<std::size_t>(imported.op)] = true;
  }
  for (const Op op : allOps())
    if (!listed[static_cast<std::size_t>(op)])
      text += supportRow("-", op);

  for (const auto &[heading, ops] : {std::pair("import from MindIR", supportedMindIROps()),
                                     std::pair("import from PyTorch", supportedTorchOps())}) {
    text += '\n' + opTableHeading(heading);
    for (const SupportedOp &imported : ops)
      text += supportRow(imported.name, imported.op);
  }
  return text;
}

} // namespace gradfuse
