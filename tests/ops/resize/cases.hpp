// Random resizes.
#pragma once

#include <array>

#include "support/tensors.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon::test {

struct ResizeCase {
  Dims sizes;
  InterpolateMode mode;
  InterpolateOptions options;

  Dims result_sizes() const {
    Dims result = {sizes[0], sizes[1]};
    for (const int64_t size : options.size) result.push_back(size);
    return result;
  }

  friend std::ostream& operator<<(std::ostream& stream, const ResizeCase& resize) {
    return stream << resize.sizes << " to " << resize.options.size << ", " << resize.mode << ", antialias "
                  << resize.options.antialias << ", align_corners " << resize.options.align_corners << ", "
                  << resize.options.convention;
  }
};

template <class T, size_t kCount>
T pick(Random& random, const std::array<T, kCount>& choices) {
  return choices[random() % kCount];
}

/// In PyTorch's convention; `axes` is 0 for any rank.
inline ResizeCase draw_resize(Random& random, int64_t axes = 0) {
  if (axes == 0) axes = pick(random, std::array{1, 2, 2, 2, 2, 3});
  const InterpolateMode linear = axes == 1   ? InterpolateMode(kLinear)
                                 : axes == 2 ? InterpolateMode(kBilinear)
                                             : kTrilinear;
  const std::array<InterpolateMode, 8> modes = {kNearest, kNearestExact, kArea,    linear,
                                                linear,   kBicubic,      kBicubic, kLanczos};
  ResizeCase resize{{draw(random, 1, 2), pick(random, std::array{1, 1, 2, 3, 3, 4, 5, 9, 35})},
                    modes[static_cast<size_t>(draw(random, 0, axes == 2 ? 7 : 4))],
                    {}};
  const int64_t widest = resize.sizes[1] > 5 || axes == 3 ? 12 : pick(random, std::array{9, 40, 90});
  for (int64_t axis = 1; axis <= axes; ++axis) {
    const int64_t size = draw(random, 1, axis == axes ? widest : 14);
    resize.sizes.push_back(size);
    resize.options.size.push_back(
        draw(random, 0, 5) == 0 ? size : draw(random, 1, axis == axes && random() % 2 == 0 ? widest : 14));
  }
  const bool interpolates = resize.mode == linear || resize.mode == kBicubic;
  resize.options.antialias = resize.mode == kLanczos || (interpolates && axes == 2 && random() % 2 == 0);
  resize.options.align_corners = interpolates && random() % 3 == 0;
  return resize;
}

/// The same values, channels-last, against a page that faults.
inline Tensor fenced_channels_last(const Tensor& tensor, Fence fence = Fence::kAfter) {
  Dims there = {0};
  Dims back = {0, tensor.dim() - 1};
  for (int64_t axis = 2; axis < tensor.dim(); ++axis) {
    there.push_back(axis);
    back.push_back(axis - 1);
  }
  there.push_back(1);
  return fenced(tensor.permute(there), fence).permute(back);
}

inline Tensor in_layout(Random& random, const Tensor& tensor, int64_t layout) {
  const Fence fence = random() % 4 == 0 ? Fence::kBefore : Fence::kAfter;
  return layout == 0   ? fenced(tensor, fence)
         : layout == 1 ? fenced_channels_last(tensor, fence)
                       : scrambled(random, tensor);
}

inline Tensor random_pixels(Random& random, const Dims& sizes, DType dtype) {
  return is_floating_point(dtype) ? random_tensor(random, sizes, dtype) : random_tensor(random, sizes, dtype, 0, 256);
}

inline Tensor as_f64(const Tensor& tensor) { return tensor_of(tensor.sizes(), values_of(tensor), DType::kFloat64); }

}  // namespace tenon::test
