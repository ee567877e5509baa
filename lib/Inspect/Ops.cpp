#include "gradfuse/Inspect/Inspect.h"

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Interchange/MindIR.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse {

static std::string opTableRow(const std::array<std::string_view, 7> &cells) {
  return fmt::format("{:37} {:37} {:9} {:15} {:9} {:9} {}\n", cells[0], cells[1], cells[2],
                     cells[3], cells[4], cells[5], cells[6]);
}

static std::string supportRow(std::string_view onnxName, Op op) {
  using enum TargetKind;
  std::vector<std::string> fusing;
  for (const TargetKind target : {Ascend, Gpu, Cpu})
    if (isFusible(op, target))
      fusing.emplace_back(targetName(target));
  const GradientSupport gradient = gradientSupport(op);
  return opTableRow({onnxName, opName(op),
                     gradient == GradientSupport::Rule         ? "rule"
                     : gradient == GradientSupport::NoGradient ? "none"
                                                               : "no-rule",
                     fusing.empty() ? "-" : llvm::join(fusing, ","), targetSupport(op, Ascend),
                     targetSupport(op, Gpu), targetSupport(op, Cpu)});
}

static std::string opTableHeading(std::string_view source) {
  return opTableRow({source, "op", "gradient", "fusion", "ascend", "gpu", "cpu"});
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

  text += '\n' + opTableHeading("import from MindIR");
  for (const SupportedOp &imported : supportedMindIROps())
    text += supportRow(imported.name, imported.op);
  return text;
}

} // namespace gradfuse
