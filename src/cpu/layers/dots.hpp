// Outputs as dot products, in vectors along the depth.
//
// The units go in groups of up to four. A group holds its biases, repeated; then each unit's last vector of weights,
// with zeros before it; then, in turn, each unit's other vectors.
#pragma once

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"
#include "ops/layers/affine.hpp"

namespace tenon::cpu {

inline constexpr int64_t kShallowestDots = 4;
inline constexpr int64_t kGroupBiases = 16;

/// The widest vector that the depth fills, and how many it takes.
constexpr int64_t dot_lanes(int64_t depth, int64_t lanes) {
  return std::min(lanes, static_cast<int64_t>(std::bit_floor(static_cast<size_t>(depth))));
}
constexpr int64_t dot_steps(int64_t depth, int64_t lanes) {
  return ((depth - 1) >> std::countr_zero(static_cast<size_t>(dot_lanes(depth, lanes)))) + 1;
}

/// Five units are three and two, as a lone one takes a load for each product.
constexpr int64_t group_units(int64_t left) { return left == 5 ? 3 : std::min<int64_t>(left, 4); }
constexpr int64_t group_size(int64_t units, int64_t depth, int64_t lanes) {
  return kGroupBiases + round_up(units * dot_steps(depth, lanes) * dot_lanes(depth, lanes), kGroupBiases);
}

int64_t dots_size(int64_t units, int64_t depth, int64_t lanes);

/// Lays out the units from `first_unit` on.
void pack_dots(const Affine& row_major, int64_t first_unit, int64_t lanes, float* zeroed);

/// Computes these rows' outputs from `first_unit` on.
using Dots = void (*)(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit);
Dots dots_kernel();

}  // namespace tenon::cpu
