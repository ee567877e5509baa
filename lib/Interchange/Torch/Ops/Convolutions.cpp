// Convolutions, and the patches that they slide over.
#include "Torch/Importers.h"

#include "Common/Convolutions.h"
#include "Torch/Ops/Shared.h"

namespace gradfuse::torch {
namespace {

Sliding slidingOf(const Call &call, IntsRef kernel) {
  Sliding sliding(kernel);
  sliding.strides = call.perAxis("stride", kernel.size(), 1);
  sliding.dilations = call.perAxis("dilation", kernel.size(), 1);
  if (!call.value("padding").as<std::string>())
    sliding.padBefore = sliding.padAfter = call.perAxis("padding", kernel.size(), 0);
  return sliding;
}

Results importConvolution(const Call &call) {
  call.ignore({"benchmark", "deterministic", "allow_tf32"});
  return convolve(call, call.inResultType(0), call.inResultType(1), call.inResultType("bias"));
}

Results importPatches(const Call &call) {
  const Expr patches =
      patchesOf(withBatch(call.self(), 2), slidingOf(call, call.perAxis("kernel_size", 2, 1)));
  return reshape(patches, call.result().shape);
}

Results importFold(const Call &call) {
  return sumOfPatches(withBatch(call.input(), 1), call.perAxis("output_size", 2, 1),
                      slidingOf(call, call.perAxis("kernel_size", 2, 1)));
}

} // namespace

Expr withBatch(Expr x, std::int64_t spatialRank) {
  if (x.rank() != spatialRank + 1 && x.rank() != spatialRank + 2)
    fail("the data must have {} or {} dims, but is {}", spatialRank + 1, spatialRank + 2,
         toString(x.type()));
  return x.rank() == spatialRank + 1 ? unsqueeze(x, 0) : x;
}

Expr convolve(const Call &call, Expr x, Expr filter, Expr bias) {
  if (filter.rank() < 3 || filter.rank() > 5)
    fail("the filter must have 3 to 5 dims, but is {}", toString(filter.type()));
  x = withBatch(x, filter.rank() - 2);
  Sliding sliding = slidingOf(call, spatialSize(filter));
  if (const auto *mode = call.value("padding").as<std::string>(); mode && *mode == "same")
    sliding.padSame(spatialSize(x), true);
  const std::int64_t groups = requireSize("groups", call.integer("groups", 1));
  const Ints extra = call.perAxis("output_padding", sliding.rank(), 0);
  return call.flag("transposed", call.op().starts_with("conv_transpose"))
             ? transposedConvolution(x, filter, bias, sliding, groups, extra)
             : convolution(x, filter, bias, sliding, groups);
}

OpRows convolutionOps() {
  return {
      {"convolution _convolution conv1d conv2d", importConvolution, Op::Conv2D},
      {"conv3d", importConvolution, Op::Conv3D},
      {"conv_transpose1d conv_transpose2d", importConvolution, Op::Conv2DBackpropInput},
      {"conv_transpose3d", importConvolution, Op::Conv3DBackpropInput},
      {"im2col", importPatches, Op::Gather},
      {"col2im", importFold, Op::UnsortedSegmentSum},
  };
}

} // namespace gradfuse::torch
