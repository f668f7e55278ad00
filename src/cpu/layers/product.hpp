// The register-blocked product of a few rows with packed weights.
//
// The output columns run through each gate of one vector of units, then of the next; the units left over at the end
// are not padded. Two vectors of columns make a strip. A strip's weights lie together, depth by depth, so that a kernel
// reads them as one stream. With one gate, the last vector overlaps the one before it, and so ends with the row.
#pragma once

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"
#include "ops/layers/affine.hpp"

namespace tenon::cpu {

/// Each sum runs through the depth in order, so no split of rows or strips changes a bit. The bias comes last, as a
/// large one would coarsen every rounding.
struct Product {
  const Affine* affine;
  Range strips;
  const float* const* rows;  // each has `depth` floats
  int64_t row_count;
  float* out;  // from the first of `strips`; with room for whole vectors, unless the last one overlaps
  int64_t out_pitch;
  bool backwards = false;  // start from the last strip, which a call just before has left in the cache
  bool out_is_cold = false;
};

constexpr int64_t last_overlap(const Affine& affine, int64_t lanes) {
  return affine.gates == 1 && affine.units > lanes ? -affine.units & (lanes - 1) : 0;
}

/// Reading the weights from the outer caches takes about as long as multiplying this many rows by them.
inline constexpr double kRowsPerRead = 2.5;

inline constexpr int64_t kWidestVector = 16;

struct ProductKernel {
  int64_t lanes;
  void (*multiply)(const Product& product);

  int64_t strip_width() const { return 2 * lanes; }
  int64_t strips_for(int64_t columns) const {
    return (columns + strip_width() - 1) >> std::countr_zero(static_cast<size_t>(strip_width()));  // no slow division
  }
  int64_t strips(const Affine& affine) const { return strips_for(affine.gates * affine.units); }
  int64_t columns(const Affine& affine) const { return strips(affine) * strip_width(); }

  /// The pieces that tasks can share, and the strips of some. A last vector goes with the strip that it overlaps.
  int64_t pieces(const Affine& affine) const {
    return std::max<int64_t>(strips_for(affine.gates * affine.units - lanes), 1);
  }
  Range strips_of(const Affine& affine, Range some) const {
    return {some.begin, some.begin < some.end && some.end == pieces(affine) ? strips(affine) : some.end};
  }

  /// Roughly, for one row among many: two vectors a cycle at 3 GHz.
  double row_nanoseconds(const Affine& affine) const { return static_cast<double>(strips(affine) * affine.depth) / 3; }
  double nanoseconds(const Affine& affine, int64_t rows) const {
    return rows == 0 ? 0 : row_nanoseconds(affine) * std::max(static_cast<double>(rows), kRowsPerRead);
  }
};

const ProductKernel& product_kernel();

/// Rows enough to hide reading the weights from memory, and few enough to stay in the cache.
inline constexpr int64_t kRowsPerProduct = 96;

}  // namespace tenon::cpu
