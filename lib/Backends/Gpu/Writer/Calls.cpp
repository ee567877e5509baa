#include "Writer/Calls.h"

#include "Library/Library.h"
#include "gradfuse/Backends/Source/CallText.h"
#include "gradfuse/Backends/Source/Formulas.h"

#include <fmt/format.h>

#include <numeric>

namespace gradfuse::cuda {
namespace {

using codegen::floatText, codegen::listText, codegen::pointerName, codegen::startOf,
    loops::BufferView;

/// The initializer of a gf_dropout.
std::string dropoutText(const loops::DropoutDraw &draw) {
  return fmt::format("{{{}, {}}}", pointerName(draw.step), codegen::drawText(draw));
}

/// The gf_heads of a view.
std::string headsText(const BufferView &heads) {
  const auto &[shape, strides, offset] = heads.view;
  return fmt::format(",\n      gf_heads<{}, {}, {}, {}, {}>", shape[1], shape[2],
                     fmt::join(IntsRef(strides).drop_back(), ", "), shape[3], shape[4]);
}

/// The initializer of a gf_array.
std::string arrayText(const BufferView &array) {
  return fmt::format("{{{}, {}}}", listText(array.view.shape), listText(array.view.strides));
}

struct CallPrinter {
  const loops::LoweredKernel &kernel;
  loops::BufferId target;

  DType dtypeOf(loops::BufferId buffer) const { return kernel.buffers[buffer].dtype; }

  /// The initializer of a gf_matrix.
  std::string matrixText(const BufferView &matrices) const {
    const MatrixLayout layout = *matrixLayoutOf(matrices.view);
    const auto bytes = static_cast<std::int64_t>(byteWidth(dtypeOf(matrices.buffer)));
    return fmt::format("{{{:d}, {}, {}, {}}}", layout.isTransposed, layout.stride,
                       layout.batchStride, std::gcd(matrices.view.offset * bytes, 16));
  }

  CallCode operator()(const loops::ProductCall &call) const {
    const Shape &a = call.a.view.shape;
    return {
        fmt::format("{{ static const gf_product product = {{{}, {}, {}, {}, {}, {}, GF_{}, GF_{}, "
                    "{:d}}};\n    gf_multiply(context, &product, {}, {}, {}, {}); }}",
                    a[0], a[1], call.b.view.shape[2], a[2], matrixText(call.a), matrixText(call.b),
                    codegen::typeName(dtypeOf(call.a.buffer)), codegen::typeName(dtypeOf(target)),
                    call.bias.has_value(), startOf(call.a), startOf(call.b),
                    call.bias ? pointerName(*call.bias) : "NULL", pointerName(target))};
  }

  CallCode operator()(const loops::ConvolutionCall &call) const {
    const Window &window = call.window;
    return {
        fmt::format("{{ static const gf_convolution convolution = {{'{}', GF_{}, {}, {}, {}, {}, "
                    "{}, {}, {}}};\n    gf_convolve(context, &convolution, {}, {}, {}); }}",
                    codegen::letterOf(call.computed), codegen::typeName(dtypeOf(target)),
                    window.kernel.size(), arrayText(call.x), arrayText(call.w), arrayText(call.y),
                    listText(window.strides), listText(window.dilations),
                    listText(window.padBefore), startOf(call.x), startOf(call.w), startOf(call.y))};
  }

  /// Offers the attention to cuDNN, and has `own` do it if that declines.
  std::string afterCudnn(const loops::AttentionCall &call, const std::string &own) const {
    std::string arrays, starts;
    for (const BufferView &heads : {call.queries, call.keys, call.values, call.result}) {
      arrays += ", " + arrayText({heads.buffer, asBatchOfHeads(heads.view)});
      starts += ", " + startOf(heads);
    }
    return fmt::format("{{ static const gf_plain_attention plain = {{GF_{}, {:d}{}}};\n"
                       "  if (!gf_attend_by_cudnn(context, &plain{}, {}, {}))\n    {} }}",
                       codegen::typeName(dtypeOf(target)), call.causal, arrays, starts,
                       pointerName(*call.sums), floatText(call.scale), own);
  }

  CallCode operator()(const loops::AttentionCall &call) const {
    std::string shapes =
        fmt::format("{}, {}, {}, {}, {}{}{}{}{}{}", dtypeOf(target) == DType::BFloat16,
                    elementCount(IntsRef(call.queries.view.shape).drop_back(2)), call.causal,
                    call.bias.has_value(), call.dropout.has_value(), headsText(call.queries),
                    headsText(call.keys), headsText(call.values),
                    headsText(call.bias.value_or(call.queries)), headsText(call.result));
    std::string data =
        fmt::format("{}, {}, {}, {}, {}, {}, {}, {}, {}", startOf(call.queries), startOf(call.keys),
                    startOf(call.values), call.bias ? startOf(*call.bias) : "NULL",
                    startOf(call.result), pointerName(*call.sums), floatText(call.scale),
                    floatText(call.dropout ? 1 / call.dropout->keep : 1),
                    call.dropout ? dropoutText(*call.dropout) : "{}");
    if (const auto &back = call.backward) {
      for (const BufferView &heads : {back->dy, *back->y, back->dk, back->dv}) {
        shapes += headsText(heads);
        data += ", " + startOf(heads);
      }
    }
    data += call.backward ? ", " + pointerName(*call.workspace) : ", NULL, NULL, NULL, NULL, NULL";
    const std::string own = fmt::format("gf_attend{}<gf_attention<{}>>(context,\n      {{{}}});",
                                        call.backward ? "_back" : "", shapes, data);
    return {.text = suitsCudnn(call) ? afterCudnn(call, own) : own,
            .family = call.backward ? 1 : 0};
  }

  CallCode operator()(const loops::DropoutMaskCall &call) const {
    return {fmt::format("gf_dropout_mask(context, {}, {}, {});", pointerName(target),
                        kernel.buffers[target].elements, dropoutText(call.draw))};
  }

  CallCode operator()(const loops::TopKCall &call) const {
    return {codegen::topKText(call, target, dtypeOf(call.keys))};
  }

  CallCode operator()(const loops::ScanCall &call) const {
    const std::int64_t lines = call.outer * call.inner;
    return {fmt::format("  const int64_t line = (int64_t)blockIdx.x * {} + threadIdx.x;\n"
                        "  if (line >= {}) return;\n{}\n",
                        callThreads, lines, codegen::scanText(call, target, dtypeOf(target))),
            lines};
  }

  CallCode operator()(const loops::EmptyAxisErrorCall & /*call*/) const {
    return {fmt::format("  (void){};\n  gf_report_index(context, 0, 0);\n", pointerName(target)),
            1};
  }
};

} // namespace

CallCode writeCall(const loops::LoweredKernel &kernel, const loops::Job &job) {
  return std::visit(CallPrinter{kernel, job.target}, kernel.calls[job.call]);
}

} // namespace gradfuse::cuda
