// Runs a kernel a block at a time, with a fiber for each thread. One warp after another runs as far
// as it can, and blocks, warps and lanes come in a seeded order. So a missing barrier, or a block
// that counts on another, gives wrong numbers.
#include "Fiber.h"
#include "Host.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

/// The least that a device of compute capability 8 or more lets a block have.
constexpr std::size_t mostSharedBytes = 99 << 10;
/// The runtime's name for shared memory. What follows a block's part shows whether it was touched.
// NOLINTNEXTLINE(readability-identifier-naming,modernize-avoid-c-arrays)
uint4 gf_shared[mostSharedBytes / sizeof(uint4) + 64];

namespace host {
namespace {

constexpr unsigned lanes = 32, mostThreads = 1024;
constexpr std::size_t stackBytes =
    (128 << 10) + 64; // The odd part spreads the stacks over the cache.

enum class State { Ready, InExchange, AtBarrier, Done };

struct PendingCopy {
  void *to;
  const void *from;
  std::size_t bytes;
};

struct Thread {
  void *stackPointer = nullptr;
  State state = State::Ready;
  const char *instruction = nullptr;
  unsigned exchanges = 0;
  std::vector<PendingCopy> copies{};
};

/// A lane can be one exchange ahead of another, so each warp has two sets of offers.
using Offers = std::array<std::array<char, lanes * mostOfferedBytes>, 2>;

struct Block {
  const KernelCall *call = nullptr;
  std::size_t sharedBytes = 0;
  std::vector<Thread> threads;
  std::array<Offers, mostThreads / lanes> offers{};
  void *scheduler = nullptr;
} running;

std::map<const void *, std::size_t> raisedSharedLimits;

void yield(State state) {
  Thread &thread = running.threads[threadIdx.x];
  thread.state = state;
  switchFiber(&thread.stackPointer, running.scheduler);
}

void runThread() {
  running.call->run();
  yield(State::Done);
}

/// Runs the warp until each of its lanes is at a barrier or done.
void runWarp(unsigned warp, const std::vector<unsigned> &laneOrder) {
  Thread *const first = &running.threads[std::size_t{warp} * lanes];
  while (true) {
    unsigned exchanging = 0;
    for (const unsigned lane : laneOrder) {
      threadIdx.x = warp * lanes + lane;
      if (first[lane].state == State::Ready)
        switchFiber(&running.scheduler, first[lane].stackPointer);
      exchanging += first[lane].state == State::InExchange ? 1 : 0;
    }
    if (exchanging == 0)
      return;
    for (Thread *each = first; each < first + lanes; ++each) {
      if (exchanging < lanes || std::strcmp(each->instruction, first->instruction) != 0)
        fault("the lanes of a warp do not all reach an instruction that needs them all");
      each->state = State::Ready;
    }
  }
}

void runBlock() {
  static char *const stacks = static_cast<char *>(std::aligned_alloc(64, mostThreads * stackBytes));
  auto *const shared = reinterpret_cast<unsigned char *>(gf_shared);
  constexpr std::size_t guardBytes = 1024;
  // Shared memory starts as NaNs, so that a use of what no thread wrote shows in the results.
  std::memset(shared, 0xff, running.sharedBytes + guardBytes);
  setPoisoned(shared + running.sharedBytes, guardBytes, true);
  running.threads.resize(blockDim.x);
  for (std::size_t index = 0; index < blockDim.x; ++index)
    running.threads[index] = {newFiber(stacks + (index + 1) * stackBytes, runThread)};
  const std::vector<unsigned> laneOrder = shuffled(lanes);
  for (std::size_t waiting = 1; waiting > 0;) {
    for (const unsigned warp : shuffled(blockDim.x / lanes))
      runWarp(warp, laneOrder);
    waiting = 0;
    for (Thread &thread : running.threads) {
      waiting += thread.state == State::AtBarrier ? 1 : 0;
      thread.state = State::Ready;
    }
    if (waiting != 0 && waiting != blockDim.x)
      fault("some threads of a block have ended, while others wait at a barrier");
  }
  setPoisoned(shared + running.sharedBytes, guardBytes, false);
  if (std::count(shared + running.sharedBytes, shared + running.sharedBytes + guardBytes, 0xff) !=
      guardBytes)
    fault("a block has written past its shared memory");
}

} // namespace

void fault(const char *what) {
  std::fprintf(stderr, "host-nvcc: %s (thread %u of block %u)\n", what, threadIdx.x, blockIdx.x);
  std::abort();
}

std::mt19937 &generator() {
  const char *seed = std::getenv("HOST_CUDA_SEED");
  static std::mt19937 numbers(seed != nullptr ? std::atoi(seed) : 0);
  return numbers;
}

std::vector<unsigned> shuffled(std::size_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), generator());
  return order;
}

void waitAtBarrier() { yield(State::AtBarrier); }

const char *exchange(const char *instruction, const void *offer, std::size_t bytes) {
  Thread &thread = running.threads[threadIdx.x];
  char *all = running.offers[threadIdx.x / lanes][thread.exchanges++ % 2].data();
  std::memcpy(all + threadIdx.x % lanes * mostOfferedBytes, offer, bytes);
  thread.instruction = instruction;
  yield(State::InExchange);
  return all;
}

void requireShared(const void *start, std::size_t alignment) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(start) - reinterpret_cast<std::uintptr_t>(gf_shared);
  if (offset >= running.sharedBytes || offset % alignment != 0)
    fault("an address is not in the block's shared memory, or not aligned");
}

void startCopy(void *to, const void *from, std::size_t bytes) {
  requireShared(to, bytes);
  if (from != nullptr &&
      (!isOnDevice(from, bytes) || reinterpret_cast<std::uintptr_t>(from) % bytes != 0))
    fault("the source of a copy is not on the device, or not aligned");
  // From now on the old content may be gone.
  std::memset(to, 0xff, bytes);
  running.threads[threadIdx.x].copies.push_back({to, from, bytes});
}

void finishCopies() {
  std::vector<PendingCopy> &copies = running.threads[threadIdx.x].copies;
  for (const auto &[to, from, bytes] : copies)
    from != nullptr ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
  copies.clear();
}

void requireArgumentOnDevice(const void *pointer) {
  if (pointer != nullptr && !isOnDevice(pointer, 0))
    fault("a kernel gets a pointer that is not the device's");
}

cudaError_t launch(const cudaLaunchConfig_t &config, const void *kernel, KernelCall *call) {
  const std::shared_ptr<const KernelCall> owned(call);
  const dim3 grid = config.gridDim, block = config.blockDim;
  if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 || block.x > mostThreads)
    return refuse(cudaErrorInvalidConfiguration, "a launch has too few or too many threads");
  if (grid.y * grid.z * block.y * block.z != 1 || block.x % lanes != 0)
    fault("only launches of whole warps along x are imitated");
  if (config.dynamicSmemBytes > raisedSharedLimits.try_emplace(kernel, 48 << 10).first->second)
    return refuse(cudaErrorInvalidValue, "a launch asks for more shared memory than it may have");
  enqueue(config.stream, [=] {
    gridDim = grid;
    blockDim = block;
    running.call = owned.get();
    running.sharedBytes = config.dynamicSmemBytes;
    for (const unsigned index : shuffled(grid.x)) {
      blockIdx.x = index;
      runBlock();
    }
  });
  return cudaSuccess;
}

} // namespace host

cudaError_t cudaFuncSetAttribute(const void *func, cudaFuncAttribute attr, int value) {
  if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize || value > int{mostSharedBytes})
    return host::refuse(cudaErrorInvalidValue, "a kernel cannot have that attribute");
  host::raisedSharedLimits[func] = value;
  return cudaSuccess;
}
