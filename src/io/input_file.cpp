#include "io/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>

#include "core/parallel.hpp"
#include "cpu/copy/byte_swap.hpp"

namespace tenon::io {
namespace {

constexpr int64_t kPieceBytes = int64_t{256} << 10U;  // still in the cache when its bytes are swapped
constexpr double kNanosecondsPerByte = 0.1;

}  // namespace

InputFile::InputFile(const FileErrors& errors, const std::filesystem::path& path) : errors_(errors) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  if (!descriptor_.adopt(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY))) errors_.cannot("open");
  struct stat status{};
  if (fstat(descriptor_.get(), &status) != 0) errors_.cannot("open");
  if (!S_ISREG(status.st_mode)) errors_.refuse("it is {}", S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  size_ = status.st_size;
}

int InputFile::read_into(void* target, int64_t offset, int64_t bytes) const noexcept {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_.get(), static_cast<std::byte*>(target) + done,
                                static_cast<size_t>(bytes - done), offset + done);
    if (count == 0) return ENODATA;  // the file has shrunk since it was opened
    if (count < 0 && errno != EINTR) return errno;
    done += std::max<ssize_t>(count, 0);
  }
  return 0;
}

std::string InputFile::read_text(int64_t offset, int64_t bytes) const {
  std::string text(static_cast<size_t>(std::max<int64_t>(std::min(bytes, size_ - offset), 0)), '\0');
  if (const int error = read_into(text.data(), offset, std::ssize(text))) errors_.cannot("read", error);
  return text;
}

Tensor InputFile::read_tensor(int64_t offset, const Dims& sizes, DType dtype, std::endian order) const {
  Tensor tensor = Tensor::empty(sizes, dtype);
  auto* data = static_cast<std::byte*>(tensor.data_ptr());
  const int64_t bytes = tensor.nbytes();
  if (bytes == 0) return tensor;
  const cpu::SwapBytes swap = order == std::endian::native ? nullptr : cpu::byte_swapper(element_size(dtype));
  const int64_t pieces = ceil_div(bytes, kPieceBytes);
  const Tasks tasks = task_count(pieces, static_cast<double>(bytes) * kNanosecondsPerByte);
  std::atomic<int> failure = 0;
  parallel_for(tasks, [&](int task) {
    const Range mine = share(pieces, tasks, task);
    const int64_t end = std::min(mine.end * kPieceBytes, bytes);
    const int64_t step = swap != nullptr ? kPieceBytes : bytes;
    for (int64_t at = mine.begin * kPieceBytes; at < end; at += step) {
      const int64_t length = std::min(step, end - at);
      if (const int error = read_into(data + at, offset + at, length)) return failure.store(error);
      if (swap != nullptr) swap(data + at, length);
    }
  });
  if (failure != 0) errors_.cannot("read", failure);
  return tensor;
}

Pointer<std::byte> InputFile::map() const {
  const auto length = static_cast<size_t>(size_);
  // Without MAP_NORESERVE, the system would refuse a file larger than its memory.
  void* data = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor_.get(), 0);
  if (data == MAP_FAILED) errors_.cannot("map");
  return Pointer<std::byte>::withDeallocator(static_cast<std::byte*>(data), size_,
                                             [length](void* mapping) { munmap(mapping, length); });
}

std::string_view mistaken_format(std::string_view start) {
  if (start.starts_with("PK\3\4")) return "; it looks like a zip archive, such as an .npz or a PyTorch pickle";
  if (start.starts_with("version ")) return "; it looks like a Git LFS pointer, so run git lfs pull";
  return {};
}

}  // namespace tenon::io
