// The tensors that in-place ops overwrite. From MindSpore 2.8 on, `y += x` exports as such an op,
// and later nodes may read the new contents under any name that the tensor has.
//
// Every tensor but a weight gets a buffer, whose number travels with its Value through tuples and
// calls. A write records new contents for the buffer, so the IR stays pure. What a write does to
// another view of the same memory is not worked out, and reading that view is refused.
#pragma once

#include "MindIR/Block.h"

namespace gradfuse::mindir {

class Buffers {
public:
  /// Gives a buffer to each tensor that has none and is no Variable.
  Value allocated(const Value &value);
  /// Gives one to an input, so that an in-place op leaves the caller's data as it is.
  Value allocatedInput(const Value &input);
  /// The results of one op, as views of `base` that do not overlap each other.
  Value viewsOf(const Value &base, const Value &results, Monad now);

  /// What the value's tensors held at that time.
  Value read(const Value &value, Monad when) const;
  /// Returns `target` with its new contents.
  Value write(Block &block, const Value &target, const Value &contents);

  /// Imports an arm of a branch that depends on data, and undoes its writes. Adds the buffers
  /// from outside the arm that it wrote to `written`.
  Value inArm(Block &arm, llvm::function_ref<Value()> import, std::vector<BufferId> &written);
  /// Makes it an error to read those from now on.
  void forget(Block &block, llvm::ArrayRef<BufferId> buffers);

private:
  struct Buffer {
    /// The buffer that owns the memory, and the first of the results of the op that made this one.
    BufferId owner, firstSibling;
    /// A view was computed after the writes up to this time.
    std::int64_t time = 0;
    bool viewsWeight = false;
  };
  struct Write {
    std::int64_t time;
    BufferId buffer;
    /// None if it depends on a branch.
    Value contents;
  };

  BufferId nextId() const { return buffers_.size(); }
  Value readTensor(const Value &tensor, Monad when) const;
  void record(Block &block, BufferId buffer, const Value &contents);

  /// The first stands for no buffer.
  std::vector<Buffer> buffers_{{0, 0}};
  /// By owner, in the order of time.
  llvm::DenseMap<BufferId, std::vector<Write>> writes_;
  /// The buffer of each write, in the order of time.
  std::vector<BufferId> log_;
};

} // namespace gradfuse::mindir
