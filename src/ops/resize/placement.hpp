#pragma once

#include <string_view>

#include "core/math.hpp"
#include "tenon/ops/preprocess.hpp"

namespace tenon::resize {

/// Checks the options that decide the geometry, and applies them to an image of this size.
Placement place(std::string_view function, int64_t height, int64_t width, const PreprocessOptions& options);

}  // namespace tenon::resize
