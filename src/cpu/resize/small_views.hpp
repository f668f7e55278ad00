// Views with short rows that have gaps. Gathering a few rows at a time would take longer than resizing them, so many
// whole images are made dense at once.
#pragma once

#include <string_view>

#include "ops/resize/job.hpp"

namespace tenon::cpu {

/// `channels` lie interleaved in an image; planes have 1.
bool has_small_images(const resize::Job& job, int64_t channels);

void resize_small_views(std::string_view function, const resize::Job& job, int64_t channels);

}  // namespace tenon::cpu
