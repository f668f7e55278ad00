#include "cpu/dispatch.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#include "cpu/cache.hpp"
#include "cpu/copy/stream.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/stream.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

void stream_run(std::byte* target, const std::byte* source, int64_t bytes) {
  const hn::ScalableTag<std::uint8_t> d;
  auto* to = reinterpret_cast<std::uint8_t*>(target);
  const auto* from = reinterpret_cast<const std::uint8_t*>(source);
  int64_t at = std::min(bytes, -offset_in_line(to) & (kCacheLine - 1));
  if (at > 0) copy_few<kCacheLine / 2>(to, from, static_cast<size_t>(at));
  for (; at + kCacheLine <= bytes; at += kCacheLine) {
    TENON_UNROLL
    for (int64_t i = 0; i < kCacheLine; i += HWY_MAX_BYTES) hn::Stream(hn::LoadU(d, from + at + i), d, to + at + i);
  }
  if (at == bytes) return;
  copy_few<kCacheLine / 2>(to + at, from + at, static_cast<size_t>(bytes - at));
  __builtin_prefetch(to + 2 * bytes);  // the next run's partial line, for which every later store would wait
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

StreamRun run_streamer() { return TENON_DISPATCH(stream_run); }

void end_streaming() { hwy::FlushStream(); }

}  // namespace tenon::cpu
#endif
