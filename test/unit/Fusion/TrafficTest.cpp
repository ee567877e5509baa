// The bytes of a launch, against sums by hand. The gpu target has 96 KiB on chip.
#include "Catch.h"
#include "Fuse.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/IR/Math.h"

using namespace gradfuse;

namespace {

/// Of a graph that has a float32 parameter of each shape.
Graph graphOver(llvm::ArrayRef<Shape> shapes, Builder::Block block) {
  Graph graph;
  Builder build(graph);
  Exprs parameters;
  for (const Shape &shape : shapes)
    parameters.push_back(build.parameter({}, {DType::Float32, shape}));
  for (const Expr result : block(build, parameters))
    graph.outputs.push_back({result});
  return graph;
}

Ints floatsOfEachLaunch(const Graph &graph) {
  Ints floats;
  for (const Node *launch : test::launchesOf(graph))
    floats.push_back(TrafficCounter(graph, backendOf(TargetKind::Gpu).facts).bytesMoved(*launch) /
                     4);
  return floats;
}

Ints floatsWhenFused(const Graph &graph) {
  return floatsOfEachLaunch(test::fused(graph, test::withoutLimits(TargetKind::Gpu)));
}

Graph softmaxOver(std::int64_t rows, std::int64_t columns) {
  return graphOver({{rows, columns}}, [](Builder &build, llvm::ArrayRef<Expr> in) {
    return Exprs{build.create(Op::Softmax, {in[0]}, {{attr::axis, 1}})};
  });
}

} // namespace

TEST_CASE("a kernel reads each input once and writes each output once") {
  const Graph graph = graphOver({{10, 6}, {6}}, [](Builder &, llvm::ArrayRef<Expr> in) {
    const Expr sum = in[0] + in[1];
    return Exprs{sum * sum};
  });
  CHECK(floatsOfEachLaunch(graph) == Ints{60 + 6 + 60, 60 + 60});
  CHECK(floatsWhenFused(graph) == Ints{60 + 6 + 60});
}

TEST_CASE("a row counts once if it fits on chip, and once a pass if not") {
  constexpr std::int64_t fits = 96 * 1024 / 4;
  CHECK(floatsOfEachLaunch(softmaxOver(80, fits)) == Ints{2 * (80 * fits)});
  CHECK(floatsWhenFused(softmaxOver(80, fits)) == Ints{2 * (80 * fits)});
  // The library's kernel is granted two passes; the expansion makes three.
  CHECK(floatsOfEachLaunch(softmaxOver(80, fits + 1)) == Ints{3 * (80 * (fits + 1))});
  CHECK(floatsWhenFused(softmaxOver(80, fits + 1)) == Ints{4 * (80 * (fits + 1))});
}

TEST_CASE("rows do not form around an input that each of them would have to read again") {
  const auto scaledByRowSum = [](std::int64_t columns) {
    return graphOver({{80, columns}, {columns}}, [](Builder &, llvm::ArrayRef<Expr> in) {
      return Exprs{exp(reduceSum(in[0] * in[1], {1}, true))};
    });
  };
  CHECK(floatsWhenFused(scaledByRowSum(1000)) == Ints{80 * 1000 + 1000 + 80});
  CHECK(floatsWhenFused(scaledByRowSum(50000)) == Ints{80 * 50000 + 50000 + 80, 80 + 80});
}

TEST_CASE("a slice reads only what it takes") {
  const Graph graph = graphOver({{1000, 1000}}, [](Builder &, llvm::ArrayRef<Expr> in) {
    return Exprs{exp(slice(in[0], 0, 5, 8))};
  });
  CHECK(floatsOfEachLaunch(graph) == Ints{6000, 6000});
  CHECK(floatsWhenFused(graph) == Ints{6000});
}

TEST_CASE("a gather reads only what it takes, also by uniform indices") {
  const Graph graph = graphOver({{1000, 10}}, [](Builder &build, llvm::ArrayRef<Expr> in) {
    return Exprs{exp(gather(in[0], build.splat(DType::Int64, {3}, 7), 0))};
  });
  CHECK(floatsWhenFused(graph) == Ints{30 + 30});
}

TEST_CASE("the parts of a parallel kernel add up") {
  const Graph graph = graphOver({{7}, {100}}, [](Builder &, llvm::ArrayRef<Expr> in) {
    return Exprs{exp(-in[0]), log(abs(in[1]))};
  });
  CHECK(floatsWhenFused(graph) == Ints{2 * 7 + 2 * 100});
}
