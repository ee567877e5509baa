// What a back end gets from Loops. The tests in Native/ run the loops, and check their numbers.
#include "Catch.h"

#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Loops/Loops.h"

#include <llvm/ADT/STLExtras.h>

using namespace gradfuse;
using namespace gradfuse::loops;

namespace {

/// A library that takes every product and convolution as it comes, in any dtype.
Array callProduct(Arrays &arrays, const Product &product) {
  const Type &type = product.result;
  const Array a = asMatrices(arrays, product.a, product.transposeA, type.shape);
  const Array b = asMatrices(arrays, product.b, product.transposeB, type.shape);
  return arrays.call(ProductCall{arrays.viewOfMemory(a), arrays.viewOfMemory(b)}, type.dtype,
                     type.shape);
}

Array callConvolution(Arrays &arrays, const Convolution &convolution) {
  const Array &result = convolution[convolution.computed];
  const BufferId target = arrays.kernel().addBuffer(result.dtype, result.elements());
  const auto placeOf = [&](const Array &tensor) {
    return &tensor == &result ? BufferView{target, denseView(result.shape)}
                              : arrays.viewOfMemory(tensor);
  };
  arrays.kernel().addCall(target, ConvolutionCall{convolution.computed, placeOf(convolution.x),
                                                  placeOf(convolution.w), placeOf(convolution.y),
                                                  convolution.window, convolution.groups});
  return arrays.load(target, result.shape);
}

/// Lowers the graph as the body of a fused kernel, with an argument for each input and output.
LoweredKernel lowerBody(std::string_view text) {
  const auto body = std::make_shared<const Graph>(parseGraph(text));
  LaunchTensors tensors{
      body->types(body->parameterValues()), body->types(body->outputValues()), {}};
  while (tensors.arguments.size() < tensors.inputs.size() + tensors.outputs.size())
    tensors.arguments.push_back(tensors.arguments.size());
  return lowerKernel({Op::Fused, {}, {body}}, tensors, {callProduct, callConvolution});
}

std::vector<Phase> phasesOf(std::string_view text, bool withVectors) {
  constexpr VectorSupport all{[](DType) { return true; }, [](Op, DType, DType) { return true; }};
  constexpr VectorSupport none{[](DType) { return false; }, [](Op, DType, DType) { return false; }};
  LoweredKernel kernel = lowerBody(text);
  std::vector<Task> tasks = scheduleJobs(kernel);
  return arrangeLoops(kernel, std::move(tasks), withVectors ? all : none);
}

} // namespace

TEST_CASE("elementwise ops and a transpose are one nest, whichever ops and dtype they have") {
  LoweredKernel kernel = lowerBody(R"(graph @g(%x: bf16[3,5]) {
    %a = Log1p(%x) %b = Tan(%a) %t = Transpose(%b) {perm = [1, 0]} %c = Sinh(%t) %y = Rint(%c)
    return %y })");
  const std::vector<Task> tasks = scheduleJobs(kernel);
  REQUIRE(tasks.size() == 1);
  const Nest &nest = std::get<Nest>(tasks[0]);
  CHECK(nest.sizes == Ints{5, 3});
  CHECK(nest.values.front().access.strides == Ints{1, 5});
  CHECK(nest.writes.front().access.strides == Ints{3, 1});
  std::vector<Op> ops;
  for (const NestValue &value : llvm::drop_begin(nest.values))
    ops.push_back(value.term.op);
  CHECK(ops == std::vector{Op::Log1p, Op::Tan, Op::Sinh, Op::Rint});
}

TEST_CASE("a product reaches the library in its own dtype, with transposes as strides") {
  LoweredKernel kernel = lowerBody(R"(graph @g(%a: bf16[7,2], %b: bf16[3,7]) {
    %t = Transpose(%b) {perm = [1, 0]} %y = MatMul(%a, %t) {transpose_a = true} return %y })");
  const std::vector<Task> tasks = scheduleJobs(kernel);
  REQUIRE(tasks.size() == 1);
  const Job &job = kernel.jobs[std::get<JobId>(tasks[0])];
  const auto &[a, b, bias] = std::get<ProductCall>(kernel.calls[job.call]);
  CHECK(kernel.buffers[a.buffer].argument == 0U);
  CHECK(kernel.buffers[b.buffer].argument == 1U);
  CHECK(kernel.buffers[job.target].argument == 2U);
  CHECK(a.view.shape == Shape{1, 2, 7});
  CHECK(IntsRef(a.view.strides).drop_front() == IntsRef{1, 2});
  CHECK(b.view.shape == Shape{1, 7, 3});
  CHECK(IntsRef(b.view.strides).drop_front() == IntsRef{1, 7});
  CHECK(kernel.productFlops == 2 * 2 * 7 * 3);
}

TEST_CASE("a call runs after the nest that computes its operand") {
  LoweredKernel kernel = lowerBody(R"(graph @g(%dy: f16[1,4,3,3], %x: f16[1,2,7,7]) {
    %n = Neg(%dy) %dw = Conv2DBackpropFilter(%n, %x)
      {strides = [2, 2], dilations = [1, 1], pads = [0, 0, 0, 0], group = 1, shape = [4, 2, 3, 3]}
    return %dw })");
  const std::vector<Task> tasks = scheduleJobs(kernel);
  REQUIRE(tasks.size() == 2);
  const Job &job = kernel.jobs[std::get<JobId>(tasks[1])];
  const auto &call = std::get<ConvolutionCall>(kernel.calls[job.call]);
  CHECK(call.computed == ConvolutionTensor::W);
  CHECK(call.window.strides == Ints{2, 2});
  CHECK(kernel.buffers[call.x.buffer].argument == 1U);
  CHECK(call.y.buffer == std::get<Nest>(tasks[0]).writes.front().job.target);
}

TEST_CASE("a nest that reads the totals of rows joins their phase, but not one of columns") {
  const auto centered = [](int axis) {
    return phasesOf(fmt::format(R"(graph @g(%x: f32[256,512]) {{
      %m = ReduceMax(%x) {{axes = [{}], keep_dims = true}} %y = Sub(%x, %m) return %y }})",
                                axis),
                    true);
  };
  const std::vector<Phase> rows = centered(1);
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].rows == 256);
  CHECK(rows[0].nests.size() == 2);
  CHECK(centered(0).size() == 2);
}

TEST_CASE("a nest has a vector loop only if the back end has vectors") {
  constexpr std::string_view text = "graph @g(%x: f32[64]) { %y = Neg(%x) return %y }";
  CHECK(phasesOf(text, true).at(0).nests.at(0).vectorLoop == 0U);
  CHECK(!phasesOf(text, false).at(0).nests.at(0).vectorLoop);
}

TEST_CASE("a write in place that is no result is refused") {
  CHECK_REFUSES(lowerBody(R"(graph @g(%w: f32[4], %x: f32[4]) {
    %y = InplaceAssign(%w, %x, %x) {fake_output = false} return %y })"),
                "it overwrites input 0, but does not return the new value");
}
