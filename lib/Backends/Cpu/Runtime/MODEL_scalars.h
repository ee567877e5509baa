/* Single elements on the CPU. */
#ifndef MODEL_GRADFUSE_SCALARS_H
#define MODEL_GRADFUSE_SCALARS_H

/* A value that two loops compute must have the same bits in both, whatever the compiler's flags. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif

#include "MODEL_internal.h"

#define GF_SCALAR static inline GF_UNUSED
#define GF_RARE static __attribute__((noinline, unused))
#include "MODEL_arithmetic.h"

/* Floats of 16 bits. */

GF_SCALAR float gf_float_of_bits(uint32_t bits) {
  float x;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
}

GF_SCALAR float gf_widen_bf16(uint16_t bits) { return gf_float_of_bits((uint32_t)bits << 16); }

GF_SCALAR float gf_widen_f16(uint16_t bits) {
  const uint32_t rest = bits & 0x7fffu;
  const float magnitude =
      rest < 0x400 ? (float)rest * 0x1p-24f
                   : gf_float_of_bits((rest << 13) + ((rest < 0x7c00 ? 112u : 224u) << 23));
  return bits >> 15 ? -magnitude : magnitude;
}

GF_SCALAR uint16_t gf_narrow_f16(double x) { return gf_narrow(x, 10); }
GF_SCALAR uint16_t gf_narrow_bf16(double x) { return gf_narrow(x, 7); }

#endif
