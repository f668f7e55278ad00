// The one kernel of interpolate, its backward pass and preprocess. A thread makes up to four channels of one output
// pixel: it sums their taps, rounds, normalises and stores. So nothing lies between two passes, and no sum needs an
// atomic, as a backward pass is a resize by the transposed tables.
#include "cuda/resize_kernel.hpp"

#include <cmath>
#include <cstdlib>

#include "cuda/elements.hpp"
#include "cuda/memory.hpp"

namespace tenon::cuda {
namespace {

/// One thread's share of the result.
struct Pixel {
  int64_t image;
  int64_t channel;
  int64_t z;
  int64_t y;
  int64_t x;
  int lanes;
};

template <class Sum>
struct Lanes {
  Sum of[kPixelLanes];
};

/// The end of a pass along one axis.
template <class Sum>
TENON_DEVICE Sum end_pass(Sum sum, const resize::Rounding& rounding) {
  if constexpr (std::is_integral_v<Sum>) {
    const Sum half = rounding.shift > 0 ? Sum{1} << (rounding.shift - 1) : 0;
    return std::min<Sum>(std::max<Sum>((sum + half) >> rounding.shift, rounding.lowest), rounding.highest);
  } else {
    return sum;
  }
}

/// The weighted sum of read(input) over one output's taps.
template <class Sum, class Read>
TENON_DEVICE Lanes<Sum> sum_taps(const AxisTaps& axis, const resize::Window& window, const Read& read) {
  const Sum* weights = static_cast<const Sum*>(axis.weights) + window.weights_at;
  Lanes<Sum> sums{};
  // Three of these loops nest, and unrolled they would take most of the registers.
  TENON_KEEP_ROLLED
  for (std::int32_t tap = 0; tap < window.count; ++tap) {
    const Sum weight = weights[tap];
    const Lanes<Sum> values = read(int64_t{window.first} + tap);
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kPixelLanes; ++lane) {
      if constexpr (std::is_integral_v<Sum>) {
        sums.of[lane] += weight * values.of[lane];
      } else {
        sums.of[lane] = std::fma(weight, values.of[lane], sums.of[lane]);
      }
    }
  }
  TENON_UNROLL_LANES
  for (Sum& sum : sums.of) sum = end_pass(sum, axis.rounding);
  return sums;
}

/// `pixel` counts in the source's images and rectangle.
template <class Sum, class T>
TENON_DEVICE Lanes<Sum> filter(const ResizeSource& source, const Pixel& pixel) {
  const resize::Strides strides = source.strides;
  const AxisTaps& depth = source.axes[0];
  const AxisTaps& height = source.axes[1];
  const AxisTaps& width = source.axes[2];
  const resize::Window rows = height.windows[pixel.y];
  const resize::Window columns = width.windows[pixel.x];
  const T* image =
      reinterpret_cast<const T*>(source.data) + pixel.image * strides.batch + pixel.channel * strides.channel;
  const auto plane = [&](int64_t z) {
    return sum_taps<Sum>(height, rows, [&](int64_t y) {
      const T* row = image + z * strides.depth + y * strides.row;
      return sum_taps<Sum>(width, columns, [&](int64_t x) {
        Lanes<Sum> values{};
        TENON_UNROLL_LANES
        for (int lane = 0; lane < kPixelLanes; ++lane) {
          if (lane < pixel.lanes) values.of[lane] = convert<Sum>(row[x * strides.column + lane * strides.channel]);
        }
        return values;
      });
    });
  };
  if constexpr (std::is_integral_v<Sum>) {
    return plane(pixel.z);
  } else {
    return sum_taps<Sum>(depth, depth.windows[pixel.z], plane);
  }
}

template <class Sum>
TENON_DEVICE Lanes<Sum> filter_floats(const ResizeSource& source, const Pixel& pixel) {
  if constexpr (std::is_same_v<Sum, double>) {
    if (source.dtype == DType::kFloat64) return filter<Sum, double>(source, pixel);
  }
  if (source.dtype == DType::kFloat32) return filter<Sum, float>(source, pixel);
  if (source.dtype == DType::kFloat16) return filter<Sum, Float16>(source, pixel);
  if (source.dtype == DType::kBFloat16) return filter<Sum, BFloat16>(source, pixel);
  return filter<Sum, std::uint8_t>(source, pixel);
}

/// The nearest value that an image of this dtype holds.
template <class Sum>
TENON_DEVICE Sum round_to(DType dtype, Sum sum) {
  if (dtype == DType::kFloat32) return convert<float>(sum);
  if (dtype == DType::kFloat64) return sum;
  if (dtype == DType::kUInt8) return convert<std::uint8_t>(std::rint(sum));
  return dtype == DType::kFloat16 ? convert<Sum>(convert<Float16>(sum)) : convert<Sum>(convert<BFloat16>(sum));
}

/// kDoubles: whether any source or the target needs f64. Without it the kernel takes fewer registers.
template <bool kDoubles>
struct Resize {
  TENON_DEVICE Pixel locate(int64_t item) const {
    const int64_t groups = ceil_div(target.channels, kPixelLanes);
    Pixel pixel{};
    if (!channels_first && groups > 1) pixel.channel = peel(item, groups) * kPixelLanes;
    pixel.x = peel(item, target.width);
    pixel.y = peel(item, target.height);
    if (target.depth > 1) pixel.z = peel(item, target.depth);
    if (channels_first && groups > 1) pixel.channel = peel(item, groups) * kPixelLanes;
    pixel.image = item;
    pixel.lanes = static_cast<int>(std::min(int64_t{kPixelLanes}, target.channels - pixel.channel));
    return pixel;
  }

  TENON_DEVICE int64_t offset_of(const Pixel& pixel, int64_t channel) const {
    const resize::Strides& strides = target.strides;
    return pixel.image * strides.batch + channel * strides.channel + pixel.z * strides.depth + pixel.y * strides.row +
           pixel.x * strides.column;
  }

  template <class Work>
  TENON_DEVICE void normalize_and_store(const Pixel& pixel, int64_t channel, Work value) const {
    if (target.normalizes) {
      if (target.swaps_red_blue && (channel == 0 || channel == 2)) channel = 2 - channel;
      const auto own = static_cast<size_t>(std::min(channel, int64_t{kPixelLanes - 1}));
      const ChannelNorm norm = target.norm_table != nullptr ? target.norm_table[channel] : target.norms[own];
      value = (value * target.scale - norm.mean) * (1 / Work{norm.stddev});
      if (!is_floating_point(target.dtype)) value = std::rint(value);
    }
    store_as(target.dtype, target.data, offset_of(pixel, channel), value);
  }

  /// Stores values that are first rounded to `dtype`. As on the CPU, only an f64 on either side normalises in f64.
  template <class Sum>
  TENON_DEVICE void store(const Pixel& pixel, DType dtype, Lanes<Sum> values) const {
    TENON_KEEP_ROLLED
    for (int lane = 0; lane < pixel.lanes; ++lane) {
      const Sum value = round_to(dtype, values.of[0]);
      if (kDoubles && (dtype == DType::kFloat64 || target.dtype == DType::kFloat64)) {
        normalize_and_store<double>(pixel, pixel.channel + lane, value);
      } else {
        normalize_and_store(pixel, pixel.channel + lane, static_cast<float>(value));
      }
      values = {{values.of[1], values.of[2], values.of[3], 0}};  // an index would move the lanes out of registers
    }
  }

  template <class T>
  TENON_DEVICE void move(const ResizeSource& source, int64_t first, const Pixel& pixel) const {
    TENON_KEEP_ROLLED
    for (int lane = 0; lane < pixel.lanes; ++lane) {
      reinterpret_cast<T*>(target.data)[offset_of(pixel, pixel.channel + lane)] =
          reinterpret_cast<const T*>(source.data)[first + lane * source.strides.channel];
    }
  }

  TENON_DEVICE void copy(const ResizeSource& source, const Pixel& inside, const Pixel& pixel) const {
    const resize::Strides& strides = source.strides;
    const auto& [depth, height, width] = source.axes;
    const int64_t first = inside.image * strides.batch + inside.channel * strides.channel +
                          depth.windows[inside.z].first * strides.depth + height.windows[inside.y].first * strides.row +
                          width.windows[inside.x].first * strides.column;
    if (!target.normalizes) {
      return detail::visit_valid_dtype(
          source.dtype, [&](auto zero) { move<Pack<std::uint8_t, sizeof(zero)>>(source, first, pixel); });
    }
    using Sum = std::conditional_t<kDoubles, double, float>;
    Lanes<Sum> values{};
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kPixelLanes; ++lane) {
      if (lane < pixel.lanes) values.of[lane] = load_as<Sum>(source.dtype, source.data, first + lane * strides.channel);
    }
    store(pixel, source.dtype, values);
  }

  TENON_DEVICE void operator()(int64_t item) const {
    const Pixel pixel = locate(item);
    const auto has_started = [&](int64_t i) { return list[i].first_image <= pixel.image; };
    const ResizeSource& source = list != nullptr ? list[partition_point(count, has_started) - 1] : single;
    Pixel inside = pixel;
    inside.image -= source.first_image;
    inside.y -= source.top;
    inside.x -= source.left;

    Lanes<float> values{{target.pad_value, target.pad_value, target.pad_value, target.pad_value}};
    const bool pads = inside.y < 0 || inside.y >= source.height || inside.x < 0 || inside.x >= source.width;
    if (!pads && source.arithmetic == resize::Arithmetic::kCopy) return copy(source, inside, pixel);
    if (!pads && source.arithmetic == resize::Arithmetic::kFixed) {
      const Lanes<std::int32_t> levels = filter<std::int32_t, std::uint8_t>(source, inside);
      TENON_UNROLL_LANES
      for (int lane = 0; lane < kPixelLanes; ++lane) values.of[lane] = static_cast<float>(levels.of[lane]);
    } else if (!pads) {
      if constexpr (kDoubles) {
        if (source.arithmetic == resize::Arithmetic::kFloat64) {
          return store(pixel, source.result_dtype, filter_floats<double>(source, inside));
        }
      }
      values = filter_floats<float>(source, inside);
    }
    store(pixel, pads ? DType::kFloat32 : source.result_dtype, values);
  }

  ResizeTarget target;
  bool channels_first;  // whether adjacent threads take adjacent columns, rather than adjacent channels
  ResizeSource single;
  const ResizeSource* list;  // null if there is one source
  int64_t count;
};

}  // namespace

void launch_resize(const Queue& queue, std::span<const ResizeSource> sources, const ResizeTarget& target) {
  const Buffer list(queue, std::as_bytes(sources.first(sources.size() > 1 ? sources.size() : 0)));

  const bool channels_first = std::abs(target.strides.column) <= std::abs(target.strides.channel);
  const bool doubles = target.dtype == DType::kFloat64 || std::ranges::any_of(sources, [](const ResizeSource& source) {
                         return source.dtype == DType::kFloat64 || source.arithmetic == resize::Arithmetic::kFloat64;
                       });
  const int64_t items =
      target.images * ceil_div(target.channels, kPixelLanes) * target.depth * target.height * target.width;
  const auto* listed = list.get<ResizeSource>();
  doubles ? launch(queue, items, Resize<true>{target, channels_first, sources[0], listed, std::ssize(sources)})
          : launch(queue, items, Resize<false>{target, channels_first, sources[0], listed, std::ssize(sources)});
}

}  // namespace tenon::cuda
