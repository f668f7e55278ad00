#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tenon {

enum class Subnormals { kKeep, kFlush };

/// While it lives, this thread rounds to nearest and traps nothing, whatever mode the caller runs in.
class FloatMode {
 public:
  explicit FloatMode(Subnormals subnormals = Subnormals::kKeep) : saved_(read()) {
    const Register wanted = (saved_ & ~kControl) | kDefault | (subnormals == Subnormals::kFlush ? kFlush : 0);
    changed_ = wanted != saved_;
    if (changed_) write(wanted);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() {
    if (changed_) write(saved_);
  }

 private:
#if defined(__x86_64__)
  using Register = std::uint32_t;  // MXCSR
  static constexpr Register kControl = 0xffc0;
  static constexpr Register kDefault = 0x1f80;
  static constexpr Register kFlush = 0x8040;
  static Register read() { return _mm_getcsr(); }
  static void write(Register mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  using Register = std::uint64_t;  // FPCR
  static constexpr Register kControl = 0x7c89f07;
  static constexpr Register kDefault = 0;
  static constexpr Register kFlush = 0x1000000;
  static Register read() {
    Register mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(Register mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "tenon supports x86-64 and aarch64"
#endif

  Register saved_;
  bool changed_;
};

}  // namespace tenon
