// Ops that move the patches of an image to its channels or its batch, and back.
#include "Common/Convolutions.h"
#include "Common/Slicing.h"
#include "MindIR/Importers.h"
#include "MindIR/Ops/Derive.h"
#include "MindIR/Ops/Windows.h"

namespace gradfuse::mindir {
namespace {

/// From mint's inputs, which start at `first`, or from the attributes of the classic ops.
Sliding patchSliding(const Call &call, std::size_t first) {
  const auto setting = [&](std::size_t offset, std::string_view name, std::string_view other) {
    return call.has(first + offset) ? call.setting(first + offset, name)
                                    : call.attribute(name, other);
  };
  Sliding sliding(setting(0, "kernel_size", "ksizes").perAxis(2, 1));
  sliding.dilations = setting(1, "dilation", "dilations").perAxis(2, 1);
  sliding.padBefore = sliding.padAfter = setting(2, "padding", "pads").perAxis(2, 0);
  sliding.strides = setting(3, "stride", "strides").perAxis(2, 1);
  return sliding;
}

Value importUnfold(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 4);
  const Sliding sliding = patchSliding(call, 1);
  const Expr patches = flattenFrom(patchesOf(x, sliding), 4);
  const std::int64_t taps = elementCount(sliding.kernel);
  if (call.op() == "Im2Col")
    return reshape(patches, {x.dim(0), x.dim(1), taps, patches.dim(4)});
  return reshape(patches, {x.dim(0), x.dim(1) * taps, patches.dim(4)});
}

/// Adds the patches up, which is the gradient of taking them.
Value importFold(const Call &call) {
  const Expr given = call.tensorOfRank(0, 2, 4);
  const Expr columns = given.rank() == 2 ? unsqueeze(given, 0) : given;
  const Sliding sliding = patchSliding(call, 2);
  Shape shape{columns.dim(0),
              columns.dim(1) / (columns.rank() == 3 ? elementCount(sliding.kernel) : 1)};
  shape.append(call.setting(1, "output_size").perAxis(2, 1));
  const Expr sums =
      derive(call.block(), {call.builder().splat(columns.dtype(), shape, 0)}, {columns},
             [&](Block &, llvm::ArrayRef<Expr> image) { return patchesOf(image[0], sliding); })
          .front();
  return given.rank() == 2 ? squeeze(sums, 0) : sums;
}

/// Unlike Im2Col, it keeps the channels of one pixel together.
Value importImagePatches(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 4);
  Sliding sliding(call.setting(1, "ksizes").perAxis(2, 1));
  sliding.strides = call.setting(2, "strides").perAxis(2, 1);
  sliding.dilations = call.setting(3, "rates").perAxis(2, 1);
  applyPadding(sliding, call, paddingMode(call.setting(4, "padding")), spatialSize(x));
  const Expr patches = moveAxis(patchesOf(x, sliding), 1, 3);
  return reshape(
      patches, {x.dim(0), x.dim(1) * elementCount(sliding.kernel), patches.dim(4), patches.dim(5)});
}

/// Gives [block height, block width, batch, channels, rows, columns].
Expr blocksOf(Expr x, IntsRef block) {
  const Shape shape{x.dim(0), x.dim(1), x.dim(2) / block[0], block[0], x.dim(3) / block[1],
                    block[1]};
  return transpose(reshape(x, shape), {3, 5, 0, 1, 2, 4});
}

Expr imageOfBlocks(Expr blocks) {
  return reshape(
      transpose(blocks, {2, 3, 4, 0, 5, 1}),
      {blocks.dim(2), blocks.dim(3), blocks.dim(4) * blocks.dim(0), blocks.dim(5) * blocks.dim(1)});
}

Ints blockOf(const Call &call) { return call.attribute("block_shape", "block_size").perAxis(2, 1); }

Value importSpaceToDepth(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 4), blocks = blocksOf(x, blockOf(call));
  return reshape(moveAxis(blocks, 2, 0),
                 {x.dim(0), x.dim(1) * elementCount(blockOf(call)), blocks.dim(4), blocks.dim(5)});
}

Value importDepthToSpace(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 4);
  const Ints block = blockOf(call);
  const Shape shape{x.dim(0), block[0], block[1], x.dim(1) / elementCount(block),
                    x.dim(2), x.dim(3)};
  return imageOfBlocks(moveAxis(reshape(x, shape), 0, 2));
}

Value importSpaceToBatch(const Call &call) {
  const Ints pairs = call.attribute("paddings").perAxis(4, 0);
  const Expr x =
      pad(call.tensorOfRank(0, 4, 4), {0, 0, pairs[0], pairs[2], 0, 0, pairs[1], pairs[3]});
  const Expr blocks = blocksOf(x, blockOf(call));
  return reshape(blocks,
                 {x.dim(0) * elementCount(blockOf(call)), x.dim(1), blocks.dim(4), blocks.dim(5)});
}

Value importBatchToSpace(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 4);
  const Ints block = blockOf(call), crops = call.attribute("crops").perAxis(4, 0);
  const Shape shape{block[0], block[1], x.dim(0) / elementCount(block),
                    x.dim(1), x.dim(2), x.dim(3)};
  Ints pads{0, 0, -crops[0], -crops[2], 0, 0, -crops[1], -crops[3]};
  return cropNegativePads(imageOfBlocks(reshape(x, shape)), pads);
}

} // namespace

OpRows patchOps() {
  return {
      {"Im2Col Im2ColExt Col2ImGrad", importUnfold, Op::Gather},
      {"Col2Im Col2ImExt", importFold, Op::UnsortedSegmentSum},
      {"ExtractImagePatches", importImagePatches, Op::Gather},
      {"SpaceToDepth", importSpaceToDepth, Op::Transpose},
      {"DepthToSpace", importDepthToSpace, Op::Transpose},
      {"SpaceToBatch SpaceToBatchND", importSpaceToBatch, Op::Transpose},
      {"BatchToSpace BatchToSpaceND", importBatchToSpace, Op::Transpose},
  };
}

} // namespace gradfuse::mindir
