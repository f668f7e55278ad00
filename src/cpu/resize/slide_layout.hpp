// Lays the taps out for RowMethod::kSlide.
#pragma once

#include "cpu/resize/filters.hpp"

namespace tenon::cpu {

/// Completes the filter, if the taps suit that method.
bool try_lay_out_slide(RowFilter& filter, const resize::Taps& taps, bool wide);

}  // namespace tenon::cpu
