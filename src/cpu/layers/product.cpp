#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>

#include "cpu/cache.hpp"
#include "cpu/layers/product.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kStripWidth = 2 * kLanes<float>;
static_assert(kStripWidth <= kWidestStrip);
constexpr int64_t kStripBytes = kStripWidth * sizeof(float);  // for each unit of depth
// A panel of strips stays in the first-level cache while the rows pass it.
constexpr int64_t kPanelBytes = 16 << 10;

// With 16 registers a tile has up to 12 sums, and with 32 up to 24. Fewer rows take more strips, as two FMA units
// need 8 independent sums to stay busy.
constexpr bool kManyRegisters = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3;
constexpr int64_t kTileRows = 6;
constexpr int64_t tile_strips(int64_t rows) {
  if (kManyRegisters) return rows <= 3 ? 4 : 2;
  return rows == 1 ? 4 : rows <= 3 ? 2 : 1;
}

/// The rows of one tile, on their way along a panel.
struct Cursor {
  const float* const* rows;
  int64_t depth;
  const float* weights;
  const float* bias;
  float* out;
  int64_t out_pitch;
  // Each tile fetches its share of the next panel, which spreads the wait for memory over all the arithmetic.
  std::uintptr_t ahead;
  std::uintptr_t ahead_step;  // for each unit of depth in each strip
};

template <int64_t kRows, int64_t kVectors>
HWY_INLINE void multiply_tile(Cursor& at) {
  constexpr int64_t kStrips = kVectors / 2;  // a lone vector ends the last strip
  const hn::ScalableTag<float> d;
  using Vector = hn::Vec<decltype(d)>;
  const int64_t depth = at.depth;
  const int64_t strip_pitch = depth * kStripWidth;

  const float* rows[kRows];
  Vector sums[kRows][kVectors];
  TENON_UNROLL
  for (int64_t row = 0; row < kRows; ++row) {
    rows[row] = at.rows[row];
    TENON_UNROLL
    for (int64_t v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(d);
  }

  const float* weights = at.weights;
  std::uintptr_t ahead = at.ahead;
  const std::uintptr_t ahead_step = at.ahead_step;
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; ++k, weights += kStripWidth) {
    if constexpr (kRows > 3) {
      TENON_UNROLL
      for (int64_t line = 0; line < kStrips * kStripBytes; line += kCacheLine) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(performance-no-int-to-ptr)
        ahead += ahead_step;
      }
    }
    // In this order the smaller operand stays in registers, and the other passes through a single one.
    constexpr bool kHoldRows = kRows < kVectors;
    TENON_UNROLL
    for (int64_t i = 0; i < kRows * kVectors; ++i) {
      const int64_t row = kHoldRows ? i % kRows : i / kVectors;
      const int64_t v = kHoldRows ? i / kRows : i % kVectors;
      const Vector input = hn::Set(d, rows[row][k]);
      const Vector weight = hn::Load(d, weights + v / 2 * strip_pitch + v % 2 * kLanes<float>);
      sums[row][v] = hn::MulAdd(input, weight, sums[row][v]);
    }
  }

  float* const out = at.out;
  const int64_t out_pitch = at.out_pitch;
  const float* const biases = at.bias;
  TENON_UNROLL
  for (int64_t v = 0; v < kVectors; ++v) {
    const Vector bias = hn::Load(d, biases + v * kLanes<float>);
    TENON_UNROLL
    for (int64_t row = 0; row < kRows; ++row) sums[row][v] = hn::Add(sums[row][v], bias);
  }
  TENON_UNROLL
  for (int64_t row = 0; row < kRows; ++row) {
    TENON_UNROLL
    for (int64_t v = 0; v < kVectors; ++v) hn::StoreU(sums[row][v], d, out + row * out_pitch + v * kLanes<float>);
  }
  at.weights += kStrips * strip_pitch;
  at.bias += kStrips * kStripWidth;
  at.out += kStrips * kStripWidth;
  at.ahead = ahead;
}

template <int64_t kRows, int64_t kVectors = 2 * tile_strips(kRows)>
HWY_NOINLINE void multiply_rows(Cursor& at, int64_t vectors) {
  for (; vectors >= kVectors; vectors -= kVectors) multiply_tile<kRows, kVectors>(at);
  if constexpr (kVectors > 1) {
    if (vectors > 0) multiply_rows<kRows, kVectors / 2>(at, vectors);
  }
}

void multiply(const Product& product) {
  static constexpr std::array kByRows = {&multiply_rows<1>, &multiply_rows<2>, &multiply_rows<3>,
                                         &multiply_rows<4>, &multiply_rows<5>, &multiply_rows<6>};
  if (product.row_count == 0 || product.strips.begin == product.strips.end) return;
  const Affine& affine = *product.affine;
  // Tiles of nearly equal height: 7 rows are 4 and 3, never 6 and a slow 1.
  const int64_t tiles = ceil_div(product.row_count, kTileRows);
  const int64_t short_rows = product.row_count / tiles;
  const int64_t tall_tiles = product.row_count % tiles;
  const int64_t strip_bytes = affine.depth * kStripBytes;
  const int64_t panel_strips = round_up(std::max<int64_t>(kPanelBytes / strip_bytes, 1), tile_strips(short_rows));
  const int64_t panel_bytes = panel_strips * strip_bytes;
  const int64_t panels = ceil_div(product.strips.end - product.strips.begin, panel_strips);
  const int64_t end_vector = std::min(2 * product.strips.end, ceil_div(affine.gates * affine.units, kLanes<float>));
  const int64_t ahead_step = ceil_div(kCacheLine, tiles);

  for (int64_t panel = 0; panel < panels; ++panel) {
    const int64_t skipped = (product.backwards ? panels - 1 - panel : panel) * panel_strips;
    const int64_t first = product.strips.begin + skipped;
    const float* weights = affine.weights + first * affine.depth * kStripWidth;
    auto ahead = reinterpret_cast<std::uintptr_t>(weights) +
                 static_cast<std::uintptr_t>(product.backwards ? -panel_bytes : panel_bytes);
    for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
      const int64_t rows = short_rows + (tile < tall_tiles ? 1 : 0);
      Cursor at{product.rows + row,
                affine.depth,
                weights,
                affine.bias + first * kStripWidth,
                product.out + row * product.out_pitch + skipped * kStripWidth,
                product.out_pitch,
                ahead,
                static_cast<std::uintptr_t>(ahead_step)};
      kByRows[static_cast<size_t>(rows - 1)](at, std::min(2 * panel_strips, end_vector - 2 * first));
      ahead = at.ahead;
      row += rows;
    }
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
