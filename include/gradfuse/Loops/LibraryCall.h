// The library calls that a job can be. Each writes its job's target, and says only what to
// compute: the back end chooses the function that does it.
#pragma once

#include "gradfuse/IR/Op.h"
#include "gradfuse/IR/Window.h"
#include "gradfuse/Tensor/Strided.h"

#include <optional>
#include <variant>

namespace gradfuse::loops {

using BufferId = std::size_t;

/// An array that lies in a buffer, at the positions of the view.
struct BufferView {
  BufferId buffer;
  StridedView view;
};

/// [batch, m, k] times [batch, k, n]. The target is a dense [batch, m, n].
struct ProductCall {
  BufferView a, b;
  /// Holds n elements of the target's dtype, which are added to each row.
  std::optional<BufferId> bias{};
};

/// Which elements dropout keeps: each with the probability `keep`, by its position alone.
struct DropoutDraw {
  /// Holds the number of the training step, as one uint32.
  BufferId step;
  std::uint32_t stream;
  std::uint64_t seed;
  double keep;
};

/// The Attention op or its gradient. Every view has three axes of heads, and then a matrix.
struct AttentionCall {
  struct Backward {
    BufferView dy;
    /// The gradients of the keys and values. Their buffers get a term for each group, as their
    /// outermost axis.
    BufferView dk{}, dv{};
    /// The forward pass's result; set if the call has `sums`.
    std::optional<BufferView> y{};
  };

  BufferView queries, keys, values;
  /// The bias is float32, with its columns along memory.
  std::optional<BufferView> bias;
  double scale;
  bool causal;
  std::optional<DropoutDraw> dropout;
  std::optional<Backward> backward{};
  /// y, or the gradient of the queries. It lies in the job's target.
  BufferView result{};
  /// The op's sums, which the forward pass writes and the backward pass reads.
  std::optional<BufferId> sums{};
  /// Scratch memory, if the back end's algorithm needs some.
  std::optional<BufferId> workspace{};
  /// The queries of a head are cut into blocks, and those are dealt out to the groups.
  std::int64_t blockRows = 0, groups = 1;
};

/// The three tensors of the convolution y = x * w.
enum class ConvolutionTensor : std::uint8_t { X, W, Y };

/// Computes y, or the gradient of x or of w from that of y. The views have the logical shapes
/// [N, C, spatial...] and [outputs, inputs, cells...], so their strides give the layouts.
struct ConvolutionCall {
  /// The tensor whose buffer is the job's target.
  ConvolutionTensor computed;
  BufferView x, w, y;
  Window window;
  std::int64_t groups;
  /// Scratch memory, if the back end's algorithm needs some.
  std::optional<BufferId> workspace{};
};

/// Fills the target with bools, which are true where an element is kept.
struct DropoutMaskCall {
  DropoutDraw draw;
};

/// Finds the k largest or smallest keys along the middle axis of [outer, size, inner]. The target
/// gets their int64 positions on that axis, as [outer, k, inner].
struct TopKCall {
  /// Holds float64, int64 or uint64.
  BufferId keys;
  std::int64_t outer, size, inner, k;
  bool smallest;
};

/// Running sums or products along the middle axis of [outer, size, inner].
struct ScanCall {
  BufferId input;
  /// Add or Mul.
  Op combine;
  std::int64_t outer, size, inner;
  bool reverse;
  /// Whether each total leaves out the element at its own position.
  bool exclusive;
};

/// Makes the step fail, because it indexes an axis of size 0. The target is left as it is.
struct EmptyAxisErrorCall {};

using LibraryCall = std::variant<ProductCall, AttentionCall, ConvolutionCall, DropoutMaskCall,
                                 TopKCall, ScanCall, EmptyAxisErrorCall>;

/// The buffers that the call needs besides its job's target.
llvm::SmallVector<BufferId> operandsOf(const LibraryCall &call);

} // namespace gradfuse::loops
