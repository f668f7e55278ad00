#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "cuda/block.hpp"

namespace tenon::cuda {

/// A GPU has no instruction for division, so the host turns one into a multiplication and a shift (Granlund and
/// Montgomery, 1994). T is int or int64_t, and no operand is negative.
template <class T>
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t size)
      : size_(static_cast<T>(size)),
        shift_(static_cast<int>(std::bit_width(static_cast<Word>(size - 1)))),
        factor_(static_cast<Word>(
            (Wide{(Word{1} << shift_) - static_cast<Word>(size)} << kBits) / static_cast<Word>(size) + 1)) {}

  constexpr T size() const { return size_; }

  /// Takes the fastest coordinate, of an axis of this size, off an item's number.
  TENON_DEVICE T peel(T& item) const {
    const auto whole = static_cast<Word>(item);
    const auto rest = static_cast<T>((static_cast<Word>(Wide{whole} * factor_ >> kBits) + whole) >> shift_);
    const T coordinate = item - rest * size_;
    item = rest;
    return coordinate;
  }

 private:
  using Word = std::make_unsigned_t<T>;
  using Wide = std::conditional_t<sizeof(T) == 4, std::uint64_t, __uint128_t>;
  static constexpr unsigned kBits = 8 * sizeof(T);

  T size_ = 1;
  int shift_ = 0;
  Word factor_ = 1;
};

}  // namespace tenon::cuda
