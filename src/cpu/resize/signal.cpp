#include "cpu/dispatch.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/convert.hpp"
#include "core/parallel.hpp"
#include "cpu/copy/row_copy.hpp"
#include "cpu/resize/signal.hpp"
#include "ops/resize/coordinates.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/signal.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/rows-inl.h"
#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using resize::Job;

constexpr int kSegment = 512;
constexpr int kMostTogether = 7;

/// The channels that go together as one sample: all, if they are few and interleaved on both sides; else 1.
int channels_together(const Job& job) {
  const bool are_interleaved =
      job.from_strides.channel == 1 && job.to_strides.channel == 1 && job.to_strides.column == job.channels;
  return are_interleaved && job.channels <= kMostTogether ? static_cast<int>(job.channels) : 1;
}

/// For each segment of these outputs, calls locate(first, count), and then make(to, from, count) for each signal of
/// `together` channels.
template <class T, class Locate, class Make>
HWY_INLINE void for_each_segment(const Job& job, Range outputs, int together, const Locate& locate, const Make& make) {
  const int most = kSegment / together;
  for (int64_t first = outputs.begin; first < outputs.end; first += most) {
    const auto count = static_cast<int>(std::min<int64_t>(most, outputs.end - first));
    locate(static_cast<int>(first), count);
    for (int64_t sample = 0; sample < job.batch; ++sample) {
      for (int64_t channel = 0; channel < job.channels; channel += together) {
        make(reinterpret_cast<T*>(job.to) + job.to_strides.of_plane(sample, channel) + first * job.to_strides.column,
             reinterpret_cast<const T*>(job.from) + job.from_strides.of_plane(sample, channel), count);
      }
    }
  }
}

#if HWY_MAX_BYTES == 64
/// Copies listed 32-bit samples for as long as two loads hold a vector's worth, and gives how many.
HWY_NOINLINE int gather_near(float* to, const float* from, const int* inputs, int count) {
  constexpr int kWidth = kLanes<float>;
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> di;
  const int last_start = inputs[count - 1] + 1 - 2 * kWidth;
  int i = 0;
  for (; i + kWidth <= count; i += kWidth) {
    const int start = std::min(inputs[i], last_start);
    const auto places = hn::Sub(hn::LoadU(di, inputs + i), hn::Set(di, start));
    if (start < 0 || !hn::AllTrue(di, hn::Eq(hn::And(places, hn::Set(di, -2 * kWidth)), hn::Zero(di)))) break;
    hn::StoreU(pick_lanes<true>(hn::LoadU(d, from + start), hn::LoadU(d, from + start + kWidth), places), d, to + i);
  }
  return i;
}
#endif

/// Copies the listed samples, each of `together` adjacent elements.
template <class T>
HWY_INLINE void gather(T* to, int64_t to_stride, const T* from, int64_t from_stride, const int* inputs, int count,
                       int together) {
  int done = 0;
#if HWY_MAX_BYTES == 64
  if (sizeof(T) == sizeof(float) && to_stride == 1 && from_stride == 1)
    done = gather_near(reinterpret_cast<float*>(to), reinterpret_cast<const float*>(from), inputs, count);
#endif
  const auto copy_each = [&](auto copy) TENON_INLINE_LAMBDA {
#pragma GCC unroll 4
    for (int i = done; i < count; ++i) {
      copy(reinterpret_cast<std::byte*>(to + i * to_stride),
           reinterpret_cast<const std::byte*>(from + inputs[i] * from_stride));
    }
  };
  if (together == 1) return copy_each(RowCopy<sizeof(T)>{sizeof(T)});
  if (together == 2) return copy_each(RowCopy<2 * sizeof(T)>{2 * sizeof(T)});
  if (together == 3) return copy_each(RowCopy<2 * sizeof(T)>{3 * sizeof(T)});
  copy_each(RowCopy<4 * sizeof(T)>{static_cast<size_t>(together) * sizeof(T)});
}

template <class Bits>
void pick_nearest(const Job& job, Range outputs) {
  const resize::Axis& axis = job.spec.axes[resize::kWidth];
  const auto step = resize::pytorch_step<float>(job.spec, axis);
  const double offset = resize::nearest_offset(job.spec.filter);
  const auto last = static_cast<int>(axis.inputs - 1);
  const int64_t to_stride = job.to_strides.column;
  const int64_t from_stride = job.from_strides.column;
  int inputs[kSegment];
  const auto locate = [&](int first, int count) TENON_INLINE_LAMBDA {
    for (int i = 0; i < count; ++i) inputs[i] = std::min(resize::nearest_input(first + i, step, offset), last);
  };
  const int together = channels_together(job);
  for_each_segment<Bits>(job, outputs, together, locate,
                         [&](Bits* to, const Bits* from, int count) TENON_INLINE_LAMBDA {
                           gather(to, to_stride, from, from_stride, inputs, count, together);
                         });
}

/// Also enlarges by area, where a window has one sample or two.
template <class T>
void blend_linear(const Job& job, Range outputs) {
  using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;
  const hn::ScalableTag<Sum> d;
  const resize::Axis& axis = job.spec.axes[resize::kWidth];
  const auto step = resize::pytorch_step<Sum>(job.spec, axis);
  const bool is_area = job.spec.filter == resize::Filter::kArea;
  const bool align_corners = job.spec.align_corners;
  const auto last = static_cast<int>(axis.inputs - 1);
  const int64_t to_stride = job.to_strides.column;
  const int64_t from_stride = job.from_strides.column;
  int lefts[kSegment];
  int rights[kSegment];
  const int together = channels_together(job);
  HWY_ALIGN Sum fractions[kSegment] = {};
  HWY_ALIGN Sum repeated[kSegment + kMostTogether + kLanes<Sum>] = {};  // each fraction, for each channel
  const Sum* factors = together == 1 ? fractions : repeated;
  const auto locate = [&](int first, int count) TENON_INLINE_LAMBDA {
    resize::PyTorchAreas areas(first, axis);
    for (int i = 0; is_area && i < count; ++i) {
      const auto [begin, end] = areas.next();
      lefts[i] = static_cast<int>(begin);
      rights[i] = static_cast<int>(end - 1);
      fractions[i] = 0.5;
    }
    for (int i = 0; !is_area && i < count; ++i) {
      const auto [input, fraction] =
          resize::pytorch_position(first + i, step, last, resize::Filter::kLinear, align_corners);
      // An input of no weight is not read, as it could be NaN: the other one takes both places.
      const int next = std::min(input + 1, last);
      lefts[i] = fraction == 1 ? next : input;
      rights[i] = fraction == 0 ? input : next;
      fractions[i] = fraction;
    }
    for (int64_t i = 0; together > 1 && i < count; ++i) {
      TENON_UNROLL
      for (int lane = 0; lane < kMostTogether; lane += kLanes<Sum>)
        hn::StoreU(hn::Set(d, fractions[i]), d, repeated + i * together + lane);
    }
  };
  T left_values[kSegment] = {};
  T right_values[kSegment] = {};
  for_each_segment<T>(job, outputs, together, locate, [&](T* to, const T* from, int samples) TENON_INLINE_LAMBDA {
    gather(left_values, together, from, from_stride, lefts, samples, together);
    gather(right_values, together, from, from_stride, rights, samples, together);
    const int count = samples * together;
    const bool is_direct = to_stride == together && count == kSegment;
    T* results = is_direct ? to : left_values;
    for (int64_t i = 0; i < count; i += kLanes<Sum>) {
      const auto left = load_as(d, left_values + i);
      const auto right = load_as(d, right_values + i);
      const auto fraction = hn::Load(d, factors + i);
      const auto blended = hn::MulAdd(right, fraction, hn::Mul(left, hn::Sub(hn::Set(d, 1), fraction)));
      store_as(hn::IfThenElse(hn::Eq(left, right), left, blended), d, results + i);
    }
    if (is_direct) return;
    if (to_stride == together) return void(std::copy_n(results, count, to));
    for (int i = 0; i < count; ++i) to[i * to_stride] = results[i];
  });
}

template <class T>
void average(const Job& job, Range outputs) {
  const resize::Axis& axis = job.spec.axes[resize::kWidth];
  const int64_t to_stride = job.to_strides.column;
  const int64_t from_stride = job.from_strides.column;
  Range windows[kSegment];
  const auto locate = [&](int first, int count) {
    resize::PyTorchAreas areas(first, axis);
    for (int i = 0; i < count; ++i) {
      const auto [begin, end] = areas.next();
      windows[i] = {begin, end};
    }
  };
  for_each_segment<T>(job, outputs, 1, locate, [&](T* to, const T* from, int count) TENON_INLINE_LAMBDA {
    for (int i = 0; i < count; ++i) {
      const auto [begin, end] = windows[i];
      const auto sample = [&](int64_t at) { return static_cast<double>(from[at * from_stride]); };
      double sum = sample(begin);
      int64_t at = begin + 1;
      for (; at + 4 <= end; at += 4) sum += (sample(at) + sample(at + 1)) + (sample(at + 2) + sample(at + 3));
      for (; at < end; ++at) sum += sample(at);
      to[i * to_stride] = convert<T>(sum / static_cast<double>(end - begin));
    }
  });
}

}  // namespace

SignalKernel find_signal_kernel(const resize::Spec& spec) {
  return visit_dtype(spec.dtype, [&]<class T>(T) -> SignalKernel {
    if constexpr (!std::is_integral_v<T>) {
      const resize::Axis& axis = spec.axes[resize::kWidth];
      if (spec.filter == resize::Filter::kArea && axis.inputs > axis.outputs) return average<T>;
      if (!spec.is_nearest()) return blend_linear<T>;
    }
    return pick_nearest<hwy::UnsignedFromSize<sizeof(T)>>;
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

namespace {

bool is_faster_without_a_table(const resize::Job& job) {
  constexpr int64_t kLongestUnsharedTable = 8 << 10;
  constexpr int64_t kLongestTable = 1 << 20;
  const resize::Spec& spec = job.spec;
  const resize::Axis& axis = spec.axes[resize::kWidth];
  const int64_t longest = std::max(axis.inputs, axis.outputs);
  const bool is_shared = job.batch * job.channels >= 8;
  // Training repeats its sizes, so a gradient keeps its table while the cache of plans surely holds it.
  if (spec.backward) return !is_shared && longest > (spec.is_nearest() ? 4 : 1) * kLongestTable;
  if (spec.filter == resize::Filter::kArea) return longest > kLongestTable;
  // A table's row kernels would first convert every 16-bit sample, though they read few.
  const bool skips_most =
      axis.inputs >= 16 * std::max<int64_t>(axis.outputs, 64) && std::abs(job.from_strides.column) < 16;
  if (skips_most && element_size(spec.dtype) == 2 && !spec.is_nearest()) return true;
  return is_shared ? axis.outputs > kLongestTable : axis.outputs >= kLongestUnsharedTable;
}

bool has_signal_kernel(const resize::Spec& spec) {
  const bool is_area = spec.filter == resize::Filter::kArea;
  if (spec.convention != Convention::kPyTorch) return false;
  if (spec.backward && !is_area && element_size(spec.dtype) < 4) return false;  // too rare to repay their code
  return spec.is_nearest() ||
         ((is_area || spec.filter == resize::Filter::kLinear) && !spec.antialias && is_floating_point(spec.dtype));
}

}  // namespace

bool suits_signal_kernel(const resize::Job& job) {
  const auto& [depth, height, width] = job.spec.axes;
  return depth.is_flat() && height.is_flat() && width.kept == width.outputs && width.inputs != width.outputs &&
         is_faster_without_a_table(job) && has_signal_kernel(job.spec) && job.normalization == nullptr &&
         job.to_dtype == job.spec.dtype;
}

void resize_signals(const resize::Job& job) {
  const resize::Spec& spec = job.spec;
  const auto kernel = spec.backward ? signal_gradient_kernel() : TENON_DISPATCH(find_signal_kernel)(spec);
  const int64_t results = spec.result_size(resize::kWidth);
  const bool reads_all = spec.backward || spec.filter == resize::Filter::kArea;
  const int64_t steps = results + (reads_all ? spec.source_size(resize::kWidth) / 2 : 0);
  const Tasks tasks = task_count(results, static_cast<double>(steps * job.batch * job.channels));
  parallel_for(tasks, [&](int task) { kernel(job, share(results, tasks, task)); });
}

}  // namespace tenon::cpu
#endif
