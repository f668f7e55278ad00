// Rearranges small pixels with one byte shuffle for several: mirroring them, or swapping, dropping or repeating
// colours.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <cstdlib>

#include "cpu/copy/tile.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/shuffle_pixels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

int64_t shuffle_tile(void* target, const void* source, const CopyTile& tile, int64_t size) {
  const hn::Full128<std::uint8_t> d;
  const int64_t at_once = pixels_in_a_shuffle(tile, size);
  const int64_t to_step = tile.inner.size * size;
  const int64_t from_step = tile.outer.from_stride * size;
  const int64_t colour_step = tile.inner.from_stride * size;
  // A load starts or ends with the first pixel, and runs on over later ones.
  const int64_t last_colour = (tile.inner.size - 1) * colour_step;
  const int64_t window =
      from_step > 0 ? std::min<int64_t>(last_colour, 0) : std::max<int64_t>(last_colour, 0) + size - 16;
  HWY_ALIGN std::uint8_t places[16] = {};
  for (int64_t pixel = 0, lane = 0; pixel < at_once; ++pixel) {
    for (int64_t colour = 0; colour < tile.inner.size; ++colour) {
      const int64_t first = pixel * from_step + colour * colour_step - window;
      for (int64_t byte = 0; byte < size; ++byte) places[lane++] = static_cast<std::uint8_t>(first + byte);
    }
  }
  const auto order = hn::Load(d, places);
  const int64_t steps = (tile.outer.size - 1 - ceil_div(16, std::min(to_step, std::abs(from_step)))) / at_once + 1;
  const CopyAxis planes{tile.planes.size, tile.planes.to_stride * size, tile.planes.from_stride * size};
  for_each_plane<std::uint8_t>(target, source, planes, [&](std::uint8_t* to, const std::uint8_t* from) HWY_ATTR {
    from += window;
#pragma GCC unroll 2
    for (int64_t left = steps; left > 0; --left, to += at_once * to_step, from += at_once * from_step) {
      hn::StoreU(hn::TableLookupBytes(hn::LoadU(d, from), order), d, to);
    }
  });
  return steps * at_once;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

int64_t shuffle_pixels(void* to, const void* from, const CopyTile& tile, int64_t element_size) {
  return TENON_DISPATCH(shuffle_tile)(to, from, tile, element_size);
}

}  // namespace tenon::cpu
#endif
