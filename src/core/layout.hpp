// Arithmetic on sizes and strides.
#pragma once

#include <optional>
#include <string_view>

#include "core/math.hpp"
#include "tenon/containers/list.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon {

/// The number of elements. Throws unless the rank fits, no size is negative, and the bytes can be counted.
int64_t checked_numel(std::string_view function, const Dims& sizes, DType dtype);

Dims contiguous_strides(const Dims& sizes);

/// The lowest and highest element offsets that a view with at least one element reaches.
struct Extent {
  int64_t lowest;
  int64_t highest;
};
Extent checked_extent(std::string_view function, const Dims& sizes, const Dims& strides, DType dtype);

/// Strides that show the same elements, in row-major order, under `new_sizes`; none if that takes a copy.
std::optional<Dims> reshaped_strides(const Dims& sizes, const Dims& strides, const Dims& new_sizes);

/// Strides that repeat the elements to fill `new_sizes`, by NumPy's rule.
Dims broadcast_strides(std::string_view function, const Dims& sizes, const Dims& strides, const Dims& new_sizes);

/// The axes from the largest stride to the smallest; ties keep their order.
Dims axes_by_stride(const Dims& strides);

/// Whether two indices may name one element.
bool may_alias_itself(const Dims& sizes, const Dims& strides);

}  // namespace tenon
