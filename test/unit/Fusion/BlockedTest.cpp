// Ops on device formats against the same ops on plain tensors. Padding goes in as NaN.
#include "Catch.h"
#include "Fuse.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/AscendAttrs.h"
#include "gradfuse/IR/Builder.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Tensor/Convert.h"

#include <cmath>

using namespace gradfuse;

namespace {

const Layout plain{};
const Layout nz{Format::FractalNZ};
const Layout fiveHd{Format::NC1HWC0};

Type f32(Shape shape, Layout layout) { return {DType::Float32, std::move(shape), layout}; }

/// Which positions of the buffer hold data: 1, or else 0.
Tensor dataPositions(const Type &type) {
  return convertLayout(Tensor::of(Literal::splat(type.dtype, type.shape, 1)), type.layout);
}

Tensor withNanPadding(const Tensor &logical, const Layout &layout) {
  Tensor device = convertLayout(logical, layout).clone();
  const Tensor isData = dataPositions(device.type());
  for (std::int64_t index = 0; index < device.size(); ++index)
    if (isData.doubleAt(index) == 0)
      device.data<float>()[index] = NAN;
  return device;
}

Tensor someValues(const Type &type, std::size_t seed) {
  Tensor tensor(type.plain());
  for (std::int64_t index = 0; index < tensor.size(); ++index)
    tensor.data<float>()[index] = 0.55F + 0.35F * std::sin(static_cast<float>(index * 7 + seed));
  return tensor;
}

enum class Expect : std::uint8_t { ZeroPadding, AnyPadding, LibraryCall };

/// The op, after an Abs that changes nothing, so that it is not alone in its kernel.
Graph opAfterAbs(const Operation &operation, const Types &operands, const Types &results) {
  Graph graph;
  Builder build(graph);
  Values parameters;
  for (const Type &type : operands)
    parameters.push_back(build.parameter("x" + std::to_string(parameters.size()), type));
  parameters[0] = build.createTyped({Op::Abs}, {parameters[0]}, {operands[0]})[0];
  for (const Expr result : build.createTyped(operation, parameters, results))
    graph.outputs.push_back({result});
  return graph;
}

void checkOp(const Operation &operation, const Types &operands, llvm::ArrayRef<Layout> layouts,
             Expect expect = Expect::ZeroPadding) {
  const Types logicalResults = inferTypes(operation, operands);
  Types results;
  for (std::size_t index = 0; index < logicalResults.size(); ++index)
    results.push_back(logicalResults[index].with(layouts[std::min(index, layouts.size() - 1)]));
  const Graph graph = test::fused(opAfterAbs(operation, operands, results),
                                  test::withoutLimits(TargetKind::Ascend));
  INFO(printGraph(graph));
  const auto isWhole = [&](const Node &node) { return node.op == operation.op; };
  REQUIRE(llvm::any_of(graph.nodes(), isWhole) == (expect == Expect::LibraryCall));
  if (expect == Expect::LibraryCall)
    return;

  Tensors logical;
  Tensors device;
  for (const Type &type : operands) {
    logical.push_back(someValues(type, logical.size()));
    device.push_back(withNanPadding(logical.back(), type.layout));
  }
  const Tensors expected = evaluate(operation, logical, logicalResults);
  const Tensors actual = evaluateGraph(graph, device);
  for (std::size_t result = 0; result < expected.size(); ++result) {
    const Tensor wanted = convertLayout(expected[result], results[result].layout);
    const Tensor isData = dataPositions(results[result]);
    int wrong = 0;
    for (std::int64_t index = 0; index < wanted.size(); ++index)
      if ((isData.doubleAt(index) != 0 || expect == Expect::ZeroPadding) &&
          !(std::abs(actual[result].doubleAt(index) - wanted.doubleAt(index)) <=
            1e-4 * (1 + std::abs(wanted.doubleAt(index)))))
        ++wrong;
    CHECK(wrong == 0);
  }
}

} // namespace

TEST_CASE("row-wise ops in FRACTAL_NZ") {
  const Shape shape = GENERATE(Shape{2, 5, 19}, Shape{2, 32, 16}, Shape{1, 1, 21}, Shape{3, 17, 1});
  const Type x = f32(shape, nz);
  const Type row = f32({shape[2]}, plain);
  const Type statistic = f32({shape[0], shape[1], 1}, plain);
  const Attrs norm{{attr::axis, 2}, {attr::epsilon, 1e-5}};
  for (const std::int64_t axis : {0, 1, 2}) {
    checkOp({Op::Softmax, {{attr::axis, axis}}}, {x}, nz);
    checkOp({Op::LogSoftmaxGrad, {{attr::axis, axis}}}, {x, x}, nz);
  }
  checkOp({Op::LayerNorm, norm}, {x, row, row}, {nz, plain});
  checkOp({Op::LayerNormGrad, norm}, {x, x, statistic, statistic, row}, {nz, plain});
  checkOp({Op::Add}, {x, row}, nz, shape[2] == 1 ? Expect::AnyPadding : Expect::ZeroPadding);
  checkOp({Op::ReduceSum, {{attr::axes, {0, 1}}}}, {x}, plain);
  checkOp({Op::ReduceMin, {{attr::axes, {1, 2}}, {attr::keepDims, true}}}, {x}, plain);
}

TEST_CASE("the BatchNorm family in NC1HWC0 and NHWC") {
  const Layout data{GENERATE(Format::NC1HWC0, Format::NHWC)};
  const Shape shape = GENERATE(Shape{2, 19, 3, 2}, Shape{16, 32, 1, 2}, Shape{1, 3, 2, 2});
  const Type x = f32(shape, data);
  const Type c = f32({shape[1]}, GENERATE(true, false) ? data : plain);
  const Attrs inference{{attr::epsilon, 1e-5}};
  const Attrs training = inference.with({attr::isTraining, true});
  const Attrs updating = training.with({attr::updateStatistics, true}).with({attr::momentum, 0.1});
  for (const Attrs &attrs : {inference, training, updating})
    checkOp({Op::BatchNorm, attrs}, {x, c, c, c, c}, {data, c.layout});
  checkOp({Op::BatchNormGrad, training}, {x, x, c, c, c}, {data, c.layout});
  checkOp({Op::BNTrainingReduce}, {x}, c.layout);
  checkOp({Op::BNTrainingUpdate, inference.with({attr::factor, 0.1})}, {x, c, c, c, c, c, c},
          {data, c.layout});
  checkOp({Op::BNTrainingReduceGrad, inference}, {x, x, c, c, c, c, c}, data);
  checkOp({Op::BiasAdd}, {x, c}, data);
  checkOp({Op::BiasAddGrad}, {x}, c.layout);
  checkOp({Op::ReduceMean, {{attr::axes, {2, 3}}, {attr::keepDims, true}}}, {x}, data);
}

TEST_CASE("optimizers in every weight format") {
  const Type w =
      GENERATE(f32({19, 5, 2, 3}, {Format::FracZ}), f32({7, 33}, nz), f32({19}, fiveHd),
               f32({3, 5, 2, 2}, {Format::HWCN}), f32({3, 18, 2, 1, 2}, {Format::FractalZ3D}),
               f32({3, 18, 2, 1, 2}, {Format::NDC1HWC0}));
  const Type s = f32({}, plain);
  checkOp({Op::ApplyMomentum}, {w, w, s, w, s}, w.layout, Expect::AnyPadding);
  checkOp({Op::Lamb}, {w, w, w, s, s, s, s, s, s, w}, w.layout);
}

TEST_CASE("a format that mixes axes takes elementwise ops and full reductions only") {
  const Type w = GENERATE(f32({12, 2, 3, 3}, {Format::FracZ, false, {}, 4}),
                          f32({1, 19, 3, 3}, {Format::C1HWNCoC0}));
  const Type s = f32({}, plain);
  checkOp({Op::Adam}, {w, w, w, s, s, s, s, s, s, w}, w.layout, Expect::AnyPadding);
  checkOp({Op::Lamb}, {w, w, w, s, s, s, s, s, s, w}, w.layout, Expect::AnyPadding);
  checkOp({Op::ReduceSum, {{attr::axes, {0, 1, 2, 3}}}}, {w}, plain);
  checkOp({Op::ReduceSum, {{attr::axes, {2, 3}}}}, {w}, plain, Expect::LibraryCall);
}

TEST_CASE("one channel among padding does not broadcast") {
  const Type x = f32({2, 19, 3, 2}, fiveHd);
  checkOp({Op::Mul}, {x, f32({2, 19, 1, 1}, fiveHd)}, fiveHd);
  checkOp({Op::Mul}, {x, f32({2, 1, 3, 2}, plain)}, fiveHd);
  checkOp({Op::Mul}, {x, f32({2, 1, 3, 2}, fiveHd)}, fiveHd, Expect::LibraryCall);
}
