// What reading and writing files have in common.
#pragma once

#include <unistd.h>

#include <bit>
#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace tenon::io {

static_assert(std::endian::native == std::endian::little, "tensors go to and from files as they lie in memory");

/// Opens each message with the function and the file.
class FileErrors {
 public:
  FileErrors(std::string_view function, const std::filesystem::path& path) : function_(function), path_(&path) {
    if (path.native().contains('\0')) refuse("a path cannot hold a null character");
  }

  template <class... Args>
  [[noreturn, gnu::cold]] void refuse(fmt::format_string<const Args&...> format, const Args&... arguments) const {
    const std::string cause = fmt::format(format, arguments...);
    fail<FileError>(function_, "{}: {}", detail::quote(path_->native()), cause);
  }

  [[noreturn, gnu::cold]] void cannot(std::string_view action, int error = errno) const {
    refuse("cannot {}: {}", action, std::generic_category().message(error));
  }

 private:
  std::string_view function_;
  const std::filesystem::path* path_;
};

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  /// Takes what open() gave, and says whether that succeeded.
  bool adopt(int number) noexcept { return (number_ = number) >= 0; }
  bool close() noexcept { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }
  int get() const noexcept { return number_; }

 private:
  int number_ = -1;
};

}  // namespace tenon::io
