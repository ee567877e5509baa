/* The instructions that kernels use and CUDA C++ has no plain name for. They need compute capability
 * 8.0. A compiler other than nvcc has to supply these functions. */
#if !defined(MODEL_GRADFUSE_PTX_CUH) && defined(__CUDACC__)
#define MODEL_GRADFUSE_PTX_CUH

#include <stdint.h>

#define GF_PTX static __device__ __forceinline__ __attribute__((unused))

/* Rounds two floats to 16 bits each. The first goes into the lower half. */
template <bool IsBFloat> GF_PTX uint32_t gf_round_pair(float low, float high) {
  uint32_t pair;
  if (IsBFloat)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

GF_PTX float gf_widen_f16(uint16_t bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

/* Within two units in the last place, and zero in place of a subnormal number. */
GF_PTX float gf_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/* A warp adds the product of 16 x 16 and 16 x 8 floats of 16 bits to 16 x 8 sums. */
template <bool IsBFloat>
GF_PTX void gf_multiply_tiles(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define GF_MMA(type)                                                                               \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                               \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                            \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                 \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if (IsBFloat)
    GF_MMA("bf16");
  else
    GF_MMA("f16");
}

/* A warp loads four matrices of 8 x 8 from shared memory. Each thread names one of their rows. */
template <bool Transposes> GF_PTX void gf_load_matrices(uint32_t (&to)[4], const uint16_t *row) {
#define GF_LDMATRIX(option)                                                                        \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                                \
               : "r"((uint32_t)__cvta_generic_to_shared(row)))
  if (Transposes)
    GF_LDMATRIX(".trans");
  else
    GF_LDMATRIX("");
}

/* Starts a copy of 4 or 16 bytes to shared memory. Unless `exists`, it writes zeros. */
template <int Bytes> GF_PTX void gf_start_copy(void *to, const void *from, bool exists) {
#define GF_CP_ASYNC(cache)                                                                         \
  asm volatile("cp.async." cache ".shared.global [%0], [%1], %2, %3;"                              \
               :                                                                                   \
               : "r"((uint32_t)__cvta_generic_to_shared(to)), "l"(from), "n"(Bytes),               \
                 "r"(exists ? Bytes : 0)                                                           \
               : "memory")
  if constexpr (Bytes == 16)
    GF_CP_ASYNC("cg");
  else
    GF_CP_ASYNC("ca");
}

/* Waits for the copies that this thread has started. */
GF_PTX void gf_await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

#endif
