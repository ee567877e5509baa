#include "Writer/Calls.h"

#include "Writer/Formulas.h"

#include <fmt/core.h>

#include <cmath>

namespace gradfuse::codegen {
namespace {

/// The initializer of a gf_matrix.
std::string matrixText(const loops::BufferView &matrix) {
  const Ints &strides = matrix.view.strides;
  return fmt::format("{{{} + {}, {}, {}, {}}}", pointerName(matrix.buffer), matrix.view.offset,
                     strides[0], strides[1], strides[2]);
}

struct CallPrinter {
  const loops::LoweredKernel &kernel;
  loops::BufferId target;

  std::string operator()(const loops::ProductCall &call) const {
    const Shape &a = call.a.view.shape;
    const std::int64_t batch = a[0], m = a[1], k = a[2], n = call.b.view.shape[2];
    return fmt::format("gf_multiply(context, &(gf_product){{{}, {}, {}, {}, {}, {}, {}, {}}});",
                       batch, m, n, k, matrixText(call.a), matrixText(call.b), pointerName(target),
                       m * n);
  }

  /// Only convolveByWinograd() makes such calls, so the window and the layouts are the runtime's.
  std::string operator()(const loops::ConvolutionCall &call) const {
    const char computed = call.computed == loops::ConvolutionTensor::X   ? 'x'
                          : call.computed == loops::ConvolutionTensor::W ? 'w'
                                                                         : 'y';
    const Shape &x = call.x.view.shape, &y = call.y.view.shape;
    return fmt::format("gf_convolve_3x3(context, &(gf_convolution_3x3){{'{}', {}, {}, {}, {}, "
                       "{}, {}, {}, {}, {}, {}, {}, {}, {}}});",
                       computed, pointerName(call.x.buffer), pointerName(call.w.buffer),
                       pointerName(call.y.buffer), pointerName(*call.workspace), x[0], x[1], y[1],
                       x[2], x[3], y[2], y[3], call.window.padBefore[0], call.window.padBefore[1]);
  }

  std::string operator()(const loops::DropoutMaskCall &call) const {
    const auto threshold = static_cast<std::uint64_t>(std::ceil(std::ldexp(call.keep, 32)));
    return fmt::format("gf_dropout_mask(context, {}, {}, *{}, {}u, {}ull, {}ull);",
                       pointerName(target), kernel.buffers[target].elements, pointerName(call.step),
                       call.stream, call.seed, threshold);
  }

  std::string operator()(const loops::TopKCall &call) const {
    return fmt::format("gf_top_k({}, '{}', {}, {}, {}, {}, {:d}, {});", pointerName(call.keys),
                       dtypeShortName(kernel.buffers[call.keys].dtype).front(), call.outer,
                       call.size, call.inner, call.k, call.smallest, pointerName(target));
  }

  /// The runtime has no routine for a scan, since it would need one for each dtype.
  std::string operator()(const loops::ScanCall &call) const {
    const DType dtype = kernel.buffers[target].dtype;
    const std::string element = pointerName(call.input) + "[at]";
    return fmt::format(
        R"(for (int64_t line = 0; line < {lines}; ++line) {{
  {type} total = {start};
  for (int64_t step = 0; step < {size}; ++step) {{
    const int64_t at = (line / {inner} * {size} + {position}) * {inner} + line % {inner};
    const {type} next = {next};
    {to}[at] = {result};
    total = next;
  }}
}})",
        fmt::arg("lines", call.outer * call.inner), fmt::arg("size", call.size),
        fmt::arg("inner", call.inner), fmt::arg("type", scalarType(dtype)),
        fmt::arg("start", call.combine == Op::Add ? 0 : 1), fmt::arg("to", pointerName(target)),
        fmt::arg("position", call.reverse ? fmt::format("{} - step", call.size - 1) : "step"),
        fmt::arg("next", scalarFormula(call.combine, dtype, dtype, {"total", element})),
        fmt::arg("result", call.exclusive ? "total" : "next"));
  }

  std::string operator()(const loops::EmptyAxisErrorCall & /*call*/) const {
    return "gf_report_index(context, 0, 0);";
  }
};

} // namespace

std::string callStatement(const loops::LoweredKernel &kernel, const loops::Job &job) {
  return std::visit(CallPrinter{kernel, job.target}, kernel.calls[job.call]);
}

} // namespace gradfuse::codegen
