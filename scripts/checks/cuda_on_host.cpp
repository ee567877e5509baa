/// Runs a CUDA kernel on x86-64, a block at a time, with a fiber for each thread.
///
/// The kernel is compiled with -fsanitize=thread but linked to the hooks at the end of this file,
/// which so see every load and store. They stop the launch at an access that is out of bounds or
/// misaligned, and at a race: two threads use an element with no barrier between them, and one of
/// them changes it. The lanes of a warp are not assumed to run in step.
#include "cuda_on_host.h"

#include "../../test/cuda/host/Fiber.h"

#include <string>
#include <sys/mman.h>
#include <vector>

/// An argument of the kernel, or one of its shared arrays.
struct Buffer {
  const char *name;
  /// The caller's copy of an argument; null for a shared array.
  char *data;
  size_t bytes;
  size_t elementBytes;
};

using Kernel = void (*)(char **buffers);

Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned warpSize = 32;
constexpr size_t stackBytes = 64 * 1024 + 64; // The odd part spreads the stacks over the cache.
/// Each buffer lies in the middle of an address range so wide that no 32-bit index leaves it.
constexpr size_t rangeBytes = size_t{1} << 35;
constexpr unsigned severalThreads = ~0U, atomicUpdate = ~1U;

enum class Access { Read, Write, Atomic };
enum class State { Ready, AtBarrier, Done };

/// Who used an element. A new phase begins with each block and after each barrier; 0 is never.
struct Use {
  unsigned phase = 0, thread = 0;
};

struct History {
  Use read, write;
};

struct Fiber {
  void *stackPointer;
  Dim3 index;
  State state;
  /// What the thread offered to its latest shuffles. A lane can be one shuffle ahead of another.
  uint64_t offered[2];
};

/// A store that races unless it leaves the element as it was, which only shows after the hook.
struct SuspectStore {
  size_t buffer;
  char *address;
  std::string before;
};

struct Launch {
  Kernel kernel;
  std::vector<Buffer> buffers;
  char *ranges;
  std::vector<char *> addresses;
  std::vector<std::vector<History>> histories;
  std::vector<Fiber> fibers;
  std::vector<SuspectStore> suspects;
  void *scheduler;
  unsigned thread, round, phase, firstPhaseOfBlock;
  std::string fault;
} current; // The hooks take no context.

void yield(State state) {
  Fiber &fiber = current.fibers[current.thread];
  fiber.state = state;
  switchFiber(&fiber.stackPointer, current.scheduler);
}

void stop(const char *what, size_t buffer, const char *address) {
  const Buffer &b = current.buffers[buffer];
  char text[512];
  snprintf(text, sizeof text, "%s element %td of %zu in %s, by thread %u of block (%u, %u, %u)",
           what, (address - current.addresses[buffer]) / std::ptrdiff_t(b.elementBytes),
           b.bytes / b.elementBytes, b.name, current.thread, blockIdx.x, blockIdx.y, blockIdx.z);
  current.fault = text;
  yield(State::Done);
}

void judgeSuspects() {
  for (const SuspectStore &store : current.suspects)
    if (memcmp(store.address, store.before.data(), store.before.size()) != 0)
      stop("racing write of", store.buffer, store.address);
  current.suspects.clear();
}

/// Whether nothing orders `use` before what the running thread does now.
bool isConcurrent(Use use, const Buffer &buffer) {
  if (use.phase == current.phase)
    return use.thread != current.thread;
  return buffer.data && use.phase != 0 && use.phase < current.firstPhaseOfBlock;
}

void observe(void *pointer, size_t bytes, size_t alignment, Access access) {
  char *address = static_cast<char *>(pointer);
  size_t index = (uintptr_t(address) - uintptr_t(current.ranges)) / rangeBytes;
  if (index >= current.buffers.size())
    return;
  // A copy of a struct announces its store and then its load, before it makes either.
  if (access != Access::Read)
    judgeSuspects();
  const Buffer &buffer = current.buffers[index];
  size_t offset = address - current.addresses[index];
  if (offset >= buffer.bytes || offset + bytes > buffer.bytes)
    stop(access == Access::Read ? "out-of-bounds read of" : "out-of-bounds write of", index,
         address);
  if (offset & (alignment - 1))
    stop("misaligned access to", index, address);

  History *history = &current.histories[index][offset >> __builtin_ctzl(buffer.elementBytes)];
  for (char *end = address + bytes; address < end; address += buffer.elementBytes, ++history) {
    bool written = isConcurrent(history->write, buffer), read = isConcurrent(history->read, buffer);
    if (access == Access::Read) {
      if (written)
        stop("racing read of", index, address);
      history->read =
          read ? Use{history->read.phase, severalThreads} : Use{current.phase, current.thread};
    } else if (access == Access::Write) {
      if (written || read)
        current.suspects.push_back({index, address, {address, buffer.elementBytes}});
      history->write = {current.phase, current.thread};
    } else {
      if (read || (written && history->write.thread != atomicUpdate))
        stop("racing atomic update of", index, address);
      history->write = {current.phase, atomicUpdate};
    }
  }
}

void runThread() {
  current.kernel(current.addresses.data());
  judgeSuspects();
  yield(State::Done);
}

/// Runs the lanes in turn, each up to its next shuffle, until all wait at a barrier or are done.
void runWarp(unsigned first) {
  for (bool ready = true; ready; ++current.round) {
    ready = false;
    for (unsigned t = first; t < first + warpSize && t < current.fibers.size(); ++t) {
      Fiber &fiber = current.fibers[t];
      if (fiber.state != State::Ready || !current.fault.empty())
        continue;
      current.thread = t;
      threadIdx = fiber.index;
      switchFiber(&current.scheduler, fiber.stackPointer);
      ready |= fiber.state == State::Ready;
    }
  }
}

Dim3 unflatten(size_t index, Dim3 dims) {
  return {unsigned(index % dims.x), unsigned(index / dims.x % dims.y),
          unsigned(index / dims.x / dims.y)};
}

void runBlock(char *stacks) {
  // Shared memory starts as NaNs, so that a use of what no thread wrote shows in the results.
  for (size_t i = 0; i < current.buffers.size(); ++i)
    if (!current.buffers[i].data)
      memset(current.addresses[i], 0xff, current.buffers[i].bytes);
  for (size_t t = 0; t < current.fibers.size(); ++t) {
    current.fibers[t] = {newFiber(stacks + (t + 1) * stackBytes, runThread),
                         unflatten(t, blockDim),
                         State::Ready,
                         {}};
  }
  current.firstPhaseOfBlock = current.phase + 1;
  for (bool waiting = true; waiting && current.fault.empty();) {
    ++current.phase;
    for (unsigned first = 0; first < current.fibers.size(); first += warpSize)
      runWarp(first);
    waiting = false;
    for (Fiber &fiber : current.fibers)
      if (fiber.state == State::AtBarrier) {
        fiber.state = State::Ready;
        waiting = true;
      }
  }
}

char *reserve(size_t bytes, int protection) {
  void *memory = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    perror("mmap");
    abort();
  }
  return static_cast<char *>(memory);
}

} // namespace

extern "C" {

/// Returns the first fault, or an empty text.
const char *launch(Kernel kernel, const Buffer *buffers, size_t count, Dim3 grid, Dim3 block) {
  current = {kernel, {buffers, buffers + count}, reserve(count * rangeBytes, PROT_NONE)};
  for (size_t i = 0; i < count; ++i) {
    char *address = current.ranges + i * rangeBytes + rangeBytes / 2;
    mprotect(address, buffers[i].bytes, PROT_READ | PROT_WRITE);
    if (buffers[i].data)
      memcpy(address, buffers[i].data, buffers[i].bytes);
    current.addresses.push_back(address);
    current.histories.emplace_back(buffers[i].bytes / buffers[i].elementBytes);
  }
  gridDim = grid;
  blockDim = block;
  current.fibers.resize(size_t{block.x} * block.y * block.z);
  char *stacks = reserve(current.fibers.size() * stackBytes, PROT_READ | PROT_WRITE);
  for (size_t b = 0; b < size_t{grid.x} * grid.y * grid.z && current.fault.empty(); ++b) {
    blockIdx = unflatten(b, grid);
    runBlock(stacks);
  }
  for (size_t i = 0; i < count; ++i)
    if (buffers[i].data)
      memcpy(buffers[i].data, current.addresses[i], buffers[i].bytes);
  munmap(stacks, current.fibers.size() * stackBytes);
  munmap(current.ranges, count * rangeBytes);
  return current.fault.c_str();
}

void __syncthreads() {
  judgeSuspects();
  yield(State::AtBarrier);
}

uint64_t shuffleDown(uint64_t bits, unsigned delta) {
  judgeSuspects();
  unsigned slot = current.round % 2, source = current.thread + delta;
  bool exists = current.thread % warpSize + delta < warpSize && source < current.fibers.size();
  current.fibers[current.thread].offered[slot] = bits;
  yield(State::Ready);
  return exists ? current.fibers[source].offered[slot] : bits;
}

void noteAtomic(void *address, size_t bytes) { observe(address, bytes, bytes, Access::Atomic); }

#define HOOKS(bytes)                                                                               \
  void __tsan_read##bytes(void *address) { observe(address, bytes, bytes, Access::Read); }         \
  void __tsan_write##bytes(void *address) { observe(address, bytes, bytes, Access::Write); }
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
void __tsan_read_range(void *address, size_t bytes) { observe(address, bytes, 1, Access::Read); }
void __tsan_write_range(void *address, size_t bytes) { observe(address, bytes, 1, Access::Write); }
void __tsan_init() {}
}
