#include "tenon/core/half.hpp"

#include <cmath>
#include <limits>

#include "support/printing.hpp"
#include "support/tensors.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

static_assert(sizeof(Float16) == 2 && std::is_trivial_v<Float16> && sizeof(BFloat16) == 2 &&
              std::is_trivial_v<BFloat16>);
static_assert(Float16(1.0F).bits == 0x3c00 && BFloat16(1.0F).bits == 0x3f80 && Float16(65504.0F) == 65504.0F);

template <class Half>
class HalfFloat : public testing::Test {
 protected:
  static constexpr int kFractionBits = std::is_same_v<Half, Float16> ? 10 : 7;
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kInfinity = 0x7fff >> kFractionBits << kFractionBits;

  /// By the definition. Infinity's bits give the number that would follow the largest.
  static double magnitude_of(int bits) {
    const int exponent = bits >> kFractionBits;
    const int significand = bits % (1 << kFractionBits) + (exponent > 0 ? 1 << kFractionBits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - kBias - kFractionBits);
  }
};
using Halves = testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(HalfFloat, Halves, );

// Both as scalars and through the kernels.
TYPED_TEST(HalfFloat, EveryBitPatternWidensExactly) {
  std::vector<TypeParam> all(1 << 16);
  for (size_t bits = 0; bits < all.size(); ++bits) all[bits].bits = static_cast<std::uint16_t>(bits);
  const Tensor widened = Tensor::from_blob(all.data(), all.size()).to(DType::kFloat32);
  const std::span<const float> by_kernel = widened.span<const float>();
  for (const TypeParam half : all) {
    const int magnitude = half.bits & 0x7fff;
    const double expected = magnitude == this->kInfinity ? HUGE_VAL : this->magnitude_of(magnitude);
    for (const float got : {static_cast<float>(half), by_kernel[half.bits]}) {
      const bool right = magnitude > this->kInfinity
                             ? std::isnan(got)
                             : std::abs(got) == expected && std::signbit(got) == (half.bits > 0x7fff);
      ASSERT_TRUE(right) << "bits " << half.bits << " gave " << got;
    }
  }
}

TYPED_TEST(HalfFloat, EveryMidpointRoundsToEvenAndItsNeighboursToNearest) {
  const auto check = [&]<class Wide>(Wide) {
    using Limits = std::numeric_limits<Wide>;
    std::vector<Wide> inputs;
    std::vector<int> expected;
    const auto add = [&](Wide input, int bits) {
      inputs.insert(inputs.end(), {input, -input});
      expected.insert(expected.end(), {bits, bits | 0x8000});
    };
    add(Limits::denorm_min(), 0);
    for (int bits = 0; bits < this->kInfinity; ++bits) {
      const auto midpoint = static_cast<Wide>((this->magnitude_of(bits) + this->magnitude_of(bits + 1)) / 2);
      add(static_cast<Wide>(this->magnitude_of(bits)), bits);
      add(std::nextafter(midpoint, Wide{0}), bits);
      add(midpoint, bits + bits % 2);
      add(std::nextafter(midpoint, Limits::infinity()), bits + 1);
    }
    add(Limits::infinity(), this->kInfinity);
    add(Limits::max(), this->kInfinity);
    const Tensor wide = Tensor::from_blob(inputs.data(), inputs.size());
    const Tensor narrowed = wide.to(dtype_of<TypeParam>());
    const std::span<const TypeParam> by_kernel = narrowed.span<const TypeParam>();
    const Tensor single = Tensor::empty({}, dtype_of<TypeParam>());
    for (size_t i = 0; i < inputs.size(); ++i) {
      single.copy_(wide.select(0, static_cast<int64_t>(i)));
      ASSERT_TRUE(single.span<TypeParam>()[0].bits == expected[i] && by_kernel[i].bits == expected[i])
          << std::hexfloat << inputs[i];
    }
  };
  check(float{});
  check(double{});
}

TYPED_TEST(HalfFloat, EveryNanStaysNan) {
  const auto check = [&](auto nan) {
    const std::vector nans(80, nan);
    const Tensor narrowed = Tensor::from_blob(nans.data(), nans.size()).to(dtype_of<TypeParam>());
    for (const TypeParam half : narrowed.span<TypeParam>()) EXPECT_GT(half.bits & 0x7fff, this->kInfinity);
  };
  for (const std::uint32_t bits : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xff800001U, 0xffffffffU})
    check(std::bit_cast<float>(bits));
  for (const std::uint64_t bits : {0x7ff0000000000001U, 0xffffffffffffffffU}) check(std::bit_cast<double>(bits));
}

TEST(BFloat16, IntegersPassThroughFloatAsInPyTorch) {
  const Tensor above_a_midpoint = Tensor::of({(1 << 30) + (1 << 22) + 1}).expand(80).clone();
  for (const DType dtype : {DType::kInt32, DType::kInt64})
    EXPECT_THAT(values_of(above_a_midpoint.to(dtype).to(DType::kBFloat16)), testing::Each(0x1p30));
}

TYPED_TEST(HalfFloat, PrintsAsAFloat) {
  EXPECT_EQ(streamed(TypeParam(1.5F)), "1.5");
  EXPECT_EQ(fmt::format("{:.2f}", TypeParam(1.5F)), "1.50");
}

}  // namespace
}  // namespace tenon::test
