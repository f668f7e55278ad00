#pragma once

#include <string_view>

#include "ops/resize/job.hpp"

namespace tenon::cpu {

void resize(std::string_view function, const resize::Job& given);
/// Copies the source as it is, into a result of its sizes. Each sample holds `stacked` images, one below another.
void copy_source(const resize::Job& job, int64_t stacked = 1);
void pad(const resize::Padding& padding);

}  // namespace tenon::cpu
