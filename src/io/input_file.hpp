#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/math.hpp"
#include "io/file.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::io {

/// A regular file, open for reading. Every failure is a FileError.
class InputFile {
 public:
  InputFile(const FileErrors& errors, const std::filesystem::path& path);

  int64_t size() const noexcept { return size_; }

  /// Up to `bytes` from `offset`; fewer where the file ends.
  std::string read_text(int64_t offset, int64_t bytes) const;

  /// A new contiguous tensor from the bytes at `offset`.
  Tensor read_tensor(int64_t offset, const Dims& sizes, DType dtype, std::endian order = std::endian::little) const;

  /// The whole file, copy-on-write.
  Pointer<std::byte> map() const;

 private:
  /// Gives 0 or an errno.
  int read_into(void* target, int64_t offset, int64_t bytes) const noexcept;

  FileErrors errors_;
  Descriptor descriptor_;
  int64_t size_ = 0;
};

/// For a file of the wrong format that starts like this: what it seems to be, as the end of a sentence; or nothing.
std::string_view mistaken_format(std::string_view start);

}  // namespace tenon::io
