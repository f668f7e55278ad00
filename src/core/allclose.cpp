#include <algorithm>
#include <array>
#include <cmath>

#include "core/check.hpp"
#include "core/float_mode.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {
namespace {

constexpr int64_t kPieceSize = 2048;

[[gnu::noinline]] bool piece_close(const Tensor& a, const Tensor& b, double rtol, double atol) {
  std::array<double, kPieceSize> x;
  std::array<double, kPieceSize> y;
  Tensor::from_blob(x.data(), a.sizes()).copy_(a);
  Tensor::from_blob(y.data(), b.sizes()).copy_(b);
  return std::equal(x.begin(), x.begin() + a.numel(), y.begin(), [&](double got, double wanted) {
    return got == wanted || (std::isfinite(got - wanted) && std::abs(got - wanted) <= atol + rtol * std::abs(wanted));
  });
}

// Halves the tensors until a piece fits the stack, so that memory does not grow with their size.
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the size
bool pieces_close(const Tensor& a, const Tensor& b, double rtol, double atol) {
  if (a.numel() > kPieceSize) {
    const int64_t axis = std::ranges::find_if(a.sizes(), [](int64_t size) { return size > 1; }) - a.sizes().begin();
    const int64_t size = a.size(axis);
    return pieces_close(a.slice(axis, 0, size / 2), b.slice(axis, 0, size / 2), rtol, atol) &&
           pieces_close(a.slice(axis, size / 2, size), b.slice(axis, size / 2, size), rtol, atol);
  }
  return piece_close(a, b, rtol, atol);
}

}  // namespace

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  check_defined("allclose", "a", a);
  check_defined("allclose", "b", b);
  if (a.sizes() != b.sizes()) fail("allclose", "a has sizes {}, but b has {}", a.sizes(), b.sizes());
  if (!(rtol >= 0 && atol >= 0)) fail("allclose", "rtol is {} and atol {}, but both must be 0 or more", rtol, atol);
  const FloatMode mode;
  return pieces_close(a.to(kCPU), b.to(kCPU), rtol, atol);
}

}  // namespace tenon
