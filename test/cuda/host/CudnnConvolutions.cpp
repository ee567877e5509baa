// What cuDNN's convolutions compute, straight from their definitions.
#include "Cudnn.h"

#include <optional>

namespace host {
namespace {

/// y = x * w, of which `computed` is the result.
struct Convolution {
  const Descriptor *window, *x, *w, *y, *computed;
  float alpha, beta;
};

std::optional<Convolution> convolutionOf(const Descriptor &operation) {
  const auto with = [&](auto alpha, auto beta, auto window, auto x, auto w, auto y, auto computed) {
    return Convolution{&operation.link(window),   &operation.link(x),
                       &operation.link(w),        &operation.link(y),
                       &operation.link(computed), operation.one<float>(alpha),
                       operation.one<float>(beta)};
  };
#define NAMED(prefix, x, w, y, computed)                                                           \
  with(prefix##ALPHA, prefix##BETA, prefix##CONV_DESC, prefix##x, prefix##w, prefix##y,            \
       prefix##computed)
  if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
    return NAMED(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y, Y);
  if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
    return NAMED(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY, DX);
  if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR)
    return NAMED(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY, DW);
#undef NAMED
  return std::nullopt;
}

struct Window {
  explicit Window(const Descriptor &window)
      : before(window.list<std::int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)),
        after(window.list<std::int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)),
        dilations(window.list<std::int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS)),
        strides(window.list<std::int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)) {}
  Numbers before, after, dilations, strides;
};

const char *objectionToParts(const Convolution &c) {
  const TensorView x(*c.x), w(*c.w), y(*c.y);
  const Window window(*c.window);
  const auto rank = c.window->one<std::size_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  for (const std::size_t size :
       {x.dims.size() - 2, w.dims.size() - 2, y.dims.size() - 2, window.before.size(),
        window.after.size(), window.dilations.size(), window.strides.size()})
    if (size != rank || rank < 2 || rank > 3)
      return "a convolution needs two or three spatial axes throughout";
  if (x.type != w.type || x.type != y.type || c.alpha != 1 || c.beta != 0 ||
      c.window->one<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) != CUDNN_DATA_FLOAT ||
      c.window->one<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) !=
          CUDNN_CROSS_CORRELATION)
    return "only plain cross-correlations of one type, with sums in float32, are imitated";
  if (x.dims[0] != y.dims[0] || w.dims[0] != y.dims[1] || x.dims[1] % w.dims[1] != 0 ||
      w.dims[0] % (x.dims[1] / w.dims[1]) != 0)
    return "the images or channels of a convolution do not fit each other";
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t room = x.dims[axis + 2] + window.before[axis] + window.after[axis] -
                              (w.dims[axis + 2] - 1) * window.dilations[axis] - 1;
    if (window.before[axis] < 0 || window.after[axis] < 0 || window.strides[axis] < 1 ||
        window.dilations[axis] < 1 || room < 0 ||
        room / window.strides[axis] + 1 != y.dims[axis + 2])
      return "the size of y does not follow from x and the window";
  }
  return nullptr;
}

/// For each pixel of y and cell of w, the pixel of x that they meet, or -1 in the padding.
Numbers pixelsMet(const TensorView &x, const TensorView &w, const TensorView &y,
                  const Window &window) {
  Numbers met;
  for (std::int64_t pixel = 0; pixel < y.elements() / y.dims[0] / y.dims[1]; ++pixel) {
    for (std::int64_t cell = 0; cell < w.elements() / w.dims[0] / w.dims[1]; ++cell) {
      const Numbers stop = y.coordinatesOf(pixel), offset = w.coordinatesOf(cell);
      std::int64_t place = 0;
      for (std::size_t axis = 2; axis < x.dims.size() && place >= 0; ++axis) {
        const std::int64_t at = stop[axis] * window.strides[axis - 2] +
                                offset[axis] * window.dilations[axis - 2] - window.before[axis - 2];
        place = at >= 0 && at < x.dims[axis] ? place * x.dims[axis] + at : -1;
      }
      met.push_back(place);
    }
  }
  return met;
}

std::vector<double> convolveParts(const Convolution &c, const TensorValues &values) {
  const TensorView x(*c.x), w(*c.w), y(*c.y);
  std::vector<double> result(TensorView(*c.computed).elements());
  const auto dataOf = [&](const Descriptor *tensor) {
    return tensor == c.computed ? nullptr : values.at(TensorView(*tensor).id).data();
  };
  const double *xs = dataOf(c.x), *ws = dataOf(c.w), *ys = dataOf(c.y);
  const Numbers met = pixelsMet(x, w, y, Window(*c.window));
  const std::int64_t inputs = w.dims[1], outputsOfGroup = w.dims[0] / (x.dims[1] / inputs);
  const std::int64_t xPixels = x.elements() / x.dims[0] / x.dims[1];
  const std::int64_t cells = w.elements() / w.dims[0] / inputs, yPixels = std::ssize(met) / cells;
  for (std::int64_t plane = 0; plane < y.dims[0] * y.dims[1]; ++plane) {
    const std::int64_t output = plane % y.dims[1];
    for (std::int64_t input = 0; input < inputs; ++input) {
      const std::int64_t xPlane =
          plane / y.dims[1] * x.dims[1] + output / outputsOfGroup * inputs + input;
      for (std::int64_t pixel = 0; pixel < yPixels; ++pixel) {
        for (std::int64_t cell = 0; cell < cells; ++cell) {
          if (met[pixel * cells + cell] < 0)
            continue;
          const std::int64_t i = xPlane * xPixels + met[pixel * cells + cell];
          const std::int64_t j = (output * inputs + input) * cells + cell,
                             k = plane * yPixels + pixel;
          if (ys == nullptr)
            result[k] += xs[i] * ws[j];
          else if (xs == nullptr)
            result[i] += ys[k] * ws[j];
          else
            result[j] += ys[k] * xs[i];
        }
      }
    }
  }
  return result;
}

} // namespace

std::vector<const Descriptor *> tensorsOfConvolution(const Descriptor &operation) {
  const Convolution c = *convolutionOf(operation);
  std::vector tensors{c.x, c.w, c.y};
  std::erase(tensors, c.computed);
  tensors.push_back(c.computed);
  return tensors;
}

const char *objectionToConvolution(const Descriptor &operation) {
  const std::optional<Convolution> convolution = convolutionOf(operation);
  return convolution ? objectionToParts(*convolution) : nullptr;
}

std::vector<double> convolve(const Descriptor &operation, const TensorValues &values) {
  return convolveParts(*convolutionOf(operation), values);
}

} // namespace host
