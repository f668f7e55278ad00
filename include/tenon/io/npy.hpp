#pragma once

#include <filesystem>

#include "tenon/containers/error.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {

/// Reads the array into memory, in this machine's byte order. Fortran order shows in the strides.
TENON_API Tensor load_npy(const std::filesystem::path& path);

/// Takes any strides and device, and every dtype but kBFloat16. If it throws, what was at `path` is untouched.
TENON_API void save_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace tenon
