// What the fuzz targets share.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tenon/core/tensor.hpp"

namespace tenon::fuzz {

/// Any exception but a FileError ends the run as a finding.
inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// The path of a file in memory that holds these bytes, until the next call.
inline const std::filesystem::path& file_of(std::string_view bytes) {
  static const int descriptor = memfd_create("input", 0);
  static const std::filesystem::path path = "/proc/self/fd/" + std::to_string(descriptor);
  const auto size = static_cast<off_t>(bytes.size());
  require(ftruncate(descriptor, size) == 0 && pwrite(descriptor, bytes.data(), bytes.size(), 0) == size,
          "the input is written");
  return path;
}

/// The memory of a dense tensor. Copying it touches every byte.
inline std::string bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), static_cast<std::size_t>(tensor.nbytes())};
}

}  // namespace tenon::fuzz
