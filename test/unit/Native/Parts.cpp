// Large kernels must divide among many threads. This reads the plan, and runs nothing.
#include "Engines.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Program/FolderReader.h"

using namespace gradfuse;
using namespace gradfuse::test;

TEST_CASE("no large kernel of a training step is serial") {
  const char *text = GENERATE(R"(
graph @images(%x: f32[2,3,224,224], %stem: f32[64,3,7,7], %scale: f32[64], %bias: f32[64],
              %mean: f32[64], %variance: f32[64], %w: f32[64,64,3,3], %each: f32[64,1,3,3],
              %point: f32[256,64,1,1]) {
  %a = Conv2D(%x, %stem) {strides = [2, 2], dilations = [1, 1], pads = [3, 3, 3, 3], group = 1}
  %b, %m, %v = BatchNorm(%a, %scale, %bias, %mean, %variance) {epsilon = 1e-5, is_training = true}
  %c = ReLU(%b)
  %d = MaxPool(%c) {kernel_size = [3, 3], strides = [2, 2], dilations = [1, 1], pads = [1, 1, 1, 1]}
  %e = Conv2D(%d, %w) {strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], group = 1}
  %f = Conv2D(%e, %each) {strides = [1, 1], dilations = [1, 1], pads = [1, 1, 1, 1], group = 64}
  %g = Conv2D(%f, %point) {strides = [1, 1], dilations = [1, 1], pads = [0, 0, 0, 0], group = 1}
  %y = ReduceMean(%g) {axes = [2, 3]}
  return %y })",
                              R"(
graph @text(%ids: i64[1024], %table: f32[8000,768], %gain: f32[768], %bias: f32[768],
            %w: f32[768,2304]) {
  %x = Gather(%table, %ids) {axis = 0}
  %n, %m, %v = LayerNorm(%x, %gain, %bias) {axis = 1, epsilon = 1e-5}
  %p = MatMul(%n, %w)
  %r = Reshape(%p) {shape = [1024, 36, 64]}
  %t = Transpose(%r) {perm = [1, 0, 2]}
  %q, %k, %values = Split(%t) {axis = 0, size_splits = [12, 12, 12]}
  %a = Attention(%q, %k, %values) {scale = 0.125, causal = true}
  %kept, %mask = Dropout(%a) {keep_prob = 0.9}
  %sums = CumSum(%kept) {axis = 2}
  %y = Softmax(%sums) {axis = 1}
  return %y })");
  const ScratchFolder scratch;
  Graph graph = parseGraph(text);
  graph.header.target = TargetKind::Cpu;
  CompileOptions options;
  options.training.grad = GradSet::All;
  options.precision = GENERATE(Precision::Fp32, Precision::Bf16);
  compile(std::move(graph), scratch.path, options, {});

  const Program program = FolderReader(scratch.path).readProgram();
  const std::vector<KernelWork> work = backendOf(TargetKind::Cpu).source->kernelWork(program, 0);
  std::int64_t bytes = 0, widelySharedBytes = 0;
  for (const auto [kernel, each] : llvm::zip(launchesInOrder(program.graph()), work)) {
    bytes += kernel->bytesMoved;
    widelySharedBytes += each.parts >= 48 ? kernel->bytesMoved : 0;
    INFO(kernel->name << " has " << each.parts << " parts");
    CHECK((kernel->bytesMoved < 2'000'000 || each.parts >= 8));
  }
  CHECK(widelySharedBytes > bytes * 9 / 10);
}
