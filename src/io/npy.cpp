#include "tenon/io/npy.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/check.hpp"
#include "core/layout.hpp"
#include "io/input_file.hpp"
#include "io/npy_header.hpp"
#include "io/output_file.hpp"

namespace tenon {
namespace {

// A file is the magic, two bytes of version, the header's length, the header and the data.
constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kLengthOffset = std::ssize(kMagic) + 2;
constexpr int64_t kLongestHeader = int64_t{1} << 20U;
constexpr int64_t kDataAlignment = 64;

struct HeaderSpan {
  int64_t begin;
  int64_t bytes;
};

HeaderSpan find_header(const io::FileErrors& errors, const io::InputFile& file) {
  std::uint32_t length = 0;
  const std::string start = file.read_text(0, kLengthOffset + int64_t{sizeof length});
  if (!kMagic.starts_with(start.substr(0, kMagic.size()))) {
    errors.refuse("it does not start like an npy file{}", io::mistaken_format(start));
  }
  if (start.size() < kLengthOffset + sizeof length) errors.refuse("it is cut short, at {} bytes", file.size());
  const auto major = static_cast<std::uint8_t>(start[kMagic.size()]);
  const auto minor = static_cast<std::uint8_t>(start[kMagic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) errors.refuse("it has version {}.{}, not 1.0, 2.0 or 3.0", major, minor);

  const size_t length_bytes = major == 1 ? sizeof(std::uint16_t) : sizeof length;
  std::memcpy(&length, start.data() + kLengthOffset, length_bytes);
  const int64_t begin = kLengthOffset + static_cast<int64_t>(length_bytes);
  if (length > kLongestHeader)
    errors.refuse("the header claims {} bytes, above the limit of {}", length, kLongestHeader);
  if (length > file.size() - begin) {
    errors.refuse("it is cut short: the header claims {} bytes, but {} follow", length, file.size() - begin);
  }
  return {begin, length};
}

Tensor with_axes_reversed(const Tensor& tensor) {
  Dims axes;
  for (int64_t axis = tensor.dim(); axis-- > 0;) axes.push_back(axis);
  return tensor.permute(axes);
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path) {
  const io::FileErrors errors("load_npy", path);
  const io::InputFile file(errors, path);
  const HeaderSpan span = find_header(errors, file);
  auto [dtype, order, fortran_order, shape] = io::parse_npy_header(errors, file.read_text(span.begin, span.bytes));

  int64_t bytes = element_size(dtype);
  try {
    bytes *= checked_numel("shape", shape, dtype);
  } catch (const InvalidArgument& error) {
    errors.refuse("{}", error.what());
  }
  // More may follow, as when NumPy has saved several arrays to one open file.
  const int64_t data_start = span.begin + span.bytes;
  if (bytes > file.size() - data_start) {
    errors.refuse("it is cut short: shape {} of {} needs {} bytes, but {} follow the header", shape, dtype, bytes,
                  file.size() - data_start);
  }

  // Read and not mapped, because numpy.save rewrites a file in place, which would pull the pages from under a mapping.
  if (!fortran_order) return file.read_tensor(data_start, shape, dtype, order);
  std::reverse(shape.data(), shape.data() + shape.size());
  return with_axes_reversed(file.read_tensor(data_start, shape, dtype, order));
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  constexpr std::string_view kFunction = "save_npy";
  const io::FileErrors errors(kFunction, path);
  check_defined(kFunction, "tensor", tensor);
  if (tensor.dtype() == DType::kBFloat16) {
    fail(kFunction, "tensor has dtype kBFloat16, which NumPy lacks; call to(DType::kFloat32), or use save_safetensors");
  }
  const Tensor reversed = with_axes_reversed(tensor);
  const bool fortran_order = !tensor.is_contiguous() && reversed.is_contiguous();

  const std::string text = io::format_npy_header({tensor.dtype(), std::endian::little, fortran_order, tensor.sizes()});
  const int64_t begin = kLengthOffset + int64_t{sizeof(std::uint16_t)};
  const int64_t length = round_up(begin + std::ssize(text) + 1, kDataAlignment) - begin;
  std::string header(kMagic);
  header += {1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)};
  header += fmt::format("{:{}}\n", text, length - 1);
  io::replace_file(errors, path, header, std::array{fortran_order ? &reversed : &tensor});
}

}  // namespace tenon
