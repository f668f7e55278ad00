// The register-blocked product of a few rows with packed weights.
//
// The output columns are cut into vectors, and ordered so that the gates of one vector of units are neighbours. Two
// vectors make a strip. A strip's weights lie together, depth by depth, so a kernel reads them as one stream.
#pragma once

#include <algorithm>

#include "core/affine.hpp"
#include "core/parallel.hpp"

namespace tenon::cpu {

/// Each sum starts at its bias and runs through the depth in order, so no split of rows or strips changes a bit.
struct Product {
  const Affine* affine;
  Range strips;
  const float* const* rows;  // each has `depth` floats
  int64_t row_count;
  float* out;  // whole strips, from the first of `strips`
  int64_t out_pitch;
  bool backwards = false;  // start from the last strip, which a call just before has left in the cache
};

struct ProductKernel {
  int64_t lanes;
  void (*multiply)(const Product& product);

  int64_t strip_width() const { return 2 * lanes; }
  int64_t strips(const Affine& affine) const { return ceil_div(affine.gates * ceil_div(affine.units, lanes), 2); }
  int64_t columns(const Affine& affine) const { return strips(affine) * strip_width(); }

  /// Roughly: two vectors a cycle at 3 GHz, and reading the weights takes as long as three rows do.
  double nanoseconds(const Affine& affine, int64_t rows) const {
    if (rows == 0) return 0;
    return static_cast<double>(strips(affine) * affine.depth) * static_cast<double>(std::max<int64_t>(rows, 3)) / 3;
  }
};

const ProductKernel& product_kernel();

/// Rows enough to hide reading the weights from memory, and few enough to stay in the cache.
inline constexpr int64_t kRowsPerProduct = 96;

}  // namespace tenon::cpu
