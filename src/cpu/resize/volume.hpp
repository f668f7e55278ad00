// Small volumes, in two resizes of images. Slice by slice, they would spend their time starting and stopping.
#pragma once

#include <string_view>

#include "ops/resize/job.hpp"

namespace tenon::cpu {

bool has_small_volumes(const resize::Job& job);

void resize_small_volumes(std::string_view function, const resize::Job& job);

}  // namespace tenon::cpu
