// Layouts for which moving a few rows at a time would take longer than resizing them. Many whole images go through a
// dense buffer instead.
#pragma once

#include <string_view>

#include "ops/resize/job.hpp"

namespace tenon::cpu {

/// For views with short rows that have gaps. `channels` lie interleaved in an image; planes have 1.
bool has_small_images(const resize::Job& job, int64_t channels);
void resize_small_views(std::string_view function, const resize::Job& job, int64_t channels);

/// For a planar source and a channels-last destination, which each plane would write one element of a pixel at a time.
bool interleaves_planes(const resize::Job& job);
void resize_and_interleave(std::string_view function, const resize::Job& job);

}  // namespace tenon::cpu
