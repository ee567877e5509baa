#include "Writer/Calls.h"

#include "MODEL_internal.h"
#include "gradfuse/Backends/Source/CallText.h"
#include "gradfuse/Backends/Source/Formulas.h"

#include <fmt/format.h>

namespace gradfuse::codegen {
namespace {

/// The initializer of a gf_matrix.
std::string matrixText(const loops::BufferView &matrix, bool isComputed,
                       std::string_view prologue) {
  return fmt::format("{{{}, {}, {}}}", isComputed ? "NULL" : startOf(matrix),
                     fmt::join(matrix.view.strides, ", "), isComputed ? prologue : "NULL");
}

/// The initializer of a gf_heads.
std::string headsText(const loops::BufferView &heads) {
  const IntsRef strides = heads.view.strides;
  return fmt::format("{{{}, {}, {}, {}}}", startOf(heads), listText(strides.drop_back(2)),
                     strides[3], strides[4]);
}

/// The initializer of a gf_dropout.
std::string dropoutText(const loops::DropoutDraw &draw) {
  return fmt::format("{{*{}, {}}}", pointerName(draw.step), drawText(draw));
}

struct CallPrinter {
  const loops::LoweredKernel &kernel;
  loops::BufferId target;
  MathLibrary library;
  const ProductPlan &plan;

  /// The name that follows GF_ in gf_type, and GF_HAS_ in a feature.
  std::string_view typeOf(loops::BufferId buffer) const {
    return typeName(kernel.buffers[buffer].dtype);
  }

  CallCode operator()(const loops::ProductCall &call) const {
    const Shape &a = call.a.view.shape;
    const std::int64_t batch = a[0], m = a[1], k = a[2], n = call.b.view.shape[2];
    const auto &[prologues, epilogue, needsTarget] = plan.tiles;
    std::string product = fmt::format(
        "{}, {}, {}, {}, {}, {}, GF_{}, {}, {}, {}, .arguments = arguments", batch, m, n, k,
        matrixText(call.a, prologues[0].has_value(), tileFunctionNames[0]),
        matrixText(call.b, prologues[1].has_value(), tileFunctionNames[1]), typeOf(call.a.buffer),
        needsTarget ? "(float *)" + pointerName(target) : "NULL", m * n, n);
    if (epilogue)
      product +=
          fmt::format(", .epilogue = {}, .row_unit = {}", tileFunctionNames[2], plan.rowsOfTotal);
    const std::int64_t parts = batch * ceilDiv(n, GF_COLUMN_UNIT) *
                               ceilDiv(m, std::max<std::int64_t>(plan.rowsOfTotal, GF_ROW_UNIT));
    const double size = static_cast<double>(batch * m * n) * static_cast<double>(k) / 16;
    if (library == MathLibrary::OneDnn)
      return {fmt::format("gf_onednn_multiply(context, &(gf_product){{{}}}, GF_{});", product,
                          typeOf(target)),
              parts,
              size,
              {"ONEDNN"}};
    return {fmt::format("gf_multiply(context, &(gf_product){{{}}});", product),
            parts,
            size,
            {typeOf(call.a.buffer)}};
  }

  CallCode operator()(const loops::AttentionCall &call) const {
    const IntsRef queries = call.queries.view.shape, values = call.values.view.shape;
    std::string fields = fmt::format(
        "{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, .type = GF_{}, .scale = {}, .is_causal = {:d}, "
        ".y_or_dq = {}",
        listText(queries.drop_back(2)), queries[3], values[3], queries[4], values[4],
        call.blockRows, call.groups, headsText(call.queries), headsText(call.keys),
        headsText(call.values), typeOf(call.queries.buffer), floatText(call.scale), call.causal,
        pointerName(target));
    if (call.bias)
      fields += ", .bias = " + headsText(*call.bias);
    if (call.dropout)
      fields += fmt::format(", .kept_scale = {}, .dropout = {}", floatText(1 / call.dropout->keep),
                            dropoutText(*call.dropout));
    if (call.backward)
      fields += fmt::format(", .dy = {}, .dk = {}, .dv = {}", headsText(call.backward->dy),
                            startOf(call.backward->dk), startOf(call.backward->dv));
    return {fmt::format("gf_attend(context, &(gf_attention){{{}}});", fields),
            elementCount(queries.drop_back(2)) * call.groups,
            static_cast<double>(elementCount(queries)) * static_cast<double>(values[3]),
            {"ATTENTION", typeOf(call.queries.buffer)}};
  }

  /// The builtin library gets only Winograd's. convolveByCall() has chosen the layouts.
  CallCode operator()(const loops::ConvolutionCall &call) const {
    const char computed = letterOf(call.computed);
    const std::string tensors =
        fmt::format("'{}', {}, {}, {}", computed, pointerName(call.x.buffer),
                    pointerName(call.w.buffer), pointerName(call.y.buffer));
    const IntsRef x = call.x.view.shape, y = call.y.view.shape;
    const Window &window = call.window;
    const std::int64_t tiles = ceilDiv(elementCount(y) / y[1], 16);
    if (library == MathLibrary::OneDnn)
      return {fmt::format(
                  "gf_onednn_convolve(context, &(gf_convolution){{{}, GF_{}, GF_{}, {}, {}, "
                  "{}, {}, {}, {}, {}, {}, {}, {}, {}}});",
                  tensors, typeOf(computed == 'y' ? call.x.buffer : call.y.buffer), typeOf(target),
                  window.kernel.size(), x[0], call.groups, x[1], y[1], listText(x.drop_front(2)),
                  listText(y.drop_front(2)), listText(window.kernel), listText(window.strides),
                  listText(window.dilations), listText(window.padBefore)),
              tiles,
              kernel.productFlops,
              {"ONEDNN"}};
    return {fmt::format("gf_convolve_3x3(context, &(gf_convolution_3x3){{{}, {}, {}, {}, {}, {}, "
                        "{}, {}, {}, {}, {}}});",
                        tensors, pointerName(*call.workspace), x[0], x[1], y[1], x[2], x[3], y[2],
                        y[3], window.padBefore[0], window.padBefore[1]),
            tiles,
            kernel.productFlops,
            {"WINOGRAD"}};
  }

  CallCode operator()(const loops::DropoutMaskCall &call) const {
    const std::int64_t elements = kernel.buffers[target].elements;
    return {fmt::format("gf_dropout_mask(context, {}, {}, (gf_dropout){});", pointerName(target),
                        elements, dropoutText(call.draw)),
            ceilDiv(elements, 64), static_cast<double>(elements)};
  }

  CallCode operator()(const loops::TopKCall &call) const {
    return {topKText(call, target, kernel.buffers[call.keys].dtype), call.outer * call.inner,
            8 * static_cast<double>(kernel.buffers[call.keys].elements)};
  }

  /// The runtime has no routine for a scan, since it would need one for each dtype.
  CallCode operator()(const loops::ScanCall &call) const {
    const std::string loop =
        fmt::format("for (int64_t line = 0; line < {}; ++line) {{\n{}\n}}", call.outer * call.inner,
                    scanText(call, target, kernel.buffers[target].dtype));
    constexpr std::int64_t fewestShared = 1 << 14;
    const std::int64_t elements = kernel.buffers[target].elements;
    const bool isShared = elements >= fewestShared;
    return {isShared ? "GF_PARALLEL_FOR\n" + loop : loop, isShared ? call.outer * call.inner : 1,
            static_cast<double>(elements)};
  }

  CallCode operator()(const loops::EmptyAxisErrorCall & /*call*/) const {
    return {"gf_report_index(context, 0, 0);"};
  }
};

} // namespace

CallCode writeCall(const loops::LoweredKernel &kernel, const loops::Job &job, MathLibrary library,
                   const ProductPlan &plan) {
  return std::visit(CallPrinter{kernel, job.target, library, plan}, kernel.calls[job.call]);
}

} // namespace gradfuse::codegen
