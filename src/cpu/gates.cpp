#include "cpu/dispatch.hpp"

#include <numbers>

#include "cpu/gates.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gates.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kWidth = kLanes<float>;

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector gate(const float* vectors, int64_t index) { return hn::Load(Floats(), vectors + index * kWidth); }

/// To [-limit, limit]. NaN stays NaN.
HWY_INLINE Vector clamp(Vector x, float limit) {
#if HWY_ARCH_X86
  return hn::Max(all(-limit), hn::Min(all(limit), x));  // on NaN these give their second operand
#else
  return hn::IfThenElse(hn::Gt(hn::Abs(x), all(limit)), hn::CopySignToAbs(all(limit), x), x);
#endif
}

/// scale * (1 + excess), which keeps the digits of a power near 1.
struct Power {
  Vector scale;
  Vector excess;
};

/// e^(factor x), for an exponent within 87 of zero.
HWY_INLINE Power exponential(Vector x, float factor) {
  // Adding this rounds to an integer, and leaves that integer as a biased exponent in the lowest bits.
  const Vector shift = all(0x1.8p23F + 127);
  const Vector to_base_2 = all(factor * std::numbers::log2e_v<float>);
  const Vector shifted = hn::MulAdd(x, to_base_2, shift);
  const Vector r = hn::MulSub(x, to_base_2, hn::Sub(shifted, shift));
  // (2^r - 1) / r on [-1/2, 1/2]: its Taylor series of degree 7, economised by Chebyshev's method. Off by 1.2e-8.
  Vector sum = hn::MulAdd(all(1.54613482e-4F), r, all(1.33907559e-3F));
  sum = hn::MulAdd(sum, r, all(9.61805684e-3F));
  sum = hn::MulAdd(sum, r, all(5.55035724e-2F));
  sum = hn::MulAdd(sum, r, all(2.40226509e-1F));
  sum = hn::MulAdd(sum, r, all(6.93147188e-1F));
  const auto scale = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return {hn::BitCast(Floats(), scale), hn::Mul(sum, r)};
}

/// 1 / sigmoid(x).
HWY_INLINE Vector sigmoid_divisor(Vector x) {
  const Power power = exponential(clamp(x, 87), -1);
  return hn::MulAdd(power.scale, power.excess, hn::Add(power.scale, all(1)));
}

/// Left undivided, so that a product with a sigmoid takes one division. If that divisor overflows, 0 is right.
struct Fraction {
  Vector numerator;
  Vector divisor;
};

HWY_INLINE Fraction tanh_fraction(Vector x) {
  const Power power = exponential(clamp(x, 10), 2);
  const Vector less_one = hn::MulAdd(power.scale, power.excess, hn::Sub(power.scale, all(1)));
  return {less_one, hn::Add(less_one, all(2))};
}

HWY_INLINE Vector sigmoid_times_tanh(Vector gate, Vector x) {
  const Fraction tanh = tanh_fraction(x);
  return hn::Div(tanh.numerator, hn::Mul(tanh.divisor, sigmoid_divisor(gate)));
}

// A cell has two stages, the second of which waits for the first. Each runs over the whole block in a loop of its
// own, as the processor overlaps short chains far better than long ones.

struct Lstm {
  static constexpr int64_t kGates = 4;  // i, f, g, o

  static HWY_INLINE void prepare(float* u, const float* v, float* c) {
    const Vector kept = hn::Div(gate(c, 0), sigmoid_divisor(hn::Add(gate(u, 1), gate(v, 1))));
    const Vector added = sigmoid_times_tanh(hn::Add(gate(u, 0), gate(v, 0)), hn::Add(gate(u, 2), gate(v, 2)));
    hn::Store(hn::Add(kept, added), Floats(), c);
  }
  static HWY_INLINE Vector finish(const float* u, const float* v, float* c) {
    return sigmoid_times_tanh(hn::Add(gate(u, 3), gate(v, 3)), gate(c, 0));
  }
};

struct Gru {
  static constexpr int64_t kGates = 3;  // r, z, n

  static HWY_INLINE void prepare(float* u, const float* v, float* /*h*/) {
    const Vector reset = hn::Div(gate(v, 2), sigmoid_divisor(hn::Add(gate(u, 0), gate(v, 0))));
    hn::Store(hn::Add(gate(u, 2), reset), Floats(), u + 2 * kWidth);
  }
  static HWY_INLINE Vector finish(const float* u, const float* v, float* h) {
    const Fraction tanh = tanh_fraction(gate(u, 2));
    const Vector n = hn::Div(tanh.numerator, tanh.divisor);
    const Vector next = hn::Add(hn::Div(hn::Sub(gate(h, 0), n), sigmoid_divisor(hn::Add(gate(u, 1), gate(v, 1)))), n);
    hn::Store(next, Floats(), h);
    return next;
  }
};

template <class Gates>
void apply_gates(const GateBlock& given) {
  const GateBlock block = given;  // a copy that no store can alias
  for (int64_t row = 0; row < block.rows; ++row) {
    float* u = block.u + row * block.u_pitch;
    const float* v = block.v + row * block.v_pitch;
    float* carry = block.carry + row * block.carry_pitch;
    for (int64_t unit = 0; unit < block.units; unit += kWidth) {
      Gates::prepare(u + unit * Gates::kGates, v + unit * Gates::kGates, carry + unit);
    }
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* u = block.u + row * block.u_pitch;
    const float* v = block.v + row * block.v_pitch;
    float* carry = block.carry + row * block.carry_pitch;
    float* hidden = block.hidden[row] + block.first_unit;
    for (int64_t unit = 0; unit < block.units; unit += kWidth) {
      const Vector next = Gates::finish(u + unit * Gates::kGates, v + unit * Gates::kGates, carry + unit);
      if (HWY_LIKELY(unit + kWidth <= block.units)) {
        hn::StoreU(next, Floats(), hidden + unit);
      } else {
        store_first(next, Floats(), hidden + unit, block.units - unit);
      }
    }
  }
}

}  // namespace

GateKernel find_gate_kernel(Cell cell) { return cell == Cell::kLstm ? &apply_gates<Lstm> : &apply_gates<Gru>; }

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

GateKernel gate_kernel(Cell cell) { return TENON_DISPATCH(find_gate_kernel)(cell); }

}  // namespace tenon::cpu
#endif
