#include "io/output_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <optional>

#include "core/math.hpp"
#include "core/scratch.hpp"

namespace tenon::io {
namespace {

namespace fs = std::filesystem;

// Small pieces are gathered, as a system call for each would cost more than the copy.
constexpr int64_t kBufferBytes = int64_t{256} << 10U;
// A tensor that is not row-major in host memory is copied there this much at a time.
constexpr int64_t kStagedBytes = int64_t{4} << 20U;
constexpr int kMostLinks = 40;
constexpr mode_t kPermissionBits = 0777;
constexpr mode_t kNewFileMode = 0666;

constinit std::atomic<std::uint64_t> drafts_made = 0;

/// The file that a save replaces.
struct Target {
  fs::path path;
  std::optional<struct stat> status;
};

/// Follows links, so that they survive the rename.
Target find_target(const FileErrors& errors, fs::path path) {
  for (int links = 0; links <= kMostLinks; ++links) {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) {
      if (errno != ENOENT || !path.has_filename()) errors.cannot("create");
      return {std::move(path), std::nullopt};
    }
    if (S_ISREG(status.st_mode)) {
      if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) errors.cannot("replace");
      return {std::move(path), status};
    }
    if (!S_ISLNK(status.st_mode))
      errors.refuse("it is {}", S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    std::error_code error;
    path = path.parent_path() / fs::read_symlink(path, error);
    if (error) errors.cannot("follow the link", error.value());
  }
  errors.cannot("follow the link", ELOOP);
}

/// A write past the limit would raise SIGXFSZ, which ends the process.
void check_size_limit(const FileErrors& errors, int64_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(bytes) > limit.rlim_cur) {
    errors.refuse("{} bytes would pass this process's file size limit of {}", bytes, limit.rlim_cur);
  }
}

/// A new file beside the target, which goes away unless it is committed.
class Draft {
 public:
  Draft(const FileErrors& errors, Target target) : errors_(errors), target_(std::move(target)) {
    const mode_t mode = target_.status ? target_.status->st_mode & kPermissionBits : kNewFileMode;
    while (true) {
      path_ = target_.path.parent_path() / fmt::format(".tenon-{}-{}.tmp", getpid(), drafts_made++);
      if (descriptor_.adopt(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode))) return;
      if (errno != EEXIST) errors_.cannot("create");
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  /// Finds a full disk before anything is written, and spares the file system its accounting for each page.
  void reserve(int64_t bytes) const {
    if (fallocate(descriptor_.get(), 0, 0, bytes) == 0) return;
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) errors_.cannot("write");
  }

  void append(const void* data, int64_t bytes) {
    const auto* next = static_cast<const std::byte*>(data);
    if (buffered_ > 0 || bytes < kBufferBytes) {
      const int64_t taken = std::min(bytes, kBufferBytes - buffered_);
      std::memcpy(buffer_.get() + buffered_, next, static_cast<size_t>(taken));
      buffered_ += taken;
      if (buffered_ < kBufferBytes) return;
      write_all(buffer_.get(), kBufferBytes);
      next += taken;
      bytes -= taken;
    }
    // Whole buffers only: writes that start and end on a large boundary let the page cache use large pages.
    buffered_ = bytes % kBufferBytes;
    write_all(next, bytes - buffered_);
    std::memcpy(buffer_.get(), next + (bytes - buffered_), static_cast<size_t>(buffered_));
  }

  void commit() {
    write_all(buffer_.get(), buffered_);
    if (const auto& old = target_.status) {
      // As far as this user and file system allow. The draft was created with no more permissions than these.
      [[maybe_unused]] const int owned = fchown(descriptor_.get(), old->st_uid, old->st_gid);
      fchmod(descriptor_.get(), old->st_mode & kPermissionBits);
    }
    if (!descriptor_.close()) errors_.cannot("write");
    if (std::rename(path_.c_str(), target_.path.c_str()) != 0) errors_.cannot("replace");
    path_.clear();
  }

 private:
  void write_all(const std::byte* data, int64_t bytes) const {
    for (int64_t done = 0; done < bytes;) {
      const ssize_t count = write(descriptor_.get(), data + done, static_cast<size_t>(bytes - done));
      if (count < 0 && errno != EINTR) errors_.cannot("write");
      done += std::max<ssize_t>(count, 0);
    }
  }

  FileErrors errors_;
  Target target_;
  Scratch buffer_{kBufferBytes};
  int64_t buffered_ = 0;
  fs::path path_;
  Descriptor descriptor_;
};

void append_elements(Draft& draft, const Tensor& tensor) {
  const int64_t bytes = tensor.nbytes();
  if (tensor.is_contiguous() && tensor.device() == kCPU) return draft.append(tensor.const_data_ptr(), bytes);
  if (bytes <= kStagedBytes) return append_elements(draft, tensor.contiguous().to(kCPU));
  const int64_t rows = kStagedBytes / (bytes / tensor.size(0));
  for (int64_t row = 0; row < tensor.size(0); row += std::max<int64_t>(rows, 1)) {
    append_elements(draft, rows > 0 ? tensor.slice(0, row, row + rows) : tensor.select(0, row));
  }
}

}  // namespace

void replace_file(const FileErrors& errors, const fs::path& path, std::string_view header,
                  std::span<const Tensor* const> tensors) {
  int64_t bytes = std::ssize(header);
  for (const Tensor* tensor : tensors) {
    if (__builtin_add_overflow(bytes, tensor->nbytes(), &bytes)) errors.cannot("write", EFBIG);
  }
  check_size_limit(errors, bytes);
  Draft draft(errors, find_target(errors, path));
  draft.reserve(bytes);
  draft.append(header.data(), std::ssize(header));
  for (const Tensor* tensor : tensors) append_elements(draft, *tensor);
  draft.commit();
}

}  // namespace tenon::io
