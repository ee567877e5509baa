/* What kernels are made of: single elements, vectors, totals of several threads, and launches. */
#ifndef MODEL_GRADFUSE_DEVICE_CUH
#define MODEL_GRADFUSE_DEVICE_CUH

#include "MODEL_internal.h"
#include "MODEL_ptx.cuh"

#include <string.h>

#ifdef __NVCC__
/* A model may divide a float by a constant zero, for an infinity. */
#pragma nv_diag_suppress 39
#endif

#define GF_SCALAR static __device__ __forceinline__ GF_UNUSED
#define GF_RARE static __device__ inline GF_UNUSED
/* Without the 1, ptxas would rather spill a register than lose a block of a multiprocessor. */
#define GF_GLOBAL(threads) static __global__ void __launch_bounds__(threads, 1)
#define GF_UNROLL _Pragma("unroll")

/* Each launch says how many bytes its blocks have here. */
extern __shared__ uint4 gf_shared[];

/* Makes the step fail once it has ended. Returns 0, as an index to go on with. */
GF_SCALAR int64_t gf_report_index(gf_reporter context, int64_t index, int64_t size) {
  if (atomicExch(&context.report->has_bad_index, 1) == 0) {
    context.report->kernel = context.kernel;
    context.report->bad_index = index;
    context.report->bad_size = size;
  }
  return 0;
}

#include "MODEL_arithmetic.h"

/* A value that two loops compute must have the same bits in both. These never become part of a
 * fused multiply-add, whatever the compiler's flags. */
GF_SCALAR float gf_times(float a, float b) { return __fmul_rn(a, b); }
GF_SCALAR double gf_times(double a, double b) { return __dmul_rn(a, b); }

GF_SCALAR float gf_widen_bf16(uint16_t bits) { return __uint_as_float((uint32_t)bits << 16); }
GF_SCALAR uint16_t gf_narrow_bf16(float x) { return (uint16_t)(gf_round_pair<true>(0, x) >> 16); }
GF_SCALAR uint16_t gf_narrow_f16(float x) { return (uint16_t)gf_round_pair<false>(x, 0); }
template <class T> GF_SCALAR uint16_t gf_narrow_bf16(T x) { return gf_narrow((double)x, 7); }
template <class T> GF_SCALAR uint16_t gf_narrow_f16(T x) { return gf_narrow((double)x, 10); }

/* Neighbouring elements, which move in accesses of up to 16 bytes. */
template <class T, int Width> struct gf_vector {
  T at[Width];
};

template <size_t Bytes> struct gf_word {
  using type = uint4;
};
template <> struct gf_word<2> {
  using type = uint16_t;
};
template <> struct gf_word<4> {
  using type = uint32_t;
};
template <> struct gf_word<8> {
  using type = uint2;
};

template <int Width, class T> GF_SCALAR gf_vector<T, Width> gf_load(const T *from) {
  using word = typename gf_word<Width * sizeof(T)>::type;
  gf_vector<T, Width> vector;
  word words[sizeof vector / sizeof(word)];
  GF_UNROLL
  for (size_t i = 0; i < sizeof vector / sizeof(word); ++i)
    words[i] = ((const word *)from)[i];
  memcpy(&vector, words, sizeof vector);
  return vector;
}

template <int Width, class T> GF_SCALAR void gf_store(T *to, const gf_vector<T, Width> &vector) {
  using word = typename gf_word<Width * sizeof(T)>::type;
  word words[sizeof vector / sizeof(word)];
  memcpy(words, &vector, sizeof vector);
  GF_UNROLL
  for (size_t i = 0; i < sizeof vector / sizeof(word); ++i)
    ((word *)to)[i] = words[i];
}

/* Gives each thread of a team the total of them all. All threads of the block call it. */
template <int TeamThreads, class T, class Combine>
GF_SCALAR T gf_join_team(T total, Combine combine) {
  GF_UNROLL
  for (int distance = TeamThreads < 32 ? TeamThreads / 2 : 16; distance > 0; distance /= 2)
    total = combine(total, (T)__shfl_xor_sync(~0u, +total, distance));
  if constexpr (TeamThreads > 32) {
    constexpr int warps = TeamThreads / 32;
    T *const of_warps = (T *)gf_shared + threadIdx.x / TeamThreads * warps;
    if (threadIdx.x % 32 == 0)
      of_warps[threadIdx.x / 32 % warps] = total;
    __syncthreads();
    total = of_warps[0];
    GF_UNROLL
    for (int warp = 1; warp < warps; ++warp)
      total = combine(total, of_warps[warp]);
    __syncthreads();
  }
  return total;
}

/* Gives each thread of the first team the totals of its columns over all teams. All threads of the
 * block call it, and each has room for up to 8 totals in shared memory. */
template <int TeamThreads, int Teams, int Count, class T, class Combine>
GF_SCALAR void gf_join_teams(T (&totals)[Count], Combine combine) {
  constexpr int threads = TeamThreads * Teams;
  const int team = threadIdx.x / TeamThreads;
  T *const own = (T *)gf_shared + threadIdx.x;
  GF_UNROLL
  for (int first = 0; first < Count; first += 8) {
    GF_UNROLL
    for (int teams = Teams; teams > 1; teams = (teams + 1) / 2) {
      const int half = (teams + 1) / 2;
      GF_UNROLL
      for (int i = first; i < Count && i < first + 8; ++i)
        if (team >= half && team < teams)
          own[(i - first) * threads] = totals[i];
      __syncthreads();
      GF_UNROLL
      for (int i = first; i < Count && i < first + 8; ++i)
        if (team + half < teams)
          totals[i] = combine(totals[i], own[(i - first) * threads + half * TeamThreads]);
    }
    __syncthreads();
  }
}

/* Philox4x32-10. The key is the seed, and the counter is (position / 4 in two words, step, stream).
 * Bit i of the result says whether dropout keeps the element at 4 * counter + i. */
GF_SCALAR uint32_t gf_draw_four(const gf_dropout &dropout, uint32_t step, uint64_t counter) {
  uint32_t a = (uint32_t)counter, b = (uint32_t)(counter >> 32), c = step, d = dropout.stream;
  uint32_t key0 = (uint32_t)dropout.seed, key1 = (uint32_t)(dropout.seed >> 32);
  GF_UNROLL
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const uint64_t first = (uint64_t)0xD2511F53 * a, second = (uint64_t)0xCD9E8D57 * c;
    a = (uint32_t)(second >> 32) ^ b ^ key0;
    b = (uint32_t)second;
    c = (uint32_t)(first >> 32) ^ d ^ key1;
    d = (uint32_t)first;
  }
  const uint64_t limit = dropout.threshold;
  return (uint32_t)((a < limit) | (b < limit) << 1 | (c < limit) << 2 | (d < limit) << 3);
}

template <class... Parameters, class... Arguments>
static void gf_launch(gf_context *context, void (*kernel)(Parameters...), int64_t blocks,
                      int threads, size_t shared_bytes, Arguments... arguments) {
  const size_t most_bytes_by_default = 48 << 10;
  if (context->is_planning && shared_bytes > most_bytes_by_default)
    GF_TRY(context, cudaFuncSetAttribute, (const void *)kernel,
           cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shared_bytes);
  if (context->is_planning || context->problem[0] || blocks == 0)
    return;
  cudaLaunchConfig_t launch = {};
  launch.gridDim = dim3((unsigned)blocks);
  launch.blockDim = dim3((unsigned)threads);
  launch.dynamicSmemBytes = shared_bytes;
  launch.stream = context->stream;
  GF_TRY(context, cudaLaunchKernelEx, &launch, kernel, arguments...);
}

#endif
