// The gradient of long signals, a piece of the inputs at a time. It walks in order through the outputs that read them.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <bit>

#include "core/convert.hpp"
#include "core/floating.hpp"
#include "core/parallel.hpp"
#include "cpu/resize/signal.hpp"
#include "ops/resize/coordinates.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/signal_gradient.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using resize::Job;

constexpr int kInputsAtOnce = 1024;
constexpr int kOutputsAtOnce = 256;

/// Lets the compiler vectorise the usual case.
template <class Loop>
HWY_INLINE void with_unit_stride(int64_t stride, const Loop& loop) {
  stride == 1 ? loop(std::integral_constant<int64_t, 1>()) : loop(stride);
}

/// Calls add_up(sums, gradients) for each signal, with zeroed sums; then stores total(sums, i) as each of `inputs`.
template <class T, class AddUp, class Total>
HWY_INLINE void sum_each_signal(const Job& job, Range inputs, const AddUp& add_up, const Total& total) {
  for (int64_t sample = 0; sample < job.batch; ++sample) {
    for (int64_t channel = 0; channel < job.channels; ++channel) {
      HWY_ALIGN double sums[2 * (kInputsAtOnce + 1)] = {};
      add_up(sums, reinterpret_cast<const T*>(job.from) + job.from_strides.of_plane(sample, channel));
      T* to = reinterpret_cast<T*>(job.to) + job.to_strides.of_plane(sample, channel) +
              inputs.begin * job.to_strides.column;
      with_unit_stride(job.to_strides.column, [&](auto stride) TENON_INLINE_LAMBDA {
        for (int64_t i = 0; i < inputs.end - inputs.begin; ++i) to[i * stride] = convert<T>(total(sums, i));
      });
    }
  }
}

/// Adjacent windows of the area mode share at most one input.
template <class T>
void spread_means(const Job& job, Range inputs) {
  const resize::Axis& axis = job.spec.axes[resize::kWidth];
  const Range outputs{inputs.begin * axis.outputs / axis.inputs, ceil_div(inputs.end * axis.outputs, axis.inputs)};
  const int64_t stride = job.from_strides.column;
  const auto add_up = [&](double* sums, const T* gradients) TENON_INLINE_LAMBDA {
    resize::PyTorchAreas areas(outputs.begin, axis);
    for (int64_t output = outputs.begin; output < outputs.end; ++output) {
      const auto [begin, end] = areas.next();
      const double share = static_cast<double>(gradients[output * stride]) / static_cast<double>(end - begin);
      const int64_t first = std::max(begin, inputs.begin) - inputs.begin;
      const int64_t last = std::min(end, inputs.end) - inputs.begin - 1;
      sums[first] += share;
      sums[last > first ? last : kInputsAtOnce] = share;  // a spare sum saves a branch
      for (int64_t i = first + 1; i < last; ++i) sums[i] = share;
    }
  };
  sum_each_signal<T>(job, inputs, add_up, [](const double* sums, int64_t i) TENON_INLINE_LAMBDA { return sums[i]; });
}

/// The outputs that lie after one input add up, in a register, what they give to it and to the next.
template <class T, bool kNearest>
class SignalGradient {
 public:
  explicit SignalGradient(const Job& job)
      : job_(job),
        axis_(job.spec.axes[resize::kWidth]),
        step_(resize::pytorch_step<Real>(job.spec, axis_)),
        offset_(resize::nearest_offset(job.spec.filter)),
        last_(static_cast<int>(axis_.inputs - 1)),
        align_corners_(job.spec.align_corners) {}

  void run(Range inputs) const {
    const auto before = static_cast<int>(inputs.begin - 1);
    const Range outputs{first_output_from(before), first_output_from(static_cast<int>(inputs.end))};
    sum_each_signal<T>(
        job_, inputs,
        [&](double* sums, const T* gradients) TENON_INLINE_LAMBDA { add_up(sums, before, gradients, outputs); },
        [](const double* sums, int64_t i) TENON_INLINE_LAMBDA { return sums[2 * i + 1] + sums[2 * i + 2]; });
  }

 private:
  using Term = std::conditional_t<std::is_same_v<T, double>, double, float>;
  using Real = std::conditional_t<kNearest, float, Term>;  // of positions

  template <bool kAligns>
  HWY_INLINE resize::Position<Real> position(int output) const {
    if constexpr (kNearest) return {std::min(resize::nearest_input(output, step_, offset_), last_), 0};
    const auto [input, fraction] = resize::pytorch_position(output, step_, last_, resize::Filter::kLinear, kAligns);
    return {input, input == last_ ? 0 : fraction};
  }

  int first_output_from(int input) const {
    int output = 0;
    for (auto leap = static_cast<int>(std::bit_floor(static_cast<size_t>(axis_.outputs))); leap > 0; leap /= 2) {
      const int probe = output + leap - 1;
      if (probe < axis_.outputs && (align_corners_ ? position<true>(probe) : position<false>(probe)).input < input)
        output += leap;
    }
    return output;
  }

  template <bool kAligns>
  HWY_INLINE void locate(int first, int count, int* HWY_RESTRICT inputs, Real* HWY_RESTRICT fractions) const {
    const SignalGradient own = *this;  // a copy that no store can alias
    for (int i = 0; i < count; ++i) {
      const auto [input, fraction] = own.template position<kAligns>(first + i);
      inputs[i] = input;
      fractions[i] = fraction;
    }
  }

  /// `sums` has a pair for each input from `first` on.
  HWY_INLINE void add_up(double* sums, int first, const T* gradients, Range outputs) const {
    const hn::Full128<double> pair;
    auto open = hn::Zero(pair);
    int inputs[kOutputsAtOnce + 1] = {};  // after the one before
    Real fractions[kOutputsAtOnce];
    HWY_ALIGN double terms[2 * kOutputsAtOnce];
    int64_t continues[kOutputsAtOnce];
    for (auto begin = static_cast<int>(outputs.begin); begin < outputs.end; begin += kOutputsAtOnce) {
      const auto count = static_cast<int>(std::min<int64_t>(kOutputsAtOnce, outputs.end - begin));
      align_corners_ ? locate<true>(begin, count, inputs + 1, fractions)
                     : locate<false>(begin, count, inputs + 1, fractions);
      with_unit_stride(job_.from_strides.column, [&](auto stride) TENON_INLINE_LAMBDA {
        for (int64_t i = 0; i < count; ++i) {
          const auto gradient = static_cast<Term>(gradients[(begin + i) * stride]);
          // An input of no weight gets nothing, as the gradient could be NaN.
          terms[2 * i] = (fractions[i] == 1 ? 0 : gradient) * (1 - fractions[i]);
          terms[2 * i + 1] = (fractions[i] == 0 ? 0 : gradient) * fractions[i];
        }
      });
      for (int i = 0; i < count; ++i) continues[i] = inputs[i + 1] == inputs[i] ? -1 : 0;
      for (int64_t i = 0; i < count; ++i) {
        const auto kept = hn::BitCast(pair, hn::Set(hn::Full128<int64_t>(), continues[i]));
        open = hn::Add(hn::And(open, kept), hn::Load(pair, terms + 2 * i));
        hn::Store(open, pair, sums + 2 * int64_t{inputs[i + 1] - first});
      }
      inputs[0] = inputs[count];
    }
  }

  const Job& job_;
  const resize::Axis& axis_;
  Real step_;
  double offset_;
  int last_;
  bool align_corners_;
};

}  // namespace

void sum_signal_gradients(const Job& job, Range inputs) {
  for (int64_t first = inputs.begin; first < inputs.end; first += kInputsAtOnce) {
    const Range piece{first, std::min(first + kInputsAtOnce, inputs.end)};
    const auto run = [&]<class T>(T) {
      job.spec.is_nearest() ? SignalGradient<T, true>(job).run(piece) : SignalGradient<T, false>(job).run(piece);
    };
    if (job.spec.filter == resize::Filter::kArea) {
      visit_floating(job.spec.dtype, [&]<class T>(T) { spread_means<T>(job, piece); });
    } else {
      job.spec.dtype == DType::kFloat64 ? run(double{}) : run(float{});
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

SignalKernel signal_gradient_kernel() { return TENON_DISPATCH(sum_signal_gradients); }

}  // namespace tenon::cpu
#endif
