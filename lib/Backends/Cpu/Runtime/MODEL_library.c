/* The ops that are no loop nests and no products. */
/* FEATURES */
#include "MODEL_scalars.h"

/* Philox4x32-10 for a few counters at once, which lets the compiler use vectors. The key is the
 * seed, and a counter is (position / 4 in two words, step, stream). */
enum { GF_COUNTERS = 16, GF_DRAWS = 4 * GF_COUNTERS };

static void gf_draw(uint32_t words[4][GF_COUNTERS], uint64_t seed) {
  uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    for (int i = 0; i < GF_COUNTERS; ++i) {
      const uint64_t first = (uint64_t)0xD2511F53 * words[0][i];
      const uint64_t second = (uint64_t)0xCD9E8D57 * words[2][i];
      words[0][i] = (uint32_t)(second >> 32) ^ words[1][i] ^ key0;
      words[1][i] = (uint32_t)second;
      words[2][i] = (uint32_t)(first >> 32) ^ words[3][i] ^ key1;
      words[3][i] = (uint32_t)first;
    }
  }
}

/* The part of a mask from position `first` on, which is a multiple of 4. */
static void gf_draw_mask(uint8_t *mask, int64_t first, int64_t count, gf_dropout dropout) {
  for (int64_t start = 0; start < count; start += GF_DRAWS) {
    uint32_t words[4][GF_COUNTERS];
    for (int i = 0; i < GF_COUNTERS; ++i) {
      words[0][i] = (uint32_t)((first + start) / 4 + i);
      words[1][i] = (uint32_t)(((first + start) / 4 + i) >> 32);
      words[2][i] = dropout.step;
      words[3][i] = dropout.stream;
    }
    gf_draw(words, dropout.seed);
    for (int i = 0; i < GF_DRAWS && start + i < count; ++i)
      mask[start + i] = words[i % 4][i / 4] < dropout.threshold;
  }
}

void gf_dropout_mask(GF_UNUSED gf_context *context, uint8_t *mask, int64_t count,
                     gf_dropout dropout) {
  GF_PARALLEL_FOR
  for (int64_t start = 0; start < count; start += GF_DRAWS)
    gf_draw_mask(mask + start, start, gf_least(count - start, GF_DRAWS), dropout);
}

/* One line of keys, and a heap of indices into it whose top comes last in the result. */
typedef struct gf_ranking {
  const char *keys;
  int64_t *heap, stride;
  char kind;
  int smallest;
} gf_ranking;

/* Ties go by index. */
static int gf_comes_after(const gf_ranking *ranking, int64_t i, int64_t j) {
  gf_key a, b;
  __builtin_memcpy(&a, ranking->keys + 8 * i * ranking->stride, 8);
  __builtin_memcpy(&b, ranking->keys + 8 * j * ranking->stride, 8);
  const int order = gf_order_keys(ranking->kind, a, b);
  return order == 0 ? i > j : (order > 0) == ranking->smallest;
}

/* Puts `index` at `place`, or below it. */
static void gf_sift_down(const gf_ranking *ranking, int64_t size, int64_t place, int64_t index) {
  int64_t *heap = ranking->heap;
  const int64_t stride = ranking->stride;
  for (int64_t child; (child = 2 * place + 1) < size; place = child) {
    child += child + 1 < size && gf_comes_after(ranking, heap[(child + 1) * stride], heap[child * stride]);
    if (!gf_comes_after(ranking, heap[child * stride], index))
      break;
    heap[place * stride] = heap[child * stride];
  }
  heap[place * stride] = index;
}

void gf_top_k(GF_UNUSED gf_context *context, const void *keys, char kind, int64_t outer,
              int64_t size, int64_t inner, int64_t k, int smallest, int64_t *indices) {
  const int64_t lines = k > 0 ? outer * inner : 0;
  GF_PARALLEL_FOR
  for (int64_t line = 0; line < lines; ++line) {
    int64_t *heap = indices + line / inner * k * inner + line % inner;
    const char *line_keys = (const char *)keys + 8 * (line / inner * size * inner + line % inner);
    const gf_ranking ranking = {line_keys, heap, inner, kind, smallest};
    for (int64_t i = k - 1; i >= 0; --i)
      gf_sift_down(&ranking, k, i, i);
    for (int64_t i = k; i < size; ++i)
      if (gf_comes_after(&ranking, heap[0], i))
        gf_sift_down(&ranking, k, 0, i);
    for (int64_t left = k - 1; left > 0; --left) {
      const int64_t displaced = heap[left * inner];
      heap[left * inner] = heap[0];
      gf_sift_down(&ranking, left, 0, displaced);
    }
  }
}

#ifdef GF_HAS_ATTENTION
#include "MODEL_attention.h"
#endif
#ifdef GF_HAS_ONEDNN
#include "MODEL_onednn.h"
#endif
