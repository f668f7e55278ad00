#include "cpu/dispatch.hpp"

#include <hwy/cache_control.h>

#include <algorithm>

#include "core/parallel.hpp"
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

bool outgrows_the_cache(int64_t bytes_read, int64_t bytes_written) {
  // ARM cores notice long runs of writes, and stream them unasked.
  return HWY_ARCH_X86 && bytes_written >= bytes_read / 4 && bytes_written >= (24 << 20) - bytes_read;
}

bool is_worth_streaming(int64_t bytes_read, int64_t bytes_written) {
  return outgrows_the_cache(bytes_read, bytes_written) &&
         (task_count(2, 1e6) == 1 || outgrows_the_cache(bytes_read / 2, bytes_written / 2));
}

StreamRun run_streamer() { return TENON_DISPATCH(stream_run); }

void end_streaming() { hwy::FlushStream(); }

}  // namespace tenon::cpu
#endif
