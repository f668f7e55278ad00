// The attributes of TensorFlow's six fake-quant ops. The operators check the values; these only carry them.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ostream>
#include <string_view>

#include "tenon/containers/element.hpp"

namespace tenon {
namespace detail {

struct RangeInAttrs {
  float min_ = -6;
  float max_ = 6;
  constexpr std::partial_ordering operator<=>(const RangeInAttrs&) const = default;
};

struct RangeInTensors {
  constexpr std::strong_ordering operator<=>(const RangeInTensors&) const = default;
};

template <class Range>
concept HasMinMax = std::same_as<Range, RangeInAttrs>;

/// `Op::Attrs`: a type of its own for each op, so that one op's cannot be passed to another.
template <class Op, class Range>
struct FakeQuantAttrs : Range {
  using FormatAsStreamed = void;

  // Declared, so that this is no aggregate: JavaCPP's `Attrs(4)` means an array, and must not quietly mean 4 bits.
  constexpr FakeQuantAttrs() = default;

  // Each of these gives a changed copy.
  [[nodiscard]] constexpr FakeQuantAttrs NumBits(std::int64_t bits) const noexcept {
    return with(&FakeQuantAttrs::num_bits_, bits);
  }
  [[nodiscard]] constexpr FakeQuantAttrs NarrowRange(bool narrow) const noexcept {
    return with(&FakeQuantAttrs::narrow_range_, narrow);
  }
  [[nodiscard]] constexpr FakeQuantAttrs Min(float min) const noexcept
    requires HasMinMax<Range>
  {
    return with(&Range::min_, min);
  }
  [[nodiscard]] constexpr FakeQuantAttrs Max(float max) const noexcept
    requires HasMinMax<Range>
  {
    return with(&Range::max_, max);
  }

  constexpr auto operator<=>(const FakeQuantAttrs&) const = default;

  friend std::ostream& operator<<(std::ostream& stream, const FakeQuantAttrs& attrs) {
    stream << Op::kName << "::Attrs(";
    if constexpr (HasMinMax<Range>) stream << "min=" << attrs.min_ << ", max=" << attrs.max_ << ", ";
    return stream << "num_bits=" << attrs.num_bits_ << ", narrow_range=" << (attrs.narrow_range_ ? "true)" : "false)");
  }

  std::int64_t num_bits_ = 8;
  /// Whether the lowest level goes unused, which leaves 2^num_bits - 1 of them.
  bool narrow_range_ = false;

 private:
  template <class Field, class Value>
  constexpr FakeQuantAttrs with(Field field, Value value) const noexcept {
    FakeQuantAttrs copy = *this;
    copy.*field = value;
    return copy;
  }
};

/// An op's `Attrs`, and the builders that start from its defaults.
template <class Op, class Range = RangeInTensors>
struct FakeQuantOp {
  using Attrs = FakeQuantAttrs<Op, Range>;

  [[nodiscard]] static constexpr Attrs NumBits(std::int64_t bits) noexcept { return Attrs().NumBits(bits); }
  [[nodiscard]] static constexpr Attrs NarrowRange(bool narrow) noexcept { return Attrs().NarrowRange(narrow); }
  [[nodiscard]] static constexpr Attrs Min(float min) noexcept
    requires HasMinMax<Range>
  {
    return Attrs().Min(min);
  }
  [[nodiscard]] static constexpr Attrs Max(float max) noexcept
    requires HasMinMax<Range>
  {
    return Attrs().Max(max);
  }
};

}  // namespace detail

struct FakeQuantWithMinMaxArgs : detail::FakeQuantOp<FakeQuantWithMinMaxArgs, detail::RangeInAttrs> {
  static constexpr std::string_view kName = "FakeQuantWithMinMaxArgs";
};

struct FakeQuantWithMinMaxArgsGradient : detail::FakeQuantOp<FakeQuantWithMinMaxArgsGradient, detail::RangeInAttrs> {
  static constexpr std::string_view kName = "FakeQuantWithMinMaxArgsGradient";
};

struct FakeQuantWithMinMaxVars : detail::FakeQuantOp<FakeQuantWithMinMaxVars> {
  static constexpr std::string_view kName = "FakeQuantWithMinMaxVars";
};

struct FakeQuantWithMinMaxVarsGradient : detail::FakeQuantOp<FakeQuantWithMinMaxVarsGradient> {
  static constexpr std::string_view kName = "FakeQuantWithMinMaxVarsGradient";
};

struct FakeQuantWithMinMaxVarsPerChannel : detail::FakeQuantOp<FakeQuantWithMinMaxVarsPerChannel> {
  static constexpr std::string_view kName = "FakeQuantWithMinMaxVarsPerChannel";
};

struct FakeQuantWithMinMaxVarsPerChannelGradient : detail::FakeQuantOp<FakeQuantWithMinMaxVarsPerChannelGradient> {
  static constexpr std::string_view kName = "FakeQuantWithMinMaxVarsPerChannelGradient";
};

}  // namespace tenon

template <class Op, class Range>
struct std::hash<tenon::detail::FakeQuantAttrs<Op, Range>> {
  std::size_t operator()(const tenon::detail::FakeQuantAttrs<Op, Range>& attrs) const {
    using tenon::detail::hash_with;
    std::size_t seed = hash_with(hash_with(0, attrs.num_bits_), attrs.narrow_range_);
    if constexpr (tenon::detail::HasMinMax<Range>) seed = hash_with(hash_with(seed, attrs.min_), attrs.max_);
    return seed;
  }
};
