// What a kernel needs of the host's stand-in for a GPU. It is included by all generated CUDA, and
// so stays light.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace host {

/// Ends the program, as a fault on the device would end the context.
[[noreturn]] void fault(const char *what);

void waitAtBarrier();

inline constexpr std::size_t mostOfferedBytes = 32;
/// Waits for all lanes of the warp to offer their bytes in the same instruction. Lane i's are then
/// at i * mostOfferedBytes, until this thread's next exchange.
const char *exchange(const char *instruction, const void *offer, std::size_t bytes);

/// The copy takes place only in finishCopies(). Without `from` it writes zeros.
void startCopy(void *to, const void *from, std::size_t bytes);
void finishCopies();
void requireShared(const void *start, std::size_t alignment);

/// A kernel with its arguments.
struct KernelCall {
  virtual ~KernelCall() = default;
  virtual void run() const = 0;
};
/// Takes over `call`.
cudaError_t launch(const cudaLaunchConfig_t &config, const void *kernel, KernelCall *call);
/// Faults unless the pointer is null or the device's.
void requireArgumentOnDevice(const void *pointer);

float widen(std::uint16_t bits, bool isBFloat);
/// Rounds to nearest even.
std::uint16_t narrow(double value, bool isBFloat);
/// The instruction mma.m16n8k16, on 4 sums, 4 registers of the first operand and 2 of the second.
void multiplyTiles(float *sums, const std::uint32_t *a, const std::uint32_t *b, bool isBFloat);
/// The instruction ldmatrix.m8n8.x4.
void loadMatrices(std::uint32_t *to, const std::uint16_t *row, bool transposes);

} // namespace host
