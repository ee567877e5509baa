/* Products on the tensor cores, for attention. A warp keeps its own rows of one matrix in registers,
 * in strips of 16, and multiplies them with tiles of other matrices that pass through shared memory.
 *
 * Of 16 x 8 sums, a thread has the rows gf_own_row() and 8 further down, and in each the columns
 * gf_own_column() and the next. */
#ifndef MODEL_GRADFUSE_TILES_CUH
#define MODEL_GRADFUSE_TILES_CUH

#include "MODEL_device.cuh"

enum { GF_TILE_ROWS = 64, GF_TILE_THREADS = 128 };

GF_SCALAR int gf_own_row() { return threadIdx.x % 32 / 4; }
GF_SCALAR int gf_own_column() { return threadIdx.x % 4 * 2; }

/* A matrix for each head, where the heads have three axes. Its columns lie along memory. */
template <int Inner1, int Inner2, int64_t Stride0, int64_t Stride1, int64_t Stride2,
          int64_t RowStride, int Rows, int Columns>
struct gf_heads {
  static constexpr int64_t row_stride = RowStride;
  static constexpr int rows = Rows, columns = Columns;

  template <class T> static __device__ __forceinline__ T *of(T *data, int head) {
    return data + head / Inner2 / Inner1 * Stride0 + head / Inner2 % Inner1 * Stride1 +
           head % Inner2 * Stride2;
  }
};

/* The rows are padded with zeros to `Depth`, and then so that 8 of them lie in different banks. */
template <int Depth> struct gf_tile {
  alignas(16) uint16_t at[GF_TILE_ROWS][Depth + 8];

  template <class Heads> __device__ __forceinline__ void fetch(const uint16_t *matrix, int first) {
    GF_UNROLL
    for (int done = 0; done < GF_TILE_ROWS * Depth / 8; done += GF_TILE_THREADS) {
      const int row = (done + threadIdx.x) / (Depth / 8), column = (done + threadIdx.x) % (Depth / 8) * 8;
      const bool exists = (Heads::rows % GF_TILE_ROWS == 0 || first + row < Heads::rows) &&
                          (Heads::columns == Depth || column < Heads::columns);
      gf_start_copy<16>(&at[row][column],
                        matrix + (exists ? (first + row) * Heads::row_stride + column : 0), exists);
    }
  }
};

/* Strips of 16 rows of 16-bit floats, as the first operand of a product. */
template <int Strips, int Depth> struct gf_factors {
  uint32_t at[Strips][Depth / 16][4];

  template <class Heads> __device__ __forceinline__ void load(const uint16_t *matrix, int first) {
    GF_UNROLL
    for (int i = 0; i < Strips * Depth / 4; ++i) {
      const int strip = i / (Depth / 4), step = i % (Depth / 4) / 4;
      const int row = first + 16 * strip + 8 * (i % 2) + gf_own_row();
      const int column = 16 * step + 8 * (i / 2 % 2);
      at[strip][step][i % 4] =
          row < Heads::rows && column < Heads::columns
              ? *(const uint32_t *)(matrix + row * Heads::row_stride + column + gf_own_column())
              : 0;
    }
  }
};

template <bool IsBFloat, int Strips, int Columns> struct gf_sums {
  float at[Strips][Columns / 8][4] = {};

  /* Calls visit(sum, line, column) for each of this thread's sums. It has two lines in each strip,
   * and line i is the row 8 i + gf_own_row(). */
  template <class Visit> __device__ __forceinline__ void for_each(Visit visit) {
    GF_UNROLL
    for (int i = 0; i < Strips * Columns / 2; ++i) {
      const int strip = i / (Columns / 2), group = i % (Columns / 2) / 4;
      visit(at[strip][group][i % 4], 2 * strip + i / 2 % 2, 8 * group + i % 2 + gf_own_column());
    }
  }

  __device__ __forceinline__ void multiply_by(const gf_sums &other) {
    GF_UNROLL
    for (int i = 0; i < Strips * Columns / 2; ++i)
      at[i / (Columns / 2)][i % (Columns / 2) / 4][i % 4] *=
          other.at[i / (Columns / 2)][i % (Columns / 2) / 4][i % 4];
  }

  /* Adds the products of the factors with the rows of the tile from `first` on. */
  template <int Depth>
  __device__ __forceinline__ void add_times_rows(const gf_factors<Strips, Depth> &factors,
                                                 const gf_tile<Depth> &tile, int first) {
    const int lane = threadIdx.x % 32;
    GF_UNROLL
    for (int step = 0; step < Depth / 16; ++step) {
      GF_UNROLL
      for (int pair = 0; pair < Columns / 16; ++pair) {
        uint32_t b[4];
        gf_load_matrices<false>(
            b, &tile.at[first + 16 * pair + lane % 8 + lane / 16 * 8][16 * step + lane / 8 % 2 * 8]);
        GF_UNROLL
        for (int strip = 0; strip < Strips; ++strip) {
          gf_multiply_tiles<IsBFloat>(at[strip][2 * pair], factors.at[strip][step], b[0], b[1]);
          gf_multiply_tiles<IsBFloat>(at[strip][2 * pair + 1], factors.at[strip][step], b[2], b[3]);
        }
      }
    }
  }

  /* Adds the rows of the tile from `first` on, times the weights, which are rounded for that. */
  template <int Rows>
  __device__ __forceinline__ void add_weighted(const gf_sums<IsBFloat, Strips, Rows> &weights,
                                               const gf_tile<Columns> &tile, int first) {
    const int lane = threadIdx.x % 32;
    GF_UNROLL
    for (int step = 0; step < Rows / 16; ++step) {
      uint32_t a[Strips][4];
      GF_UNROLL
      for (int i = 0; i < 4 * Strips; ++i) {
        const float *pair = weights.at[i / 4][2 * step + i / 2 % 2] + i % 2 * 2;
        a[i / 4][i % 4] = gf_round_pair<IsBFloat>(pair[0], pair[1]);
      }
      GF_UNROLL
      for (int pair = 0; pair < Columns / 16; ++pair) {
        uint32_t b[4];
        gf_load_matrices<true>(b, &tile.at[first + 16 * step + lane % 16][16 * pair + lane / 16 * 8]);
        GF_UNROLL
        for (int strip = 0; strip < Strips; ++strip) {
          gf_multiply_tiles<IsBFloat>(at[strip][2 * pair], a[strip], b[0], b[1]);
          gf_multiply_tiles<IsBFloat>(at[strip][2 * pair + 1], a[strip], b[2], b[3]);
        }
      }
    }
  }

  /* Stores each line times factor_of(line), as the rows from `first` on. */
  template <class Heads, class Factor>
  __device__ __forceinline__ void store(uint16_t *matrix, int first, Factor factor_of) const {
    GF_UNROLL
    for (int i = 0; i < Strips * Columns / 4; ++i) {
      const int line = i / (Columns / 8), group = i % (Columns / 8);
      const int row = first + 8 * line + gf_own_row();
      const float *pair = at[line / 2][group] + line % 2 * 2, factor = factor_of(line);
      if (row < Heads::rows && 8 * group < Heads::columns)
        *(uint32_t *)(matrix + row * Heads::row_stride + 8 * group + gf_own_column()) =
            gf_round_pair<IsBFloat>(pair[0] * factor, pair[1] * factor);
    }
  }
};

/* Calls use(stage, first) for each tile of the rows from `begin` to `end`, while fetch(stage, first)
 * brings the next one into the other of two stages. prepare() runs while the first is on its way. */
template <class Stage, class Fetch, class Prepare, class Use>
GF_SCALAR void gf_stream_tiles(int begin, int end, Fetch fetch, Prepare prepare, Use use) {
  Stage *const stages = (Stage *)gf_shared;
  if (begin < end)
    fetch(stages[0], begin);
  prepare();
  _Pragma("unroll 1")
  for (int first = begin, turn = 0; first < end; first += GF_TILE_ROWS, turn ^= 1) {
    gf_await_copies();
    __syncthreads();
    if (first + GF_TILE_ROWS < end)
      fetch(stages[turn ^ 1], first + GF_TILE_ROWS);
    use(stages[turn], first);
  }
}

#endif
