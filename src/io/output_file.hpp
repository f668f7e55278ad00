#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "io/file.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::io {

/// Puts a file at `path` that holds `header`, then each tensor's elements in row-major order. It is written beside its
/// target and renamed, so a failure changes nothing, and mappings of the old file keep their contents.
void replace_file(const FileErrors& errors, const std::filesystem::path& path, std::string_view header,
                  std::span<const Tensor* const> tensors);

}  // namespace tenon::io
