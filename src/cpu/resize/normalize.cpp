// Scales and shifts the pixels of each channel.
#include "cpu/dispatch.hpp"

#include "cpu/resize/normalize.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/normalize.cpp"
#include <hwy/foreach_target.h>

#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class D>
class Normalizer {
 public:
  /// For the elements from `first` on.
  HWY_INLINE explicit Normalizer(const Affine& affine, int64_t first = 0)
      : scale_(hn::Set(D(), affine.scale)),
        mean_(hn::Set(D(), affine.mean)),
        inverse_(hn::Set(D(), 1 / hn::TFromD<D>{affine.stddev})) {
    if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
      if (affine.cycle == nullptr) return;
      mean_ = hn::LoadU(D(), affine.cycle->means.data() + first);
      inverse_ = hn::LoadU(D(), affine.cycle->inverse_stddevs.data() + first);
    }
  }

  /// Not fused, so that a pixel near the mean cancels as it does in the frameworks.
  HWY_INLINE hn::Vec<D> operator()(hn::Vec<D> pixels) const {
    return hn::Mul(hn::Sub(hn::Mul(pixels, scale_), mean_), inverse_);
  }

 private:
  hn::Vec<D> scale_;
  hn::Vec<D> mean_;
  hn::Vec<D> inverse_;
};

template <class T, class From>
void normalize_row(void* target, const void* source, int64_t count, const Affine& affine) {
  const hn::ScalableTag<T> d;
  const hn::Rebind<From, decltype(d)> narrow;
  auto* to = static_cast<T*>(target);
  const auto* from = static_cast<const From*>(source);
  static_assert(3 * kLanes<T> <= std::tuple_size_v<decltype(ChannelCycle::means)>);
  using Each = Normalizer<hn::ScalableTag<T>>;
  const Each normalizers[3] = {Each(affine), Each(affine, kLanes<T>), Each(affine, 2 * kLanes<T>)};
  const bool to_integer = affine.to_integer;
  const auto normalize = [&](int vector, hn::Vec<decltype(narrow)> pixels) TENON_INLINE_LAMBDA {
    const auto value = normalizers[vector](widen(d, pixels));
    return to_integer ? hn::Round(value) : value;
  };
  for (int64_t i = 0;;) {
    TENON_UNROLL
    for (int vector = 0; vector < 3; ++vector, i += kLanes<T>) {
      if (HWY_UNLIKELY(count - i < kLanes<T>)) {
        if (i < count) store_first(normalize(vector, load_first(narrow, from + i, count - i)), d, to + i, count - i);
        return;
      }
      hn::StoreU(normalize(vector, hn::LoadU(narrow, from + i)), d, to + i);
    }
  }
}

}  // namespace

void normalize_colour_rows(const ColourRows& rows) {
  using D = hn::ScalableTag<float>;
  const D d;
  const hn::RebindToSigned<D> di;
  HWY_ALIGN static constexpr std::uint32_t kReds[4] = {0x80808000, 0x80808003, 0x80808006, 0x80808009};
  const auto reds = hn::BitCast(di, hn::LoadDup128(hn::RebindToUnsigned<D>(), kReds));
  const Normalizer<D> normalizers[3] = {Normalizer<D>(rows.affines[0]), Normalizer<D>(rows.affines[1]),
                                        Normalizer<D>(rows.affines[2])};
  const int64_t columns = rows.columns;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const std::uint8_t* from = rows.from + 3 * row * columns;
    float* to[3];
    TENON_UNROLL
    for (size_t channel = 0; channel < 3; ++channel) to[channel] = opaque(rows.to[channel] + row * rows.to_stride);
    cover(columns, kLanes<float>, [&](int64_t at) TENON_INLINE_LAMBDA {
      const auto pixels =
          hn::BitCast(di, load_blocks(Bytes(), [&](int block) { return from + 3 * (at + 4 * int64_t{block}); }));
      TENON_UNROLL
      for (int channel = 0; channel < 3; ++channel) {
        const auto own = hn::TableLookupBytesOr0(pixels, hn::Add(reds, hn::Set(di, channel)));
        __builtin_prefetch(to[channel] + at + 256);
        hn::StoreU(normalizers[channel](hn::ConvertTo(d, own)), d, to[channel] + at);
      }
    });
  }
}

NormalizeRow find_normalizer(DType from) {
  if (from == DType::kUInt8) return normalize_row<float, std::uint8_t>;
  return from == DType::kFloat32 ? normalize_row<float, float> : normalize_row<double, double>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

NormalizeRow row_normalizer(DType from) { return TENON_DISPATCH(find_normalizer)(from); }

void normalize_colours(const ColourRows& rows) { TENON_DISPATCH(normalize_colour_rows)(rows); }

}  // namespace tenon::cpu
#endif
