// PyTorch's mode tags, and the variants over them.
#pragma once

#include <compare>
#include <ostream>
#include <string_view>

#include "tenon/containers/variant.hpp"

#define TENON_MODE_TAG(Tag, text)                                           \
  namespace enumtype {                                                      \
  struct Tag {                                                              \
    static constexpr std::string_view kName = text;                         \
    constexpr std::strong_ordering operator<=>(const Tag&) const = default; \
  };                                                                        \
  }                                                                         \
  inline constexpr enumtype::Tag Tag;

namespace tenon {

TENON_MODE_TAG(kNearest, "nearest")
TENON_MODE_TAG(kLinear, "linear")
TENON_MODE_TAG(kBilinear, "bilinear")
TENON_MODE_TAG(kBicubic, "bicubic")
TENON_MODE_TAG(kTrilinear, "trilinear")
TENON_MODE_TAG(kArea, "area")
TENON_MODE_TAG(kNearestExact, "nearest-exact")
TENON_MODE_TAG(kLanczos, "lanczos")
TENON_MODE_TAG(kSum, "sum")
TENON_MODE_TAG(kMean, "mean")
TENON_MODE_TAG(kMax, "max")

namespace enumtype {
template <NamedTag Tag>
std::ostream& operator<<(std::ostream& stream, Tag /*tag*/) {
  return stream << Tag::kName;
}
}  // namespace enumtype

using UpsampleMode =
    Variant<enumtype::kNearest, enumtype::kLinear, enumtype::kBilinear, enumtype::kBicubic, enumtype::kTrilinear>;
using InterpolateMode = Variant<enumtype::kNearest, enumtype::kLinear, enumtype::kBilinear, enumtype::kBicubic,
                                enumtype::kTrilinear, enumtype::kArea, enumtype::kNearestExact, enumtype::kLanczos>;
using EmbeddingBagMode = Variant<enumtype::kSum, enumtype::kMean, enumtype::kMax>;

}  // namespace tenon

#undef TENON_MODE_TAG
