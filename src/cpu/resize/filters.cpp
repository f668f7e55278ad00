#include "cpu/resize/filters.hpp"

#include <algorithm>
#include <limits>

#include "cpu/dispatch.hpp"

namespace tenon::cpu {
namespace {

template <class T, int kTaps>
void pad_each(const resize::Taps& taps, Table& table) {
  auto* padded = table.reset<FewTaps<T, kTaps>>(taps.outputs() + 1);
  const Window* before = nullptr;
  for (const Window& window : taps.windows) {
    FewTaps<T, kTaps>& own = *padded++;
    own.move = window.count == 0 ? Move::kEmpty : Move::kJump;
    if (window.count > 0 && before != nullptr && before->count > 0) {
      if (window.first == before->first && window.count == before->count) own.move = Move::kNone;
      if (window.first == before->first + before->count - 1 && window.count == 2) own.move = Move::kSlide;
    }
    before = &window;
    const int spare = kTaps - window.count;
    for (int k = 0; k < kTaps && window.count > 0; ++k) {
      const int tap = std::max(k - spare, 0);
      const int halvings = std::clamp(spare + 1 - k, 0, spare);
      own.inputs.data()[k] = window.first + tap;
      own.weights.data()[k] = static_cast<T>(taps.weights_of(window).data()[tap]) / static_cast<T>(1 << halvings);
    }
  }
  padded->move = Move::kJump;
}

}  // namespace

Table pad_taps(const resize::Taps& taps, Arithmetic arithmetic, int count) {
  Table table;
  const bool wide = arithmetic == Arithmetic::kFloat64;
  if (count == 2) (wide ? pad_each<double, 2> : pad_each<float, 2>)(taps, table);
  if (count == 4) (wide ? pad_each<double, 4> : pad_each<float, 4>)(taps, table);
  return table;
}

ColumnFilter float_column_filter(const resize::Taps& taps, int64_t widest, Arithmetic arithmetic, DType from) {
  const int padded = few_taps(widest);
  return {
      float_column_kernel(from, padded), PackedTaps(taps, arithmetic, false), pad_taps(taps, arithmetic, padded), {}};
}

ColumnFilter byte_column_filter(const resize::Taps& taps, Rounding rounding) {
  const bool wide = has_wide_weights(taps);
  ColumnFilter filter{byte_column_kernel(wide), PackedTaps(taps, Arithmetic::kFixed, wide), {}, rounding};
  for (size_t i = 0; i < taps.windows.size(); ++i) filter.taps.windows[i].count = taps.windows[i].count;
  return filter;
}

int64_t vector_bytes() { return target() == Target::kBaseline ? 16 : target() == Target::kAvx2 ? 32 : 64; }

bool has_wide_weights(const resize::Taps& taps) {
  // Fewer bits than Pillow's were chosen to fit.
  return taps.precision == resize::kMostPrecision && std::ranges::any_of(taps.weights, [](double weight) {
           return weight > std::numeric_limits<std::int16_t>::max();
         });
}

PackedTaps::PackedTaps(const resize::Taps& taps, Arithmetic arithmetic, bool wide) : windows(taps.windows) {
  const auto count = static_cast<int64_t>(taps.weights.size());
  const int64_t slack = vector_bytes();  // kLongDots loads whole vectors of weights
  if (arithmetic == Arithmetic::kFloat64) std::ranges::copy(taps.weights, weights.reset<double>(count + slack));
  if (arithmetic == Arithmetic::kFloat32) std::ranges::copy(taps.weights, weights.reset<float>(count + slack));
  if (arithmetic != Arithmetic::kFixed) return;

  const int64_t parts = wide ? 2 : 1;
  auto* packed = weights.reset<std::int16_t>((count + 2 * taps.outputs()) * parts);
  int64_t pairs = 0;
  for (Window& window : windows) {
    int64_t k = window.first % 2;
    for (const double weight : taps.weights_of(window)) {
      for (int64_t part = 0; part < parts; ++part)
        packed[((pairs + k / 2) * parts + part) * 2 + k % 2] = weight_part(weight, wide, part);
      ++k;
    }
    window = {window.first / 2, static_cast<std::int32_t>(ceil_div(k, 2)), pairs * parts};
    pairs += window.count;
  }
}

}  // namespace tenon::cpu
