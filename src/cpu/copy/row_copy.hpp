// Copies of many separate rows of one length. A short row takes two overlapping moves, and no call or branch.
#pragma once

#include <cstring>

#include "core/math.hpp"

namespace tenon::cpu {

/// For rows of kPiece to twice as many bytes; or, with 0, of any length.
template <size_t kPiece>
struct RowCopy {
  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, kPiece != 0 ? kPiece : bytes);
    if (kPiece != 0 && !(__builtin_constant_p(bytes) && bytes == kPiece))
      std::memcpy(to + bytes - kPiece, from + bytes - kPiece, kPiece);
  }

  size_t bytes;
};

inline constexpr int64_t kLongestShortRow = 64;

/// Calls `visit` with the RowCopy for rows of this many bytes, which is at least 1.
template <size_t kPiece = 1, class Visit>
void visit_row_copy(int64_t bytes, const Visit& visit) {
  const auto length = static_cast<size_t>(bytes);
  if constexpr (2 * kPiece > kLongestShortRow) {
    visit(RowCopy<0>{length});
  } else {
    length <= 2 * kPiece ? visit(RowCopy<kPiece>{length}) : visit_row_copy<2 * kPiece>(bytes, visit);
  }
}

}  // namespace tenon::cpu
