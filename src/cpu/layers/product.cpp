#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/layers/product.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kStripWidth = 2 * kLanes<float>;
static_assert(kLanes<float> <= kWidestVector);
constexpr int64_t kStripBytes = kStripWidth * sizeof(float);  // for each unit of depth
// A panel of strips stays in the first-level cache while the rows pass it.
constexpr int64_t kPanelBytes = 16 << 10;

// With 16 registers a tile has up to 12 sums, and with 32 up to 24. Fewer rows take more vectors, as two FMA units
// need 8 independent sums to stay busy. For the same reason the last tile takes in what would be left after it.
constexpr bool kManyRegisters = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3;
constexpr int64_t kTileRows = 6;
constexpr int64_t kLoneTileRows = kManyRegisters ? 8 : kTileRows;  // which then reads the weights only once
constexpr int64_t usual_vectors(int64_t rows) {
  if (kManyRegisters) return rows <= 3 ? 8 : rows <= kTileRows ? 4 : 2;
  return rows == 1 ? 8 : rows <= 3 ? 4 : 2;
}
constexpr int64_t most_vectors(int64_t rows) { return std::min<int64_t>((kManyRegisters ? 24 : 12) / rows, 12); }

/// Tiles of one size.
struct Grid {
  const float* const* rows;
  int64_t depth;
  const float* weights;
  const float* bias;
  float* out;
  int64_t out_pitch;
  bool out_is_cold;
  int64_t down;
  int64_t across;   // but the last tile of a row goes alone
  int64_t overlap;  // of that tile's last vector with the one before it
  // Each tile fetches its share of the next panel, which spreads the wait for memory over all the arithmetic.
  std::uintptr_t ahead;
  std::uintptr_t ahead_step;  // for each unit of depth in each strip
};

/// Gives how far it has fetched.
template <int64_t kRows, int64_t kVectors, bool kIsLast>
HWY_NOINLINE std::uintptr_t multiply_grid(const Grid& grid) {
  const hn::ScalableTag<float> d;
  using Vector = hn::Vec<decltype(d)>;
  const int64_t depth = grid.depth;
  const int64_t strip_pitch = depth * kStripWidth;
  std::uintptr_t ahead = grid.ahead;
  const std::uintptr_t ahead_step = grid.ahead_step;
  const Stride<float> pitch(grid.out_pitch);
  const int64_t last = (kVectors - 1) * kLanes<float> - (kIsLast ? grid.overlap : 0);

  for (int64_t first_row = 0; first_row < grid.down * kRows; first_row += kRows) {
    const float* rows[kRows];
    TENON_UNROLL
    for (int64_t row = 0; row < kRows; ++row) rows[row] = grid.rows[first_row + row];
    const float* weights = grid.weights;
    const float* biases = grid.bias;
    float* out = pitch.skip(grid.out, first_row);
    for (int64_t left = kIsLast ? 1 : grid.across; left > 0; --left) {
      if (kRows > 3 && grid.out_is_cold) {  // the tile below
        for (int64_t row = kRows; row < 2 * kRows; ++row)
          prefetch_lines<kVectors * HWY_MAX_BYTES>(pitch.skip(out, row));
      }
      Vector sums[kRows][kVectors];
      const auto add = [&](int64_t k, auto is_first) TENON_INLINE_LAMBDA {
        TENON_UNROLL
        for (int64_t line = 0; line < (kRows > 3 ? kVectors / 2 * kStripBytes : 0); line += kCacheLine) {
          __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(performance-no-int-to-ptr)
          ahead += ahead_step;
        }
        // In this order the smaller operand stays in registers, and the other passes through a single one.
        constexpr bool kHoldRows = kRows < kVectors;
        Vector weight = hn::Zero(d);
        TENON_UNROLL
        for (int64_t i = 0; i < kRows * kVectors; ++i) {
          const int64_t row = kHoldRows ? i % kRows : i / kVectors;
          const int64_t v = kHoldRows ? i / kRows : i % kVectors;
          const Vector input = hn::Set(d, rows[row][k]);
          if (!kHoldRows || row == 0) weight = hn::Load(d, weights + v / 2 * strip_pitch + v % 2 * kLanes<float>);
          if (kHoldRows && kRows > 1 && row == 0) settle(weight);  // or each row would load it again
          sums[row][v] = is_first ? hn::Mul(input, weight) : hn::MulAdd(input, weight, sums[row][v]);
        }
        weights += kStripWidth;
      };
      add(0, std::true_type());
#pragma GCC unroll 2
      for (int64_t k = 1; k < depth; ++k) add(k, std::false_type());
      weights += (kVectors / 2 - 1) * strip_pitch;

      TENON_UNROLL
      for (int64_t v = 0; v < kVectors; ++v, biases += kLanes<float>) {
        const Vector bias = hn::Load(d, biases);
        TENON_UNROLL
        for (int64_t row = 0; row < kRows; ++row) sums[row][v] = hn::Add(sums[row][v], bias);
      }
      float* to = std::exchange(out, opaque(out + kVectors * kLanes<float>));
      TENON_UNROLL
      for (int64_t row = 0; row < kRows; ++row, to = pitch.skip(to, 1)) {
        TENON_UNROLL
        for (int64_t v = 0; v < kVectors; ++v)
          hn::StoreU(sums[row][v], d, to + (v == kVectors - 1 ? last : v * kLanes<float>));
      }
    }
  }
  return ahead;
}

/// Runs the tiles of this height along `vectors` of columns.
template <int64_t kRows>
void multiply_rows(Grid& grid, int64_t vectors, int64_t overlap) {
  static constexpr auto kByVectors = []<int64_t... kLess>(std::integer_sequence<int64_t, kLess...>) {
    return std::array{&multiply_grid<kRows, kLess + 1, true>...};
  }(std::make_integer_sequence<int64_t, most_vectors(kRows)>());
  constexpr int64_t kUsual = usual_vectors(kRows);
  const bool is_even = vectors % kUsual == 0 && overlap == 0;
  const int64_t usual =
      is_even ? vectors / kUsual : ceil_div(std::max<int64_t>(vectors - most_vectors(kRows), 0), kUsual);
  const int64_t columns = usual * kUsual * kLanes<float>;
  grid.across = usual;
  if (usual > 0) grid.ahead = multiply_grid<kRows, kUsual, false>(grid);
  if (!is_even) {
    grid.overlap = overlap;
    grid.weights += columns * grid.depth;
    grid.bias += columns;
    grid.out += columns;
    grid.ahead = kByVectors.data()[vectors - usual * kUsual - 1](grid);
  }
}

void multiply(const Product& product) {
  static constexpr auto kByRows = []<int64_t... kLess>(std::integer_sequence<int64_t, kLess...>) {
    return std::array{&multiply_rows<kLess + 1>...};
  }(std::make_integer_sequence<int64_t, kLoneTileRows>());
  if (product.row_count == 0 || product.strips.begin == product.strips.end) return;
  const Affine& affine = *product.affine;
  // Tiles of nearly equal height: 13 rows are 5, 4 and 4, with no slow 1. A small step would feel each division.
  const int64_t tiles = product.row_count <= kLoneTileRows ? 1 : ceil_div(product.row_count, kTileRows);
  const int64_t short_rows = tiles == 1 ? product.row_count : product.row_count / tiles;
  const int64_t tall_tiles = product.row_count - short_rows * tiles;
  const int64_t all_vectors = ceil_div(affine.gates * affine.units, kLanes<float>);
  const int64_t vectors = std::min(2 * product.strips.end, all_vectors) - 2 * product.strips.begin;
  const int64_t overlap = 2 * product.strips.end >= all_vectors ? last_overlap(affine, kLanes<float>) : 0;
  const int64_t vector_bytes = affine.depth * HWY_MAX_BYTES;
  int64_t panel_vectors = vectors;
  int64_t panels = 1;
  if (vectors * vector_bytes > kPanelBytes) {
    const int64_t usual = usual_vectors(short_rows);
    panel_vectors = (std::max<int64_t>(kPanelBytes / vector_bytes, 1) + usual - 1) & -usual;
    panels = ceil_div(std::max<int64_t>(vectors - (most_vectors(short_rows) - usual), 1), panel_vectors);
  }
  // A lone tile has no next panel worth keeping in the cache, and looks just ahead of itself.
  constexpr int64_t kLoneLead = HWY_MAX_BYTES == 64 ? 4096 : 1024;
  const int64_t lead = tiles == 1 ? kLoneLead : (product.backwards ? -panel_vectors : panel_vectors) * vector_bytes;
  // On AVX-512 the hardware does better alone with two strips side by side.
  const int64_t lone_step = HWY_MAX_BYTES == 64 && short_rows <= kTileRows ? 0 : kCacheLine;
  const int64_t ahead_step = tiles == 1 ? lone_step : ceil_div(kCacheLine, tiles);

  for (int64_t step = 0; step < panels; ++step) {
    const int64_t panel = product.backwards ? panels - 1 - step : step;
    const bool is_last = panel == panels - 1;
    const int64_t skipped = panel * panel_vectors * kLanes<float>;
    const int64_t first = product.strips.begin * kStripWidth + skipped;
    const float* weights = affine.weights + first * affine.depth;
    auto ahead = reinterpret_cast<std::uintptr_t>(weights) + static_cast<std::uintptr_t>(lead);
    const auto multiply_tiles = [&](int64_t row, int64_t height, int64_t count) {
      Grid grid{product.rows + row,
                affine.depth,
                weights,
                affine.bias + first,
                product.out + row * product.out_pitch + skipped,
                product.out_pitch,
                product.out_is_cold,
                count,
                0,
                0,
                ahead,
                static_cast<std::uintptr_t>(ahead_step)};
      kByRows.data()[height - 1](grid, is_last ? vectors - panel * panel_vectors : panel_vectors,
                                 is_last ? overlap : 0);
      ahead = grid.ahead;
    };
    if (tall_tiles > 0) multiply_tiles(0, short_rows + 1, tall_tiles);
    multiply_tiles(tall_tiles * (short_rows + 1), short_rows, tiles - tall_tiles);
  }
}

}  // namespace

constexpr ProductKernel kProductKernel{kLanes<float>, &multiply};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

const ProductKernel& product_kernel() { return *TENON_DISPATCH(kProductKernel); }

}  // namespace tenon::cpu
#endif
