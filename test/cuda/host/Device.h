// The part of CUDA C++ that generated code uses, and the functions of MODEL_ptx.cuh, for a host
// compiler. host-nvcc includes this before each .cu file.
#pragma once

#include "Threads.h"

#include <cmath>
#include <cstring>
#include <type_traits>

using std::isfinite, std::isinf, std::isnan;

// The names and signatures are CUDA's and the runtime's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,modernize-avoid-c-arrays)
#undef __global__
#undef __device__
#undef __shared__
#undef __launch_bounds__
#undef __grid_constant__
#define __global__
#define __device__
#define __shared__
#define __launch_bounds__(...)
#define __grid_constant__
#undef __forceinline__
#define __forceinline__ inline

inline void __syncthreads() { host::waitAtBarrier(); }

template <class T> T __shfl_xor_sync(unsigned mask, T value, int distance) {
  if (mask != ~0U)
    host::fault("only shuffles of whole warps are imitated");
  const char *all = host::exchange("shfl", &value, sizeof value);
  std::memcpy(&value, all + ((threadIdx.x % 32) ^ distance) * host::mostOfferedBytes, sizeof value);
  return value;
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const char *all = host::exchange("vote", &vote, sizeof vote);
  unsigned votes = 0;
  for (unsigned lane = 0; lane < 32; ++lane)
    votes |= all[lane * host::mostOfferedBytes] != 0 ? 1U << lane : 0;
  return votes & mask;
}

inline int atomicExch(int *address, int value) {
  const int old = *address;
  *address = value;
  return old;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 32764, "a kernel's parameters are too large");
  const auto check = [](auto argument) {
    if constexpr (std::is_pointer_v<decltype(argument)>)
      host::requireArgumentOnDevice(argument);
  };
  (check(arguments), ...);
  const auto bound = [=] { kernel(arguments...); };
  struct Call final : host::KernelCall {
    explicit Call(decltype(bound) body) : body(body) {}
    void run() const override { body(); }
    decltype(bound) body;
  };
  return host::launch(*config, reinterpret_cast<const void *>(kernel), new Call(bound));
}

template <bool IsBFloat> std::uint32_t gf_round_pair(float low, float high) {
  return host::narrow(low, IsBFloat) | std::uint32_t{host::narrow(high, IsBFloat)} << 16;
}

inline float gf_widen_f16(std::uint16_t bits) { return host::widen(bits, false); }
inline float gf_exp2(float x) { return x < -126 ? 0 : std::exp2(x); }

template <bool IsBFloat>
void gf_multiply_tiles(float (&sums)[4], const std::uint32_t (&a)[4], std::uint32_t b0,
                       std::uint32_t b1) {
  const std::uint32_t b[] = {b0, b1};
  host::multiplyTiles(sums, a, b, IsBFloat);
}

template <bool Transposes> void gf_load_matrices(std::uint32_t (&to)[4], const std::uint16_t *row) {
  host::loadMatrices(to, row, Transposes);
}

template <int Bytes> void gf_start_copy(void *to, const void *from, bool exists) {
  host::startCopy(to, exists ? from : nullptr, Bytes);
}

inline void gf_await_copies() { host::finishCopies(); }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,modernize-avoid-c-arrays)
