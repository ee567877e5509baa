// cuDNN's tensors, and the operations of which attention is made.
#include "Cudnn.h"

#include <array>
#include <cmath>

namespace host {
namespace {

/// The element of `tensor` that the element `number` of `whole` meets by broadcasting.
std::int64_t broadcastNumber(const TensorView &tensor, const TensorView &whole,
                             std::int64_t number) {
  std::int64_t own = 0, unit = 1;
  for (std::size_t axis = whole.dims.size(); axis-- > 0; number /= whole.dims[axis]) {
    own += number % whole.dims[axis] % tensor.dims[axis] * unit;
    unit *= tensor.dims[axis];
  }
  return own;
}

bool broadcastsTo(const TensorView &tensor, const TensorView &whole) {
  return std::equal(tensor.dims.begin(), tensor.dims.end(), whole.dims.begin(), whole.dims.end(),
                    [](std::int64_t own, std::int64_t size) { return own == 1 || own == size; });
}

std::vector<TensorView> viewsOf(const Descriptor &operation) {
  std::vector<TensorView> views;
  for (const Descriptor *tensor : tensorsOf(operation))
    views.emplace_back(*tensor);
  return views;
}

double apply(cudnnPointwiseMode_t mode, double x, double b, double t) {
  switch (mode) {
  case CUDNN_POINTWISE_ADD:
    return x + b;
  case CUDNN_POINTWISE_SUB:
    return x - b;
  case CUDNN_POINTWISE_MUL:
    return x * b;
  case CUDNN_POINTWISE_DIV:
    return x / b;
  case CUDNN_POINTWISE_EXP:
    return std::exp(x);
  case CUDNN_POINTWISE_LOG:
    return std::log(x);
  case CUDNN_POINTWISE_CMP_GE:
    return x >= b ? 1 : 0;
  case CUDNN_POINTWISE_BINARY_SELECT:
    return t != 0 ? x : b;
  default:
    fault("this pointwise mode is not imitated");
  }
}

std::vector<double> computePointwise(const Descriptor &operation, const TensorValues &values) {
  const Descriptor &kind = operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  const auto mode = kind.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
  const std::vector<TensorView> views = viewsOf(operation);
  std::vector<double> result(views.back().elements());
  for (std::int64_t number = 0; number < std::ssize(result); ++number) {
    std::array in{double{NAN}, double{NAN}, double{NAN}};
    for (std::size_t index = 0; index + 1 < views.size(); ++index)
      in.at(index) =
          values.at(views[index].id)[broadcastNumber(views[index], views.back(), number)];
    result[number] = mode == CUDNN_POINTWISE_GEN_INDEX
                         ? static_cast<double>(views.back().coordinatesOf(number).at(
                               kind.one<std::int64_t>(CUDNN_ATTR_POINTWISE_AXIS)))
                         : apply(mode, in[0], in[1], in[2]);
  }
  return result;
}

std::vector<double> computeReduction(const Descriptor &operation, const TensorValues &values) {
  const bool adds =
      operation.link(CUDNN_ATTR_OPERATION_REDUCTION_DESC)
          .one<cudnnReduceTensorOp_t>(CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_ADD;
  const std::vector<TensorView> views = viewsOf(operation);
  const std::vector<double> &terms = values.at(views[0].id);
  std::vector<double> result(views[1].elements(), adds ? 0 : -HUGE_VAL);
  for (std::int64_t number = 0; number < std::ssize(terms); ++number) {
    double &total = result[broadcastNumber(views[1], views[0], number)];
    total = adds ? total + terms[number] : std::max(total, terms[number]);
  }
  return result;
}

std::vector<double> computeProduct(const Descriptor &operation, const TensorValues &values) {
  const std::vector<TensorView> views = viewsOf(operation);
  const std::vector<double> &a = values.at(views[0].id), &b = values.at(views[1].id);
  const std::int64_t m = views[0].dims[2], k = views[0].dims[3], n = views[1].dims[3];
  std::vector<double> result(views[2].elements());
  for (std::int64_t row = 0; row * n < std::ssize(result); ++row)
    for (std::int64_t step = 0; step < k; ++step)
      for (std::int64_t column = 0; column < n; ++column)
        result[row * n + column] += a[row * k + step] * b[(row / m * k + step) * n + column];
  return result;
}

} // namespace

TensorView::TensorView(const Descriptor &tensor)
    : id(tensor.one<std::int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
      dims(tensor.list<std::int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
      strides(tensor.list<std::int64_t>(CUDNN_ATTR_TENSOR_STRIDES)) {
  const auto given = tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE);
  type = given == CUDNN_DATA_HALF       ? CUDA_R_16F
         : given == CUDNN_DATA_BFLOAT16 ? CUDA_R_16BF
                                        : CUDA_R_32F;
}

std::int64_t TensorView::elements() const {
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies());
}

std::size_t TensorView::bytes() const { return (placeOf(elements() - 1) + 1) * bytesOf(type); }

Numbers TensorView::coordinatesOf(std::int64_t number) const {
  Numbers coordinates(dims.size());
  for (std::size_t axis = dims.size(); axis-- > 0; number /= dims[axis])
    coordinates[axis] = number % dims[axis];
  return coordinates;
}

std::int64_t TensorView::placeOf(std::int64_t number) const {
  std::int64_t place = 0;
  for (std::size_t axis = dims.size(); axis-- > 0; number /= dims[axis])
    place += number % dims[axis] * strides[axis];
  return place;
}

std::vector<double> TensorView::read(const void *data) const {
  std::vector<double> values(elements());
  for (std::int64_t number = 0; number < std::ssize(values); ++number)
    values[number] = readElement(type, data, placeOf(number));
  return values;
}

void TensorView::write(void *data, const std::vector<double> &values) const {
  for (std::int64_t number = 0; number < std::ssize(values); ++number)
    writeElement(type, data, placeOf(number), values[number]);
}

std::vector<const Descriptor *> tensorsOf(const Descriptor &operation) {
  std::vector<const Descriptor *> tensors;
  for (const auto name :
       {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
        CUDNN_ATTR_OPERATION_POINTWISE_TDESC, CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
        CUDNN_ATTR_OPERATION_REDUCTION_XDESC, CUDNN_ATTR_OPERATION_REDUCTION_YDESC,
        CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC,
        CUDNN_ATTR_OPERATION_MATMUL_CDESC})
    if (operation.has(name))
      tensors.push_back(&operation.link(name));
  return tensors.empty() ? tensorsOfConvolution(operation) : tensors;
}

const char *objectionTo(const Descriptor &operation) {
  if (operation.kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) {
    const std::vector<TensorView> views = viewsOf(operation);
    const auto fits = [&](const TensorView &view) { return broadcastsTo(view, views.back()); };
    return std::all_of(views.begin(), views.end(), fits) ? nullptr
                                                         : "an operand does not broadcast";
  }
  if (operation.kind == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
    return broadcastsTo(viewsOf(operation)[1], viewsOf(operation)[0])
               ? nullptr
               : "a total does not fit its terms";
  if (operation.kind != CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
    return objectionToConvolution(operation);
  const std::vector<TensorView> views = viewsOf(operation);
  const Numbers &a = views[0].dims, &c = views[2].dims;
  const bool fits = a.size() == 4 && c.size() == 4 &&
                    std::equal(a.begin(), a.end() - 1, c.begin()) &&
                    views[1].dims == Numbers{a[0], a[1], a[3], c[3]};
  return fits ? nullptr : "the sizes of a product do not fit each other";
}

std::vector<double> compute(const Descriptor &operation, const TensorValues &values) {
  return operation.kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
             ? computePointwise(operation, values)
         : operation.kind == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR
             ? computeReduction(operation, values)
         : operation.kind == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR
             ? computeProduct(operation, values)
             : convolve(operation, values);
}

} // namespace host
