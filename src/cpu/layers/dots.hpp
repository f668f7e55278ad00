// Outputs as dot products, in vectors along the depth.
//
// A vector holds a step of one unit's weights. On AVX-512, more than four units share vectors instead: each 128-bit
// block has a shorter step of another unit, which leaves less to pad and less to add up at the end.
//
// The units go in groups of up to four vectors. A group holds its biases, repeated; then each unit's last step, with
// zeros before it; then, in turn, each unit's other steps.
#pragma once

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"
#include "ops/layers/affine.hpp"

namespace tenon::cpu {

inline constexpr int64_t kShallowestDots = 4;
inline constexpr int64_t kGroupBiases = 16;

struct DotLayout {
  constexpr DotLayout(int64_t units, int64_t depth, int64_t lanes)
      : together(lanes == 16 && units > 4 ? 4 : 1),
        step(together > 1 ? 4 : std::min(lanes, static_cast<int64_t>(std::bit_floor(static_cast<size_t>(depth))))),
        steps(((depth - 1) >> std::countr_zero(static_cast<size_t>(step))) + 1) {}

  constexpr int64_t vectors(int64_t units) const { return together > 1 ? ceil_div(units, 4) : units; }

  /// Five vectors are three and two, as a lone one takes a load for each product.
  constexpr int64_t group_units(int64_t left) const { return std::min(left, together * (vectors(left) == 5 ? 3 : 4)); }

  constexpr int64_t group_size(int64_t units) const {
    return kGroupBiases + round_up(vectors(units) * together * steps * step, kGroupBiases);
  }

  int64_t together;  // the units in a vector
  int64_t step;      // along the depth
  int64_t steps;
};

int64_t dots_size(int64_t units, int64_t depth, int64_t lanes);

/// Lays out the units from `first_unit` on.
void pack_dots(const Affine& row_major, int64_t first_unit, int64_t lanes, float* zeroed);

/// Computes these rows' outputs from `first_unit` on.
using Dots = void (*)(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit);
Dots dots_kernel();

}  // namespace tenon::cpu
