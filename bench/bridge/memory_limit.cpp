// The machine's limit for an operator that is bound by memory: a pass that only reads and writes its bytes.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <cstring>

#include "core/parallel.hpp"
#include "cpu/cache.hpp"
#include "registry/registry.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bridge/memory_limit.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Reads and writes these cache lines, in step with each other.
void stream_lines(const std::uint8_t* input, Range reads, std::uint8_t* output, Range writes) {
  const hn::ScalableTag<std::uint8_t> d;
  const int64_t steps = 1 + std::min(reads.end - reads.begin, writes.end - writes.begin) / 64;
  const int64_t read_step = ceil_div(reads.end - reads.begin, steps);
  const int64_t write_step = ceil_div(writes.end - writes.begin, steps);
  auto seen = hn::Zero(d);
  for (int64_t step = 0; step < steps; ++step) {
    for (const int64_t end = std::min(reads.end, reads.begin + read_step); reads.begin < end; ++reads.begin) {
      auto line = hn::Load(d, input + reads.begin * kCacheLine);
      for (int64_t i = HWY_MAX_BYTES; i < kCacheLine; i += HWY_MAX_BYTES)
        line = hn::Xor(line, hn::Load(d, input + reads.begin * kCacheLine + i));
      seen = hn::Xor(seen, line);
    }
    for (const int64_t end = std::min(writes.end, writes.begin + write_step); writes.begin < end; ++writes.begin) {
      for (int64_t i = 0; i < kCacheLine; i += HWY_MAX_BYTES)
        hn::Store(seen, d, output + writes.begin * kCacheLine + i);
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

/// The C library's way, which on large blocks can skip reading what it overwrites.
void copy_lines(const std::uint8_t* input, Range reads, std::uint8_t* output, Range writes) {
  const int64_t common = std::min(reads.end - reads.begin, writes.end - writes.begin);
  std::memcpy(output + writes.begin * kCacheLine, input + reads.begin * kCacheLine,
              static_cast<size_t>(common * kCacheLine));
  std::memset(output + (writes.begin + common) * kCacheLine, 1,
              static_cast<size_t>((writes.end - writes.begin - common) * kCacheLine));
  TENON_DISPATCH(stream_lines)
  (input, {reads.begin + common, reads.end}, output, {writes.begin, std::min(writes.begin + 1, writes.end)});
}

const registry::Operator kMemoryLimit(
    "memory_limit", [](const registry::Tensors&, const registry::Options& options) -> registry::Call {
      const int64_t reads = ceil_div(options.integer("read"), kCacheLine);
      const int64_t writes = std::max<int64_t>(ceil_div(options.integer("written"), kCacheLine), 1);
      const auto tasks = static_cast<int>(options.integer("threads"));
      const auto input = Pointer<std::uint8_t>::allocate(reads * kCacheLine);
      const auto output = Pointer<std::uint8_t>::allocate(writes * kCacheLine);
      const auto kernel = options.flag("libc") ? copy_lines : TENON_DISPATCH(stream_lines);
      return [=](registry::Tensors&) {
        parallel_for({tasks}, [&](int task) {
          kernel(input.address(), share(reads, tasks, task), output.address(), share(writes, tasks, task));
        });
      };
    });

}  // namespace
}  // namespace tenon::cpu
#endif
