/// The part of CUDA that AKG's kernels and its reduce library use, for a host compiler.
/// cuda_on_host.cpp implements what is only declared here.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Dim3 {
  unsigned x, y, z;
};

extern "C" {
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();
/// Offers `bits` to the warp, and returns what the thread `delta` lanes higher offered.
uint64_t shuffleDown(uint64_t bits, unsigned delta);
/// Checks and records an atomic update, which the caller then makes unobserved.
void noteAtomic(void *address, size_t bytes);
}

#define __CUDA_ARCH__ 800
#define __global__
#define __host__
#define __device__
#define __device_builtin__
#define __forceinline__ inline
#define __align__(bytes) alignas(bytes)
#define __launch_bounds__(...)
#define UNOBSERVED __attribute__((no_sanitize("thread"), noinline))

enum cudaError_t { cudaSuccess };
const char *cudaGetErrorString(cudaError_t);

using half = _Float16;
using __half = half;

#define VECTOR_TYPES(name, T)                                                                      \
  struct alignas(2 * sizeof(T)) name##2 {                                                          \
    T x, y;                                                                                        \
  };                                                                                               \
  struct alignas(16) name##4 {                                                                     \
    T x, y, z, w;                                                                                  \
  };                                                                                               \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                       \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTOR_TYPES(float, float)
VECTOR_TYPES(double, double)
VECTOR_TYPES(int, int)
VECTOR_TYPES(uint, unsigned)

struct alignas(4) half2 {
  half x, y;
};

template <typename To, typename From> To bitCast(From x) { return __builtin_bit_cast(To, x); }
#define __uint_as_float bitCast<float, unsigned>
#define __float_as_uint bitCast<unsigned, float>
#define __int_as_float bitCast<float, int>
#define __longlong_as_double bitCast<double, long long>
#define __double_as_longlong bitCast<long long, double>
#define __ushort_as_half bitCast<half, unsigned short>
#define __half_as_ushort bitCast<unsigned short, half>

inline half __float2half(float x) { return half(x); }
inline half __float2half_rn(float x) { return half(x); }
inline float __half2float(half x) { return x; }
inline half __hadd(half a, half b) { return a + b; }
inline half __hmul(half a, half b) { return a * b; }
inline bool __hgt(half a, half b) { return a > b; }
inline bool __hge(half a, half b) { return a >= b; }
inline bool __hlt(half a, half b) { return a < b; }
inline bool __hle(half a, half b) { return a <= b; }

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
#define __expf expf
#define __logf logf
#define __powf powf
#define __sinf sinf
#define __cosf cosf

#define HALF_FUNCTION(name)                                                                        \
  inline half h##name(half x) { return half(name##f(x)); }
HALF_FUNCTION(exp)
HALF_FUNCTION(log)
HALF_FUNCTION(sqrt)
HALF_FUNCTION(rsqrt)
HALF_FUNCTION(sin)
HALF_FUNCTION(cos)
HALF_FUNCTION(floor)
HALF_FUNCTION(ceil)
HALF_FUNCTION(trunc)
HALF_FUNCTION(rint)

// As on the device, a NaN loses to a number.
#define MIN_AND_MAX(T)                                                                             \
  inline T min(T a, T b) { return a < b || b != b ? a : b; }                                       \
  inline T max(T a, T b) { return a > b || b != b ? a : b; }
MIN_AND_MAX(int)
MIN_AND_MAX(unsigned)
MIN_AND_MAX(long)
MIN_AND_MAX(long long)
MIN_AND_MAX(float)
MIN_AND_MAX(double)

template <typename T> T __ldg(const T *address) { return *address; }

template <typename T> UNOBSERVED T __shfl_down_sync(unsigned /*mask*/, T value, unsigned delta) {
  union {
    uint64_t bits;
    T value;
  } word = {0};
  word.value = value;
  word.bits = shuffleDown(word.bits, delta);
  return word.value;
}

template <typename T> UNOBSERVED T atomicAdd(T *address, T value) {
  noteAtomic(address, sizeof(T));
  T old = *address;
  *address = old + value;
  return old;
}

template <typename T, typename U> UNOBSERVED T atomicCAS(T *address, T expected, U value) {
  noteAtomic(address, sizeof(T));
  T old = *address;
  *address = old == expected ? T(value) : old;
  return old;
}
