/* The kernels that are no loop nests, and the same for every model. */
#include "MODEL_device.cuh"

enum { GF_THREADS = 256, GF_DRAWS = 16 };

GF_GLOBAL(GF_THREADS) gf_draw_mask(uint8_t *mask, int64_t count, gf_dropout dropout) {
  const int64_t first = ((int64_t)blockIdx.x * GF_THREADS + threadIdx.x) * GF_DRAWS;
  if (first >= count)
    return;
  gf_vector<uint8_t, GF_DRAWS> kept;
  GF_UNROLL
  for (int i = 0; i < GF_DRAWS; i += 4) {
    const uint32_t bits = gf_draw_four(dropout, *dropout.step, (uint64_t)(first + i) / 4);
    GF_UNROLL
    for (int bit = 0; bit < 4; ++bit)
      kept.at[i + bit] = bits >> bit & 1;
  }
  if (first + GF_DRAWS <= count)
    return gf_store(mask + first, kept);
  GF_UNROLL
  for (int i = 0; i < GF_DRAWS; ++i)
    if (first + i < count)
      mask[first + i] = kept.at[i];
}

void gf_dropout_mask(gf_context *context, uint8_t *mask, int64_t count, gf_dropout dropout) {
  const int64_t of_block = GF_THREADS * GF_DRAWS;
  gf_launch(context, gf_draw_mask, (count + of_block - 1) / of_block, GF_THREADS, 0, mask, count,
            dropout);
}

/* A block finds the winners of one line in turn: each is the best that comes after the last. */
GF_GLOBAL(GF_THREADS) gf_rank(const gf_key *keys, char kind, int64_t size, int64_t inner, int64_t k, int smallest,
            int64_t *indices) {
  const int64_t outer = blockIdx.x / inner, lane = blockIdx.x % inner;
  const gf_key *const line = keys + outer * size * inner + lane;
  /* Ties go by index. */
  const auto comes_after = [=](int64_t i, int64_t j) {
    const int order = gf_order_keys(kind, line[i * inner], line[j * inner]);
    return order == 0 ? i > j : (order > 0) == (smallest != 0);
  };
  const auto better = [=](int64_t i, int64_t j) {
    return i < 0 || (j >= 0 && comes_after(i, j)) ? j : i;
  };
  int64_t last = -1;
  for (int64_t place = 0; place < k; ++place) {
    int64_t best = -1;
    for (int64_t i = threadIdx.x; i < size; i += GF_THREADS)
      if (last < 0 || comes_after(i, last))
        best = better(best, i);
    last = gf_join_team<GF_THREADS>(best, better);
    if (threadIdx.x == 0)
      indices[(outer * k + place) * inner + lane] = last;
  }
}

void gf_top_k(gf_context *context, const void *keys, char kind, int64_t outer, int64_t size,
              int64_t inner, int64_t k, int smallest, int64_t *indices) {
  gf_launch(context, gf_rank, outer * inner, GF_THREADS, GF_THREADS / 32 * sizeof(int64_t),
            (const gf_key *)keys, kind, size, inner, k, smallest, indices);
}

/* Some tensors of floats, as 16-bit words. The last word of each element holds its exponent. */
enum { GF_MOST_SUSPECTS = 96, GF_WORDS_OF_BLOCK = GF_THREADS * 64 };
struct gf_suspects {
  struct {
    const uint16_t *words;
    int64_t count, first_block;
    uint16_t exponent, words_of_element;
  } tensors[GF_MOST_SUSPECTS];
  int count;
};

GF_GLOBAL(GF_THREADS) gf_search(const __grid_constant__ gf_suspects suspects, gf_report *report) {
  int index = 0;
  while (index + 1 < suspects.count && suspects.tensors[index + 1].first_block <= blockIdx.x)
    ++index;
  const auto tensor = suspects.tensors[index];
  const int last = tensor.words_of_element - 1;
  const auto is_flaw = [&](uint16_t word, int64_t position) {
    return (position & last) == last && (word & tensor.exponent) == tensor.exponent;
  };
  bool found = false;
  GF_UNROLL
  for (int turn = 0; turn < GF_WORDS_OF_BLOCK; turn += GF_THREADS * 8) {
    const int64_t first = (blockIdx.x - tensor.first_block) * GF_WORDS_OF_BLOCK + turn + threadIdx.x * 8;
    if (first + 8 <= tensor.count) {
      const auto words = gf_load<8>(tensor.words + first);
      GF_UNROLL
      for (int i = 0; i < 8; ++i)
        found |= is_flaw(words.at[i], i);
    } else {
      for (int64_t i = first; i < tensor.count; ++i)
        found |= is_flaw(tensor.words[i], i);
    }
  }
  if (found)
    atomicExch(&report->is_not_finite, 1);
}

static uint16_t gf_exponent_of(const char *dtype) {
  if (strcmp(dtype, "F32") == 0 || strcmp(dtype, "BF16") == 0)
    return 0x7f80;
  return strcmp(dtype, "F16") == 0 ? 0x7c00 : strcmp(dtype, "F64") == 0 ? 0x7ff0 : 0;
}

void gf_look_for_flaws(MODEL_model *model, const MODEL_tensor *const *tensors, size_t count) {
  model->context.stream = model->stream;
  for (size_t next = 0; next < count;) {
    gf_suspects suspects = {};
    int64_t blocks = 0;
    for (; next < count && suspects.count < GF_MOST_SUSPECTS; ++next) {
      const gf_port *port = &model->plan.ports[tensors[next] - model->tensors];
      const gf_shape *shape = model->states[tensors[next] - model->tensors].shape;
      if (gf_exponent_of(port->dtype) == 0)
        continue;
      suspects.tensors[suspects.count++] = {(const uint16_t *)gf_address(model, shape->place),
                                            shape->bytes / 2, blocks, gf_exponent_of(port->dtype),
                                            (uint16_t)(port->element_bytes / 2)};
      blocks += (shape->bytes / 2 + GF_WORDS_OF_BLOCK - 1) / GF_WORDS_OF_BLOCK;
    }
    gf_launch(&model->context, gf_search, blocks, GF_THREADS, 0, suspects,
              model->context.reporter.report);
  }
}
