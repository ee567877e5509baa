#include "gradfuse/Backends/Source/CallText.h"

#include "gradfuse/Backends/Source/Formulas.h"
#include "gradfuse/IR/Philox.h"

#include <fmt/format.h>

namespace gradfuse::codegen {

std::string startOf(const loops::BufferView &array) {
  return fmt::format("{} + {}", pointerName(array.buffer), array.view.offset);
}

std::string listText(IntsRef numbers) { return fmt::format("{{{}}}", fmt::join(numbers, ", ")); }

std::string floatText(double value) { return splatText({.real = static_cast<float>(value)}); }

std::string drawText(const loops::DropoutDraw &draw) {
  return fmt::format("{}u, {}ull, {}ull", draw.stream, draw.seed,
                     static_cast<std::uint64_t>(philox::keepThreshold(draw.keep)));
}

std::string_view typeName(DType dtype) {
  return dtype == DType::BFloat16  ? "BF16"
         : dtype == DType::Float16 ? "F16"
         : dtype == DType::Float64 ? "F64"
                                   : "F32";
}

char letterOf(loops::ConvolutionTensor tensor) {
  return tensor == loops::ConvolutionTensor::X   ? 'x'
         : tensor == loops::ConvolutionTensor::W ? 'w'
                                                 : 'y';
}

std::string topKText(const loops::TopKCall &call, loops::BufferId target, DType keys) {
  return fmt::format("gf_top_k(context, {}, '{}', {}, {}, {}, {}, {:d}, {});",
                     pointerName(call.keys), dtypeShortName(keys).front(), call.outer, call.size,
                     call.inner, call.k, call.smallest, pointerName(target));
}

std::string scanText(const loops::ScanCall &call, loops::BufferId target, DType dtype) {
  const std::string element = pointerName(call.input) + "[at]";
  return fmt::format(
      R"(  {type} total = {start};
  for (int64_t step = 0; step < {size}; ++step) {{
    const int64_t at = (line / {inner} * {size} + {position}) * {inner} + line % {inner};
    const {type} next = {next};
    {to}[at] = {result};
    total = next;
  }})",
      fmt::arg("size", call.size), fmt::arg("inner", call.inner),
      fmt::arg("type", scalarType(dtype)), fmt::arg("start", call.combine == Op::Add ? 0 : 1),
      fmt::arg("to", pointerName(target)),
      fmt::arg("position", call.reverse ? fmt::format("{} - step", call.size - 1) : "step"),
      fmt::arg("next", scalarFormula(call.combine, dtype, dtype, {"total", element})),
      fmt::arg("result", call.exclusive ? "total" : "next"));
}

} // namespace gradfuse::codegen
