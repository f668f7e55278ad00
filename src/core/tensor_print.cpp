#include <algorithm>
#include <limits>
#include <string>

#include "core/check.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {
namespace {

constexpr std::string_view kOpening = "tensor(";
constexpr int64_t kElideAbove = 1000;
constexpr int64_t kShowAll = std::numeric_limits<int64_t>::max() / 2;

std::string element_text(const Tensor& scalar) {
  if (scalar.dtype() == DType::kBool) return fmt::to_string(scalar.at<bool>({}));
  if (is_floating_point(scalar.dtype())) return fmt::format("{:.6g}", scalar.at<double>({}));
  return fmt::to_string(scalar.at<int64_t>({}));
}

/// How many entries to show at each end of an axis: 3, or 1 where many axes would still make that long.
int64_t edge_entries(const Tensor& tensor) {
  if (tensor.numel() <= kElideAbove) return kShowAll;
  int64_t shown = 1;
  for (const int64_t size : tensor.sizes()) shown *= std::min<int64_t>(size, 6);
  return shown <= kElideAbove ? 3 : 1;
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each axis
void append_values(std::string& text, const Tensor& tensor, int64_t edge, size_t indent) {
  if (tensor.dim() == 0) {
    text += element_text(tensor);
    return;
  }
  const auto breaks = static_cast<size_t>(tensor.dim() - 1);
  const std::string separator = fmt::format(",{:\n<{}}{:{}}", "", breaks, "", breaks == 0 ? 1 : indent + 1);
  const int64_t size = tensor.size(0);
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += separator;
    if (i == edge && size > 2 * edge) {
      text.append("...").append(separator);
      i = size - edge;
    }
    append_values(text, tensor.select(0, i), edge, indent + 1);
  }
  text += ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "tensor(undefined)";
  std::string text(kOpening);
  if (tensor.numel() == 0) {
    text += "[]";
  } else {
    append_values(text, tensor, edge_entries(tensor), kOpening.size());
  }
  text += fmt::format(", sizes={}, dtype={}", tensor.sizes(), tensor.dtype());
  if (tensor.device() != kCPU) text += fmt::format(", device={}", tensor.device());
  return stream << text + ')';
}

}  // namespace tenon
