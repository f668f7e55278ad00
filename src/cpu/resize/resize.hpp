#pragma once

#include <string_view>

#include "ops/resize/job.hpp"

namespace tenon::cpu {

void resize(std::string_view function, const resize::Job& given);
void pad(const resize::Padding& padding);

}  // namespace tenon::cpu
