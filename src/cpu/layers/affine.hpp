#pragma once

#include "ops/layers/affine.hpp"

namespace tenon::cpu {

/// How many of a linear layer's last units should go by dot products: those that would leave most of a vector of the
/// product idle, or all of a narrow, deep layer, where one row would give the product too few sums.
int64_t dotted_units(const Affine& sizes);

/// How many floats the weights and the bias of an Affine of these sizes take.
int64_t packed_size(const Affine& sizes);

/// Rearranges row-major weights, and a bias that may be null, into `storage`, which is aligned to 64 bytes.
Affine pack(const Affine& row_major, float* storage);

void linear(const LinearPlan& plan);

}  // namespace tenon::cpu
