#pragma once

#include <string_view>

#include "ops/resize/job.hpp"

namespace tenon::cpu {

void resize(std::string_view function, const resize::Job& job);
/// The same, always by tables and straight into the destination. `channels` lie interleaved in the source's rows.
void resize_images(std::string_view function, const resize::Job& given, int64_t channels);
/// Copies the source as it is, into a result of its sizes. Each sample holds `stacked` images, one below another.
void copy_source(const resize::Job& job, int64_t stacked = 1);
void pad(const resize::Padding& padding);

}  // namespace tenon::cpu
