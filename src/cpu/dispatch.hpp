// Which Highway targets are compiled, and which one runs. Include this before any Highway header.
// AVX3_DL adds operations on bytes and words. A file that has use for them defines HWY_WANT_AVX3_DL first; in
// any other, the AVX3 code serves that target too.
#pragma once

#if defined(__x86_64__)
// SSSE3 is the oldest target with every operation that the kernels use.
#define HWY_BASELINE_TARGETS HWY_SSSE3
#ifndef TENON_X86_TARGETS
#define TENON_X86_TARGETS (HWY_AVX2 | HWY_AVX3 | HWY_AVX3_DL)
#endif
#ifdef HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS (~(HWY_SSSE3 | (TENON_X86_TARGETS)))
#else
#define HWY_DISABLED_TARGETS (~(HWY_SSSE3 | (TENON_X86_TARGETS)) | HWY_AVX3_DL)
#endif
#else
// NEON alone: the kernels keep vectors in arrays, which SVE's cannot be.
#define HWY_BASELINE_TARGETS HWY_BASELINE_NEON
#define HWY_COMPILE_ONLY_STATIC
#endif

#ifdef HWY_WANT_AVX3_DL
#define TENON_CHOOSE_AVX3_DL HWY_CHOOSE_AVX3_DL
#else
#define TENON_CHOOSE_AVX3_DL HWY_CHOOSE_AVX3
#endif

#include <array>
#include <cstddef>

namespace tenon::cpu {

enum class Target { kBaseline, kAvx2, kAvx3, kAvx3Dl };

/// The best target that the CPU has and TENON_CPU_TARGET allows. Highway's own choice belongs to the whole process,
/// so tenon leaves it alone. The first call may throw: make it outside parallel_for.
Target target();

}  // namespace tenon::cpu

/// The address of `HWY_NAMESPACE::name` for the target in use. `name` may be a function or an object.
#define TENON_DISPATCH(name)                                                    \
  (std::array<decltype(&HWY_STATIC_DISPATCH(name)), 4>{                         \
      &HWY_STATIC_DISPATCH(name), HWY_CHOOSE_AVX2(name), HWY_CHOOSE_AVX3(name), \
      TENON_CHOOSE_AVX3_DL(name)}[static_cast<std::size_t>(::tenon::cpu::target())])
