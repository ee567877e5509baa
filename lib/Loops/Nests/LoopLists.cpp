#include "Nests/LoopLists.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::loops {

std::int64_t turnsOf(const Nest &nest, llvm::ArrayRef<std::size_t> loops) {
  std::int64_t turns = 1;
  for (const std::size_t loop : loops)
    turns *= nest.sizes[loop];
  return turns;
}

LoopList loopsWhere(const Nest &nest, llvm::function_ref<bool(std::size_t)> holds) {
  LoopList loops;
  for (std::size_t loop = 0; loop < nest.sizes.size(); ++loop)
    if (!llvm::is_contained(nest.rowLoops, loop) && holds(loop))
      loops.push_back(loop);
  return loops;
}

LoopList loopsInRow(const Nest &nest) {
  return loopsWhere(nest, [](std::size_t) { return true; });
}

std::vector<const Access *> memoryAccesses(const Nest &nest) {
  std::vector<const Access *> accesses;
  for (const NestValue &value : nest.values)
    if (value.term.readsBuffer())
      accesses.push_back(&value.access);
  for (const NestWrite &write : nest.writes)
    accesses.push_back(&write.access);
  return accesses;
}

bool canVectorize(const Nest &nest, std::size_t loop, const VectorSupport &vectors) {
  const std::vector<bool> varies = nest.varyingAlong(loop);
  const auto moves = [&](const Index &index) -> bool { return varies[index.term]; };
  for (std::size_t id = 0; id < nest.values.size(); ++id) {
    const Term &term = nest.values[id].term;
    if (varies[id] &&
        (!vectors.hasType(term.dtype) || llvm::any_of(term.indices, moves) ||
         (term.kind == Term::Kind::Map &&
          !vectors.hasOp(term.op, nest.values[term.operands.back()].term.dtype, term.dtype))))
      return false;
  }
  return llvm::all_of(nest.writes, [&](const NestWrite &write) {
    const DType dtype = nest.values[write.job.value].term.dtype;
    if (write.job.kind == Job::Kind::Update &&
        (write.access.strides[loop] == 0 || llvm::any_of(write.job.indices, moves)))
      return false;
    return write.job.kind == Job::Kind::Store ? vectors.hasType(dtype) : dtype == DType::Float32;
  });
}

void takeRowsFrom(Nest &nest, const Access &access, std::int64_t length) {
  for (std::size_t loop = 0; loop < nest.sizes.size(); ++loop) {
    const std::int64_t stride = access.strides[loop];
    if (stride > 0 && stride < length && length % stride == 0 &&
        nest.sizes[loop] > length / stride && nest.sizes[loop] % (length / stride) == 0)
      nest.split({loop, length / stride});
  }
  nest.rowLoops =
      loopsWhere(nest, [&](std::size_t loop) { return access.strides[loop] >= length; });
  llvm::stable_sort(nest.rowLoops, [&](std::size_t a, std::size_t b) {
    return access.strides[a] > access.strides[b];
  });
}

} // namespace gradfuse::loops
