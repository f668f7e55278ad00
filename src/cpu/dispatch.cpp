#define HWY_WANT_AVX3_DL
#include "cpu/dispatch.hpp"

#include <hwy/targets.h>
#include <strings.h>

#include <atomic>
#include <cstdlib>

#include "core/fail.hpp"
#include "tenon/core/threads.hpp"

namespace tenon {
namespace {

struct KnownTarget {
  const char* name;
  std::int64_t bit;
};

// In the order of cpu::Target.
#if HWY_ARCH_X86
static_assert((HWY_TARGETS & (HWY_AVX3 | HWY_AVX3_DL)) != HWY_AVX3_DL, "TENON_X86_TARGETS needs HWY_AVX3 as well");
constexpr std::array<KnownTarget, 4> kTargets = {
    {{"SSSE3", HWY_SSSE3}, {"AVX2", HWY_AVX2}, {"AVX3", HWY_AVX3}, {"AVX3_DL", HWY_AVX3_DL}}};
#else
constexpr std::array<KnownTarget, 1> kTargets = {{{"NEON", HWY_STATIC_TARGET}}};
#endif

std::size_t highest_allowed() {
  const char* cap = std::getenv("TENON_CPU_TARGET");
  if (cap == nullptr || *cap == '\0') return kTargets.size() - 1;
  std::string names;
  for (std::size_t i = 0; i < kTargets.size(); ++i) {
    if (strcasecmp(cap, kTargets[i].name) == 0) return i;
    names.append(i == 0 ? "" : ", ").append(kTargets[i].name);
  }
  fail("TENON_CPU_TARGET", "{} is not one of {}", detail::quote(cap), names);
}

int choose_target() {
  const std::int64_t usable = HWY_ARCH_X86 ? hwy::SupportedTargets() & HWY_TARGETS : HWY_TARGETS;
  for (std::size_t i = highest_allowed() + 1; i-- > 0;) {
    if ((usable & kTargets[i].bit) != 0) return static_cast<int>(i);
  }
  fail<DeviceError>("cpu_target", "this CPU lacks {}, the least that tenon needs", kTargets[0].name);
}

constinit std::atomic<int> chosen = -1;

}  // namespace

cpu::Target cpu::target() {
  int index = chosen.load(std::memory_order_relaxed);
  if (index < 0) chosen.store(index = choose_target(), std::memory_order_relaxed);
  return static_cast<Target>(index);
}

std::string_view cpu_target() { return kTargets[static_cast<std::size_t>(cpu::target())].name; }

}  // namespace tenon
