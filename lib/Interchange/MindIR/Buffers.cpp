#include "MindIR/Buffers.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::mindir {

Value Buffers::allocated(const Value &value) {
  return mapLeaves(value, [&](const Value &leaf) {
    return leaf.isTensor() && !leaf.as<Variable>() && leaf.buffer() == 0 ? allocatedInput(leaf)
                                                                         : leaf;
  });
}

Value Buffers::allocatedInput(const Value &input) {
  const BufferId id = nextId();
  buffers_.push_back({id, id});
  return input.inBuffer(id);
}

Value Buffers::viewsOf(const Value &base, const Value &results, Monad now) {
  const BufferId first = nextId();
  const Buffer view{base.buffer() != 0 ? buffers_[base.buffer()].owner : first, first, now.time,
                    base.buffer() != 0 ? buffers_[base.buffer()].viewsWeight
                                       : base.as<Variable>() != nullptr};
  return mapLeaves(results, [&](const Value &leaf) {
    buffers_.push_back(view);
    return leaf.inBuffer(nextId() - 1);
  });
}

Value Buffers::read(const Value &value, Monad when) const {
  return log_.empty() ? value
                      : mapLeaves(value, [&](const Value &leaf) { return readTensor(leaf, when); });
}

Value Buffers::readTensor(const Value &tensor, Monad when) const {
  const Buffer &buffer = buffers_[tensor.buffer()];
  const auto found = writes_.find(buffer.owner);
  if (found == writes_.end())
    return tensor;
  const std::vector<Write> &writes = found->second;
  const auto later =
      llvm::partition_point(writes, [&](const Write &write) { return write.time <= when.time; });
  for (const Write &write : llvm::reverse(llvm::make_range(writes.begin(), later))) {
    if (write.time <= buffer.time)
      break;
    if (write.buffer == tensor.buffer() && !write.contents.isNone())
      return write.contents.inBuffer(write.buffer);
    if (write.buffer == tensor.buffer() ||
        buffers_[write.buffer].firstSibling != buffer.firstSibling)
      fail("a tensor is read after an in-place op changed it {}; compute a new tensor instead, as "
           "in `y = y + x`",
           write.contents.isNone() ? "in a branch" : "through another view");
  }
  return tensor;
}

Value Buffers::write(Block &block, const Value &target, const Value &contents) {
  if (target.buffer() == 0 && target.as<Variable>()) {
    block.write(*target.as<Variable>(), block.tensorOf(contents));
    return target;
  }
  if (buffers_[target.buffer()].viewsWeight)
    fail("it overwrites a view of a Parameter; assign to the whole Parameter instead");
  const BufferId id = allocated(target).buffer();
  record(block, id, contents);
  return contents.inBuffer(id);
}

void Buffers::record(Block &block, BufferId buffer, const Value &contents) {
  writes_[buffers_[buffer].owner].push_back({block.tick(), buffer, contents});
  log_.push_back(buffer);
}

Value Buffers::inArm(Block &arm, llvm::function_ref<Value()> import,
                     std::vector<BufferId> &written) {
  const std::size_t writesBefore = log_.size();
  const BufferId firstOwn = nextId();
  const Value names = import();
  Value result = read(names, arm.now());
  for (; log_.size() > writesBefore; log_.pop_back()) {
    const BufferId owner = buffers_[log_.back()].owner;
    writes_[owner].pop_back();
    if (owner < firstOwn)
      written.push_back(log_.back());
  }
  return result;
}

void Buffers::forget(Block &block, llvm::ArrayRef<BufferId> buffers) {
  for (const BufferId buffer : buffers)
    record(block, buffer, {});
}

} // namespace gradfuse::mindir
