#include "cpu/dispatch.hpp"

#include <numbers>

#include "cpu/layers/gates.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/gates.cpp"
#include <hwy/foreach_target.h>

#include "cpu/compare-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kWidth = kLanes<float>;

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }

/// To [-limit, limit]. NaN stays NaN.
HWY_INLINE Vector clamp(Vector x, float limit) { return raise_to(lower_to(x, all(limit)), all(-limit)); }

/// e^(factor x) + offset, for an exponent within 87 of zero. An offset of -1 loses no digits near x = 0.
HWY_INLINE Vector exponential_plus(Vector x, float factor, float offset) {
  // Adding this rounds to an integer, and leaves that integer as a biased exponent in the lowest bits.
  const Vector shift = all(0x1.8p23F + 127);
  const Vector to_base_2 = all(factor * std::numbers::log2e_v<float>);
  const Vector shifted = hn::MulAdd(x, to_base_2, shift);
  const Vector r = hn::MulSub(x, to_base_2, hn::Sub(shifted, shift));
  // (2^r - 1) / r on [-1/2, 1/2]: its Taylor series of degree 7, economised by Chebyshev's method. Off by 1.2e-8.
  const Vector low = hn::MulAdd(all(2.40226509e-1F), r, all(6.93147188e-1F));
  const Vector middle = hn::MulAdd(all(9.61805684e-3F), r, all(5.55035724e-2F));
  const Vector high = hn::MulAdd(all(1.54613482e-4F), r, all(1.33907559e-3F));
  const Vector square = hn::Mul(r, r);
  const Vector series = hn::MulAdd(hn::MulAdd(high, square, middle), square, low);
  const Vector scale = hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));
  return hn::MulAdd(hn::Mul(scale, r), series, hn::Add(scale, all(offset)));
}

/// 1 / sigmoid(x).
HWY_INLINE Vector sigmoid_divisor(Vector x) { return exponential_plus(clamp(x, 87), -1, 1); }

/// Left undivided, so that a product with a sigmoid takes one division. If that divisor overflows, 0 is right.
struct Fraction {
  Vector numerator;
  Vector divisor;
};

HWY_INLINE Fraction tanh_fraction(Vector x) {
  const Vector less_one = exponential_plus(clamp(x, 10), 2, -1);
  return {less_one, hn::Add(less_one, all(2))};
}

HWY_INLINE Vector sigmoid_times_tanh(Vector gate, Vector x) {
  const Fraction tanh = tanh_fraction(x);
  return hn::Div(tanh.numerator, hn::Mul(tanh.divisor, sigmoid_divisor(gate)));
}

/// One vector of units of one sequence.
struct Units {
  float* u_gates;
  const float* v_gates;
  float* carried;
  int64_t count;  // which is also how far apart the gates lie; lanes past it hold nothing of use

  HWY_INLINE Vector u(int64_t gate) const { return hn::LoadU(Floats(), u_gates + gate * count); }
  HWY_INLINE Vector v(int64_t gate) const { return hn::LoadU(Floats(), v_gates + gate * count); }
  HWY_INLINE Vector sum(int64_t gate) const { return hn::Add(u(gate), v(gate)); }
  HWY_INLINE Vector carry() const { return hn::Load(Floats(), carried); }
  HWY_INLINE void set_carry(Vector value) const { hn::Store(value, Floats(), carried); }
};

// A cell has two stages, the second of which waits for the first. Each runs over the whole block in a loop of its
// own, as the processor overlaps short chains far better than long ones.

struct Lstm {
  enum : int64_t { kInput, kForget, kCandidate, kOutput, kGates };

  static HWY_INLINE void prepare(const Units& units) {
    const Vector kept = hn::Div(units.carry(), sigmoid_divisor(units.sum(kForget)));
    units.set_carry(hn::Add(kept, sigmoid_times_tanh(units.sum(kInput), units.sum(kCandidate))));
  }
  static HWY_INLINE Vector finish(const Units& units) { return sigmoid_times_tanh(units.sum(kOutput), units.carry()); }
};

struct Gru {
  enum : int64_t { kReset, kUpdate, kCandidate, kGates };

  static HWY_INLINE void prepare(const Units& units) {
    const Vector recalled = hn::Div(units.v(kCandidate), sigmoid_divisor(units.sum(kReset)));
    // The last gate, so that spare lanes overwrite no other.
    hn::StoreU(hn::Add(units.u(kCandidate), recalled), Floats(), units.u_gates + kCandidate * units.count);
  }
  static HWY_INLINE Vector finish(const Units& units) {
    const Fraction tanh = tanh_fraction(units.u(kCandidate));
    const Vector candidate = hn::Div(tanh.numerator, tanh.divisor);
    const Vector kept = hn::Div(hn::Sub(units.carry(), candidate), sigmoid_divisor(units.sum(kUpdate)));
    const Vector next = hn::Add(kept, candidate);
    units.set_carry(next);
    return next;
  }
};

template <class Gates>
HWY_INLINE Units units_at(const GateBlock& block, int64_t row, int64_t unit, int64_t count) {
  return {block.u + row * block.u_pitch + unit * Gates::kGates, block.v + row * block.v_pitch + unit * Gates::kGates,
          block.carry + row * block.carry_pitch + unit, count};
}

template <class Gates>
void apply_gates(const GateBlock& given) {
  const GateBlock block = given;  // a copy that no store can alias
  const int64_t left_over = block.units % kWidth;
  const int64_t whole = block.units - left_over;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t unit = 0; unit < whole; unit += kWidth) Gates::prepare(units_at<Gates>(block, row, unit, kWidth));
    if (left_over > 0) Gates::prepare(units_at<Gates>(block, row, whole, left_over));
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    float* hidden = block.hidden[row] + block.first_unit;
    for (int64_t unit = 0; unit < whole; unit += kWidth) {
      hn::StoreU(Gates::finish(units_at<Gates>(block, row, unit, kWidth)), Floats(), hidden + unit);
    }
    if (left_over > 0) {
      store_first(Gates::finish(units_at<Gates>(block, row, whole, left_over)), Floats(), hidden + whole, left_over);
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
