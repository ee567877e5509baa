// Kernels on device layouts: equal to the plain ones on clean padding, and faithful to dirty.
#include "Evaluate.h"
#include "gradfuse/Tensor/Convert.h"

#include <algorithm>
#include <limits>

using namespace gradfuse;
using namespace gradfuse::test;

namespace {

constexpr Layout plain{}, hd{Format::NC1HWC0}, nz{Format::FractalNZ}, fracZ{Format::FracZ},
    diagonal{Format::C1HWNCoC0};
constexpr const char *window2d = "strides = [1,2], dilations = [1,1], pads = [1,0,0,1]";

/// Positive, and different from position to position.
Tensor sample(const Shape &shape, const Layout &layout) {
  Reals values(elementCount(shape));
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = 1.1 + std::sin(1.7 * static_cast<double>(index + values.size()));
  return convertLayout(floats(shape, values), layout);
}

Tensor withNanPadding(const Tensor &tensor) {
  Reals values = valuesOf<double>(tensor);
  std::replace(values.begin(), values.end(), 0.0, std::numeric_limits<double>::quiet_NaN());
  return tensorOf(tensor.type(), values);
}

Tensors plainCopies(const Tensors &tensors) {
  Tensors copies;
  for (const Tensor &tensor : tensors)
    copies.push_back(convertLayout(tensor, plain));
  return copies;
}

Tensors runInLayouts(const std::string &call, const Tensors &operands,
                     const std::vector<Layout> &layouts) {
  const Graph graph = graphOfCall(call, plainCopies(operands), layouts.size());
  Types results;
  for (const Layout &layout : layouts)
    results.push_back(graph.type(graph.outputs[results.size()].value).with(layout));
  return evaluate(graph.nodes().back(), operands, results);
}

/// Returns the first result, in its layout.
Tensor checkAgainstPlain(const std::string &call, const Tensors &operands,
                         const std::vector<Layout> &layouts) {
  INFO(call);
  const Tensors results = runInLayouts(call, operands, layouts);
  const Tensors expected = runCall(call, plainCopies(operands), layouts.size());
  for (std::size_t index = 0; index < results.size(); ++index)
    checkClose(convertLayout(results[index], plain), expected[index]);
  return results[0];
}

bool startsWithNan(const std::string &call, const Tensors &operands, const Layout &layout) {
  return std::isnan(runInLayouts(call, operands, {layout})[0].doubleAt(0));
}

} // namespace

TEST_CASE("elementwise ops compute on padding, and only TransData clears it") {
  for (const Layout &layout :
       {hd, fracZ, nz, diagonal, Layout{.format = Format::FracZ, .groups = 2}}) {
    const Tensor y = checkAgainstPlain("Exp()", {sample({2, 3, 2, 2}, layout)}, {layout});
    CHECK(y.doubleAt(y.size() - 1) == 1);
    const Tensor clean = checkAgainstPlain("TransData()", {y}, {hd});
    CHECK(clean.doubleAt(clean.size() - 1) == 0);
  }
}

TEST_CASE("plain and broadcast operands mix with blocked ones") {
  const Tensor x = sample({2, 19, 2, 3}, hd), matrix = sample({2, 3, 18}, nz);
  checkAgainstPlain("Mul()", {x, sample({1}, plain)}, {hd});
  checkAgainstPlain("Add()", {x, sample({1, 19, 1, 1}, hd)}, {hd});
  checkAgainstPlain("Add()", {x, sample({2, 1, 2, 3}, plain)}, {hd});
  checkAgainstPlain("BiasAdd()", {x, sample({19}, plain)}, {hd});
  checkAgainstPlain("BiasAdd()", {x, sample({19}, hd)}, {hd});
  checkAgainstPlain("Sub()", {matrix, sample({18}, plain)}, {nz});
  checkAgainstPlain("Sub()", {matrix, sample({2, 3, 1}, plain)}, {plain});
  checkAgainstPlain("Neg()", {sample({2, 3, 2, 2}, plain)}, {{Format::NHWC}});
  checkAgainstPlain("BroadcastTo() {shape = [2,19,2,3]}", {sample({2, 19, 1, 1}, hd)}, {hd});
  checkAgainstPlain("DropoutGenMask() {shape = [3,18], keep_prob = 0.5, seed = 1, stream = 0}",
                    {wholes({}, {4})}, {nz});
}

TEST_CASE("work along a padded axis goes wrong, and along the others stays right") {
  const Tensor x = withNanPadding(sample({2, 3, 2, 2}, hd));
  checkAgainstPlain("ReduceMean() {axes = [0,2], keep_dims = true}", {x}, {hd});
  CHECK(startsWithNan("ReduceSum() {axes = [1]}", {x}, plain));
  checkAgainstPlain("Softmax() {axis = 1}", {withNanPadding(sample({3, 16}, nz))}, {nz});
  CHECK(startsWithNan("Softmax() {axis = 1}", {withNanPadding(sample({3, 5}, nz))}, nz));
  checkAgainstPlain("Concat() {axis = 2}", {x, x}, {hd});
  checkAgainstPlain("Concat() {axis = 1}", {sample({2, 16, 2, 2}, hd), x}, {hd});
  CHECK(std::isnan(runInLayouts("Concat() {axis = 1}", {x, x}, {hd})[0].doubleAt(3)));
  // Lanes 1 and 2 of the second operand are padding, not copies of lane 0.
  const Tensor product = runInLayouts("Mul()", {x, sample({2, 1, 2, 2}, hd)}, {hd})[0];
  CHECK(product.doubleAt(1) == 0);
}

TEST_CASE("pools and BatchNorm keep dirty channels apart") {
  for (const std::int64_t channels : {1, 19}) {
    const Tensor x = withNanPadding(sample({2, channels, 3, 4}, hd));
    const std::string window = fmt::format("kernel_size = [2,2], {}", window2d);
    const Tensor y = checkAgainstPlain("MaxPool() {" + window + "}", {x}, {hd});
    CHECK(std::isnan(y.doubleAt(y.size() - 1)));
    checkAgainstPlain("MaxPoolGrad() {" + window + "}", {x, y, y}, {hd});
    checkAgainstPlain(fmt::format("AvgPoolGrad() {{{}, shape = {}}}", window, toString(x.shape())),
                      {y}, {hd});
    const Tensor vector = withNanPadding(sample({channels}, hd));
    checkAgainstPlain("BatchNorm() {epsilon = 0.1, momentum = 0.5, is_training = true, "
                      "update_statistics = true}",
                      {x, vector, vector, vector, vector}, {hd, hd, hd, hd, hd});
    checkAgainstPlain("BatchNormGrad() {epsilon = 0.1, is_training = true}",
                      {x, x, vector, vector, vector}, {hd, hd, hd});
  }
}

TEST_CASE("an optimizer updates the whole buffer") {
  constexpr Layout grouped{.format = Format::FracZ, .groups = 2};
  const Tensor w = sample({4, 3, 2, 2}, grouped), rate = sample({}, plain);
  const Tensor updated = checkAgainstPlain("ApplyMomentum()", {w, w, rate, withNanPadding(w), rate},
                                           {grouped, grouped});
  CHECK(std::isnan(updated.doubleAt(3)));
}

TEST_CASE("matrix products sum over padding") {
  const Tensor a = sample({2, 18, 5}, nz), b = sample({18, 3}, nz);
  const std::string call = "BatchMatMul() {transpose_a = true}";
  checkAgainstPlain(call, {a, b, sample({3}, plain)}, {nz});
  CHECK(startsWithNan(call, {withNanPadding(a), b}, nz));
  // Here the shared axis has no padding.
  checkAgainstPlain(call, {withNanPadding(sample({2, 16, 5}, nz)), sample({16, 3}, nz)}, {nz});
}

TEST_CASE("convolutions sum over padding, in every layout of the filter") {
  for (const auto &[groups, inputs, outputs] : {std::array{1, 19, 5}, {3, 2, 7}, {5, 8, 8}}) {
    const Layout filter{.format = Format::FracZ, .groups = groups};
    const Tensor x = sample({2, std::int64_t{groups} * inputs, 3, 4}, hd);
    const Tensor w = sample({std::int64_t{groups} * outputs, inputs, 2, 2}, filter);
    const std::string attrs = fmt::format("() {{{}, group = {}", window2d, groups);
    const Tensor y = checkAgainstPlain("Conv2D" + attrs + "}", {x, w}, {hd});
    checkAgainstPlain("Conv2DBackpropInput" + attrs + ", shape = " + toString(x.shape()) + "}",
                      {y, w}, {hd});
    const Tensor dw =
        checkAgainstPlain("Conv2DBackpropFilter" + attrs + ", shape = " + toString(w.shape()) + "}",
                          {y, x}, {filter});
    checkClose(dw, convertLayout(convertLayout(dw, plain), filter));
    const Tensor spoiled = runInLayouts("Conv2D" + attrs + "}", {withNanPadding(x), w}, {plain})[0];
    CHECK(std::isnan(spoiled.doubleAt(spoiled.size() - 1)));
    CHECK(startsWithNan("Conv2D" + attrs + "}", {x, withNanPadding(w)}, hd));
  }
}

TEST_CASE("a depthwise convolution multiplies by whole diagonal blocks") {
  const Tensor x = sample({2, 19, 3, 4}, hd), w = sample({1, 19, 2, 2}, diagonal);
  const auto call = [](const char *suffix, const char *shape) {
    return fmt::format("DepthwiseConv2dNative{}() {{{}{}}}", suffix, window2d, shape);
  };
  const Tensor y = checkAgainstPlain(call("", ""), {x, w}, {hd});
  checkAgainstPlain(call("BackpropInput", ", shape = [2,19,3,4]"), {w, y}, {hd});
  checkAgainstPlain(call("BackpropFilter", ", shape = [1,19,2,2]"), {x, y}, {diagonal});
  CHECK(startsWithNan(call("", ""), {x, withNanPadding(w)}, hd));
}

TEST_CASE("a 3-D convolution runs on the 3-D formats") {
  constexpr Layout data{Format::NDC1HWC0};
  const std::string call =
      "Conv3D() {strides = [1,1,1], dilations = [1,1,1], pads = [0,0,0,0,0,0], group = 1}";
  const Tensor x = sample({1, 3, 3, 2, 2}, data), w = sample({5, 3, 2, 1, 2}, {Format::FractalZ3D});
  checkAgainstPlain(call, {x, w}, {data});
  CHECK(startsWithNan(call, {withNanPadding(x), w}, data));
}

TEST_CASE("Reformat keeps the bytes") {
  const Tensor x = sample({2, 3, 4, 5}, plain);
  const Tensor y = runInLayouts("Reformat() {shape = [5,4,2,3]}", {x}, {{Format::HWCN}})[0];
  checkClose(convertLayout(y, plain), runCall("Transpose() {perm = [3,2,0,1]}", {x})[0]);
}
