/* Attention on 16-bit floats, which never stores its scores. One kernel makes the forward pass. In
 * the backward pass one kernel owns queries and another keys, so that no two blocks add to one
 * gradient, and the order of every sum is fixed.
 *
 * A row's shift and the logarithm of its sum stay apart: beside a mask of -1e38, their sum would lose
 * the logarithm. */
#ifndef MODEL_GRADFUSE_ATTENTION_CUH
#define MODEL_GRADFUSE_ATTENTION_CUH

#include "MODEL_tiles.cuh"

#define GF_LOG2_E 1.44269504f
/* Left to itself, ptxas keeps to the registers that let three blocks share a multiprocessor. */
#define GF_TILE_KERNEL static __global__ void __launch_bounds__(GF_TILE_THREADS)

/* The classes are of gf_heads. Result is that of y, or of the gradient of the queries. */
template <bool IsBFloat, int Heads, bool IsCausal, bool HasBias, bool Drops, class Q, class K,
          class V, class Bias, class Result, class Dy = Q, class Y = Q, class Dk = K, class Dv = V>
struct gf_attention {
  using q = Q;
  using k = K;
  using v = V;
  using bias = Bias;
  using result = Result;
  using dy = Dy;
  using y = Y;
  using dk = Dk;
  using dv = Dv;
  static constexpr bool is_bfloat = IsBFloat, is_causal = IsCausal, has_bias = HasBias, drops = Drops;
  static constexpr int heads = Heads, queries = Q::rows, keys = K::rows;
  static constexpr int depth = ((Q::columns > V::columns ? Q::columns : V::columns) + 15) / 16 * 16;
  static constexpr int64_t all_queries = (int64_t)Heads * queries;

  /* How many strips a warp owns, and how many rows of a tile it takes at once. Registers limit both. */
  static constexpr int forward_strips = depth <= 64 && queries > 64 && !Drops ? 2 : 1;
  static constexpr int forward_step = HasBias && forward_strips > 1 ? 32 : 64;
  static constexpr int backward_step = depth <= 64 ? 32 : 16;

  struct stage {
    gf_tile<depth> first, second;
    /* For each query of the tile, in the kernel that owns keys. */
    float shifts[GF_TILE_ROWS], offsets[GF_TILE_ROWS], deltas[GF_TILE_ROWS];
    /* For each query, a bit for each of 64 keys: whether dropout keeps the weight. */
    uint32_t kept[GF_TILE_ROWS][2];
  };
};

struct gf_attention_data {
  const uint16_t *q, *k, *v;
  const float *bias;
  uint16_t *result;
  float *sums;
  float scale, kept_scale;
  gf_dropout dropout;
  const uint16_t *dy, *y;
  uint16_t *dk, *dv;
  /* For each query the offset of its exponents, and then for each its delta, which is y . dy. */
  float *workspace;
};

/* What a block knows of its head. Scores without a bias are left unscaled. */
template <class A> struct gf_head {
  const gf_attention_data &data;
  int index;

  __device__ __forceinline__ int64_t place_of(int query) const {
    return (int64_t)index * A::queries + query;
  }

  __device__ __forceinline__ float score(float product, int query, int key) const {
    if (!A::has_bias)
      return product;
    query = A::queries % 128 == 0 || query < A::queries ? query : 0;
    key = A::keys % GF_TILE_ROWS == 0 || key < A::keys ? key : 0;
    return fmaf(product, data.scale, A::bias::of(data.bias, index)[query * A::bias::row_stride + key]);
  }

  /* exp(score - shift) 2^offset. Without a bias the shift is part of the offset. */
  __device__ __forceinline__ float power(float score, float shift, float offset) const {
    return gf_exp2(A::has_bias ? fmaf(score - shift, GF_LOG2_E, offset)
                               : fmaf(score, data.scale * GF_LOG2_E, offset));
  }

  /* Draws the bits of 64 queries and 64 keys. */
  __device__ __forceinline__ void draw(typename A::stage &stage, int query, int key) const {
    if (!A::drops)
      return;
    const uint64_t position =
        (uint64_t)place_of(query + threadIdx.x / 2) * A::keys + key + threadIdx.x % 2 * 32;
    uint64_t bits = 0;
    _Pragma("unroll 1")
    for (int i = 0; i < (A::keys % 4 == 0 ? 8 : 9); ++i)
      bits |= (uint64_t)gf_draw_four(data.dropout, *data.dropout.step, position / 4 + i) << 4 * i;
    stage.kept[threadIdx.x / 2][threadIdx.x % 2] = (uint32_t)(bits >> position % 4);
  }

  /* Starts on the keys and values of a tile, for a block whose first query is `query`. */
  __device__ __forceinline__ void fetch_keys(typename A::stage &stage, int query, int key) const {
    stage.first.template fetch<typename A::k>(A::k::of(data.k, index), key);
    stage.second.template fetch<typename A::v>(A::v::of(data.v, index), key);
    draw(stage, query, key);
  }
};

template <class A> GF_SCALAR bool gf_is_kept(const typename A::stage &stage, int query, int key) {
  return !A::drops || (stage.kept[query][key / 32] >> key % 32 & 1);
}

template <class A> GF_SCALAR bool gf_sees(int query, int key) {
  return key < A::keys && (!A::is_causal || key <= query);
}

/* Where the keys end that the queries before `end` can see. */
template <class A> GF_SCALAR int gf_end_of_keys(int end) {
  return A::is_causal && end < A::keys ? end : A::keys;
}

GF_SCALAR float gf_sum_of_row(float x) {
  return gf_join_team<4>(x, [](float a, float b) { return a + b; });
}

template <class A>
GF_TILE_KERNEL gf_attend_forward(const __grid_constant__ gf_attention_data data) {
  constexpr int strips = A::forward_strips, step = A::forward_step;
  const gf_head<A> head{data, (int)(blockIdx.x % A::heads)};
  /* The last queries go first, since under a causal mask they take longest. */
  const int top = (int)((gridDim.x - 1 - blockIdx.x) / A::heads) * 64 * strips;
  const int own = top + (int)threadIdx.x / 32 * 16 * strips;
  const float unit = A::has_bias ? 1 : data.scale;
  gf_factors<strips, A::depth> q;
  gf_sums<A::is_bfloat, strips, A::depth> y;
  float best[2 * strips], total[2 * strips];
  GF_UNROLL
  for (int line = 0; line < 2 * strips; ++line)
    best[line] = -INFINITY, total[line] = 0;

  const auto take = [&](const typename A::stage &stage, int first, int part) {
    const int key = first + part;
    gf_sums<A::is_bfloat, strips, step> weights;
    weights.add_times_rows(q, stage.first, part);
    weights.for_each([&](float &x, int line, int column) {
      x = head.score(x, own + 8 * line + gf_own_row(), key + column);
    });
    if (!gf_sees<A>(own, key + step - 1))
      weights.for_each([&](float &x, int line, int column) {
        x = gf_sees<A>(own + 8 * line + gf_own_row(), key + column) ? x : -INFINITY;
      });
    float shift[2 * strips], shrink[2 * strips];
    GF_UNROLL
    for (int line = 0; line < 2 * strips; ++line)
      shift[line] = best[line];
    weights.for_each([&](float &x, int line, int) { shift[line] = fmaxf(shift[line], x); });
    GF_UNROLL
    for (int line = 0; line < 2 * strips; ++line) {
      const float largest = gf_join_team<4>(shift[line], [](float a, float b) { return fmaxf(a, b); });
      shift[line] = largest == -INFINITY ? 0 : largest;
      shrink[line] = gf_exp2((best[line] - shift[line]) * (unit * GF_LOG2_E));
      best[line] = largest;
      total[line] *= shrink[line];
    }
    y.for_each([&](float &x, int line, int) { x *= shrink[line]; });
    weights.for_each([&](float &x, int line, int column) {
      x = head.power(x, shift[line], A::has_bias ? 0 : -shift[line] * (unit * GF_LOG2_E));
      total[line] += x;
      x = gf_is_kept<A>(stage, own - top + 8 * line + gf_own_row(), part + column) ? x : 0;
    });
    y.add_weighted(weights, stage.second, part);
  };
  gf_stream_tiles<typename A::stage>(
      0, gf_end_of_keys<A>(top + 64 * strips),
      [&](typename A::stage &stage, int first) { head.fetch_keys(stage, top, first); },
      [&] { q.template load<typename A::q>(A::q::of(data.q, head.index), own); },
      [&](const typename A::stage &stage, int first) {
        _Pragma("unroll 1")
        for (int part = 0; part < GF_TILE_ROWS; part += step)
          if (first + part < gf_end_of_keys<A>(own + 16 * strips))
            take(stage, first, part);
      });

  /* A query that sees no key gets zeros. */
  GF_UNROLL
  for (int line = 0; line < 2 * strips; ++line) {
    const int query = own + 8 * line + gf_own_row();
    const float sum = gf_sum_of_row(total[line]);
    if (query < A::queries && gf_own_column() == 0) {
      data.sums[head.place_of(query)] = sum == 0 ? 0 : best[line] * unit;
      data.sums[A::all_queries + head.place_of(query)] = sum == 0 ? INFINITY : logf(sum);
    }
    total[line] = sum == 0 ? 0 : data.kept_scale / sum;
  }
  y.template store<typename A::result>(A::result::of(data.result, head.index), own,
                                       [&](int line) { return total[line]; });
}

template <bool IsBFloat> GF_SCALAR float gf_dot_of_pairs(uint32_t a, uint32_t b) {
  const auto widen = [](uint32_t bits) {
    return IsBFloat ? gf_widen_bf16((uint16_t)bits) : gf_widen_f16((uint16_t)bits);
  };
  return widen(a) * widen(b) + widen(a >> 16) * widen(b >> 16);
}

template <class A>
GF_TILE_KERNEL gf_attend_back_to_queries(const __grid_constant__ gf_attention_data data) {
  constexpr int step = A::backward_step;
  const gf_head<A> head{data, (int)(blockIdx.x % A::heads)};
  const int top = (int)((gridDim.x - 1 - blockIdx.x) / A::heads) * 64;
  const int own = top + (int)threadIdx.x / 32 * 16;
  gf_factors<1, A::depth> q, dy;
  gf_sums<A::is_bfloat, 1, A::depth> dq;
  float shift[2], offset[2], delta[2];

  const auto prepare = [&] {
    gf_factors<1, A::depth> y;
    q.template load<typename A::q>(A::q::of(data.q, head.index), own);
    dy.template load<typename A::dy>(A::dy::of(data.dy, head.index), own);
    y.template load<typename A::y>(A::y::of(data.y, head.index), own);
    GF_UNROLL
    for (int line = 0; line < 2; ++line) {
      const int query = own + 8 * line + gf_own_row();
      const int64_t place = head.place_of(query < A::queries ? query : 0);
      shift[line] = data.sums[place];
      offset[line] = -(data.sums[A::all_queries + place] + (A::has_bias ? 0 : shift[line])) * GF_LOG2_E;
      float sum = 0;
      GF_UNROLL
      for (int i = line; i < A::depth / 4; i += 2)
        sum += gf_dot_of_pairs<A::is_bfloat>(y.at[0][i / 4][i % 4], dy.at[0][i / 4][i % 4]);
      delta[line] = gf_sum_of_row(sum);
      if (query < A::queries && gf_own_column() == 0) {
        data.workspace[place] = offset[line];
        data.workspace[A::all_queries + place] = delta[line];
      }
    }
  };
  const auto take = [&](const typename A::stage &stage, int first, int part) {
    const int key = first + part;
    gf_sums<A::is_bfloat, 1, step> weights, slopes;
    weights.add_times_rows(q, stage.first, part);
    slopes.add_times_rows(dy, stage.second, part);
    slopes.for_each([&](float &x, int line, int column) {
      const bool is_kept = gf_is_kept<A>(stage, own - top + 8 * line + gf_own_row(), part + column);
      x = (!A::drops ? x : is_kept ? x * data.kept_scale : 0) - delta[line];
    });
    weights.for_each([&](float &x, int line, int column) {
      x = head.power(head.score(x, own + 8 * line + gf_own_row(), key + column), shift[line],
                     offset[line]);
    });
    if (!gf_sees<A>(own, key + step - 1))
      weights.for_each([&](float &x, int line, int column) {
        x = gf_sees<A>(own + 8 * line + gf_own_row(), key + column) ? x : 0;
      });
    slopes.multiply_by(weights);
    dq.add_weighted(slopes, stage.first, part);
  };
  gf_stream_tiles<typename A::stage>(
      0, gf_end_of_keys<A>(top + 64),
      [&](typename A::stage &stage, int first) { head.fetch_keys(stage, top, first); }, prepare,
      [&](const typename A::stage &stage, int first) {
        _Pragma("unroll 1")
        for (int part = 0; part < GF_TILE_ROWS; part += step)
          if (first + part < gf_end_of_keys<A>(own + 16))
            take(stage, first, part);
      });
  dq.template store<typename A::result>(A::result::of(data.result, head.index), own,
                                        [&](int) { return data.scale; });
}

/* Here a line is a key, and a column a query. */
template <class A>
GF_TILE_KERNEL gf_attend_back_to_keys(const __grid_constant__ gf_attention_data data) {
  constexpr int step = A::backward_step;
  const gf_head<A> head{data, (int)(blockIdx.x % A::heads)};
  const int top = (int)(blockIdx.x / A::heads) * 64, own = top + (int)threadIdx.x / 32 * 16;
  gf_factors<1, A::depth> k, v;
  gf_sums<A::is_bfloat, 1, A::depth> dk, dv;

  const auto fetch = [&](typename A::stage &stage, int first) {
    stage.first.template fetch<typename A::q>(A::q::of(data.q, head.index), first);
    stage.second.template fetch<typename A::dy>(A::dy::of(data.dy, head.index), first);
    if (const int row = (int)threadIdx.x; row < GF_TILE_ROWS) {
      const bool exists = first + row < A::queries;
      const int64_t place = head.place_of(exists ? first + row : 0);
      if (A::has_bias)
        gf_start_copy<4>(stage.shifts + row, data.sums + place, exists);
      gf_start_copy<4>(stage.offsets + row, data.workspace + place, exists);
      gf_start_copy<4>(stage.deltas + row, data.workspace + A::all_queries + place, exists);
    }
    head.draw(stage, first, top);
  };
  const auto take = [&](const typename A::stage &stage, int first, int part) {
    const int query = first + part;
    const auto is_kept = [&](int line, int column) {
      return gf_is_kept<A>(stage, part + column, own - top + 8 * line + gf_own_row());
    };
    gf_sums<A::is_bfloat, 1, step> weights, slopes;
    weights.add_times_rows(k, stage.first, part);
    slopes.add_times_rows(v, stage.second, part);
    slopes.for_each([&](float &x, int line, int column) {
      x = (!A::drops ? x : is_kept(line, column) ? x * data.kept_scale : 0) - stage.deltas[part + column];
    });
    weights.for_each([&](float &x, int line, int column) {
      x = head.power(head.score(x, query + column, own + 8 * line + gf_own_row()),
                     A::has_bias ? stage.shifts[part + column] : 0, stage.offsets[part + column]);
    });
    if (!gf_sees<A>(query, own + 15) || query + step > A::queries)
      weights.for_each([&](float &x, int line, int column) {
        const bool exists = query + column < A::queries;
        x = exists && gf_sees<A>(query + column, own + 8 * line + gf_own_row()) ? x : 0;
      });
    slopes.multiply_by(weights);
    weights.for_each([&](float &x, int line, int column) { x = is_kept(line, column) ? x : 0; });
    dv.add_weighted(weights, stage.second, part);
    dk.add_weighted(slopes, stage.first, part);
  };
  gf_stream_tiles<typename A::stage>(
      A::is_causal ? top : 0, A::queries, fetch,
      [&] {
        k.template load<typename A::k>(A::k::of(data.k, head.index), own);
        v.template load<typename A::v>(A::v::of(data.v, head.index), own);
      },
      [&](const typename A::stage &stage, int first) {
        _Pragma("unroll 1")
        for (int part = 0; part < GF_TILE_ROWS; part += step)
          if (first + part < A::queries && gf_sees<A>(first + part + step - 1, own))
            take(stage, first, part);
      });
  dk.template store<typename A::dk>(A::dk::of(data.dk, head.index), own,
                                    [&](int) { return data.scale; });
  dv.template store<typename A::dv>(A::dv::of(data.dv, head.index), own,
                                    [&](int) { return data.kept_scale; });
}

template <class A>
static void gf_launch_over(gf_context *context, void (*kernel)(gf_attention_data), int rows,
                           int rows_of_block, const gf_attention_data &data) {
  gf_launch(context, kernel, (int64_t)A::heads * ((rows + rows_of_block - 1) / rows_of_block),
            GF_TILE_THREADS, 2 * sizeof(typename A::stage), data);
}

template <class A> static void gf_attend(gf_context *context, const gf_attention_data &data) {
  gf_launch_over<A>(context, gf_attend_forward<A>, A::queries, 64 * A::forward_strips, data);
}

template <class A> static void gf_attend_back(gf_context *context, const gf_attention_data &data) {
  gf_launch_over<A>(context, gf_attend_back_to_queries<A>, A::queries, 64, data);
  gf_launch_over<A>(context, gf_attend_back_to_keys<A>, A::keys, 64, data);
}

#endif
