// Convolutions as matrix products with the patches of one group of one image.
#include "Kernels/Gemm.h"
#include "Kernels/Kernels.h"
#include "Kernels/Taps.h"
#include "gradfuse/Tensor/Elements.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::kernels {
namespace {

/// A matrix with a row for each channel and window cell, and a column for each stop.
class Patches {
public:
  Patches(const Taps &taps, std::int64_t channels)
      : taps_(taps), channels_(channels),
        values_(elementCount({channels, taps.cells, taps.stops})) {}

  Matrix<double> readFrom(const double *image) {
    forEach([&](double &value, std::int64_t at) { value = at < 0 ? 0 : image[at]; });
    return Matrix<double>::rowMajor(values_.data(), channels_ * taps_.cells, taps_.stops);
  }
  double *zeroed() {
    std::fill(values_.begin(), values_.end(), 0);
    return values_.data();
  }
  void addTo(double *image) {
    forEach([&](const double &value, std::int64_t at) {
      if (at >= 0)
        image[at] += value;
    });
  }

private:
  template <class Visit> void forEach(Visit visit) {
    double *value = values_.data();
    for (std::int64_t channel = 0; channel < channels_; ++channel)
      for (std::int64_t cell = 0; cell < taps_.cells; ++cell)
        for (std::int64_t stop = 0; stop < taps_.stops; ++stop) {
          const std::int64_t tap = taps_.at(cell, stop);
          visit(*value++, tap < 0 ? tap : channel * taps_.area + tap);
        }
  }

  const Taps &taps_;
  std::int64_t channels_;
  std::vector<double> values_;
};

} // namespace

void convolve(const ConvolutionForm &form, const Attrs &attrs, std::int64_t groups,
              llvm::ArrayRef<Tensor> tensors) {
  if (llvm::any_of(tensors, [](const Tensor &tensor) { return tensor.size() == 0; }))
    return;
  const IntsRef xShape = tensors[form.x].shape(), wShape = tensors[form.w].shape();
  const Taps taps(Window(attrs, wShape.drop_front(2)), xShape, tensors[form.y].shape());
  const std::int64_t inputs = wShape[1], outputs = wShape[0] / groups;
  std::array values{valuesOf<double>(tensors[0]), valuesOf<double>(tensors[1]),
                    std::vector<double>(tensors[ConvolutionForm::result].size())};
  Patches patches(taps, inputs);
  Gemm<double> gemm;
  for (std::int64_t part = 0; part < xShape[0] * groups; ++part) {
    double *x = values[form.x].data() + part * inputs * taps.area;
    double *w = values[form.w].data() + part % groups * outputs * inputs * taps.cells;
    double *y = values[form.y].data() + part * outputs * taps.stops;
    const auto wMatrix = Matrix<double>::rowMajor(w, outputs, inputs * taps.cells);
    const auto yMatrix = Matrix<double>::rowMajor(y, outputs, taps.stops);
    if (form.y == ConvolutionForm::result) {
      gemm.addProduct(wMatrix, patches.readFrom(x), y);
    } else if (form.w == ConvolutionForm::result) {
      gemm.addProduct(yMatrix, patches.readFrom(x).transposed(), w);
    } else {
      gemm.addProduct(wMatrix.transposed(), yMatrix, patches.zeroed());
      patches.addTo(x);
    }
  }
  storeRun<double>(tensors[ConvolutionForm::result], 0, values[ConvolutionForm::result]);
}

Tensor convolution(const Call &call) {
  const ConvolutionForm form = *convolutionForm(call.op);
  std::array tensors{call[0], call[1], Tensor(call.result())};
  std::int64_t groups = call.attrs.getOr(attr::group, 1);
  if (form.isDepthwise) {
    Type filter = tensors[form.w].type();
    std::swap(filter.shape[0], filter.shape[1]);
    groups = filter.shape[0];
    tensors[form.w] = tensors[form.w].viewAs(filter);
  }
  convolve(form, call.attrs, groups, tensors);
  return tensors[ConvolutionForm::result];
}

} // namespace gradfuse::kernels
