// A block reads a tile along the source's innermost axis, and writes it along the destination's.
#include "cuda/transpose.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "cuda/copy_axes.hpp"
#include "cuda/elements.hpp"

namespace tenon::cuda {
namespace {

constexpr int kThreadElements = 16;

/// One of the two axes, cut into tiles.
struct Side {
  Side(const CopyAxis& axis, int64_t tile_length)
      : size(static_cast<int>(axis.size)),
        strides{static_cast<int>(axis.to_stride), static_cast<int>(axis.from_stride)},
        length(static_cast<int>(tile_length)),
        tiles(ceil_div(axis.size, tile_length)) {}

  int size;
  Offsets strides;
  int length;
  Divisor<int> tiles;
};

/// How the threads cover a tile in one of its two memories. They stand in lines along the inner axis, and all take the
/// same step from one element to their next: along that axis if it is long, and else along the other.
class Walk {
 public:
  /// Of an axis, in elements.
  struct Pitch {
    int global;
    int shared;
  };

  /// A thread's elements.
  struct Path {
    int global;
    int shared;
    int count;
  };

  Walk(int inner_length, Pitch inner, Pitch outer)
      : is_long_(inner_length > kBlockThreads),
        line_(is_long_ ? inner_length / kThreadElements : inner_length),
        step_(is_long_ ? line_.size() : kBlockThreads / inner_length),
        inner_(inner),
        outer_(outer),
        next_{static_cast<int>(int64_t{step_.size()} * (is_long_ ? inner : outer).global),  // fits, if it is ever taken
              step_.size() * (is_long_ ? inner : outer).shared} {}

  TENON_DEVICE Path path_of(int thread, int inner_count, int outer_count) const {
    const int inner = line_.peel(thread);
    const int outer = thread;
    const bool starts = inner < inner_count && outer < outer_count && (is_long_ || outer < step_.size());
    if (!starts) return {0, 0, 0};
    int count = (is_long_ ? inner_count - inner : outer_count - outer) + step_.size() - 1;
    step_.peel(count);
    return {inner * inner_.global + outer * outer_.global, inner * inner_.shared + outer * outer_.shared, count};
  }

  TENON_DEVICE const Pitch& next() const { return next_; }

 private:
  bool is_long_;
  Divisor<int> line_;
  Divisor<int> step_;
  Pitch inner_;
  Pitch outer_;
  Pitch next_;
};

template <class Word>
struct Transpose {
  static constexpr int kResidentBlocks = sizeof(Word) < 8 ? 5 : 3;

  static TENON_DEVICE void move(Word* target, int target_step, const Word* source, int source_step, int count) {
    Word held[kThreadElements] = {};
    TENON_UNROLL
    for (int i = 0; i < kThreadElements; ++i, source += source_step) {
      if (i < count) held[i] = *source;
    }
    TENON_UNROLL
    for (int i = 0; i < kThreadElements; ++i, target += target_step) {
      if (i < count) *target = held[i];
    }
  }

  TENON_DEVICE void operator()(const Block& block) const {
    int rest[] = {block.index};
    const int column = across.tiles.peel(rest[0]) * across.length;
    const int row = down.tiles.peel(rest[0]) * down.length;
    const int columns = std::min(across.length, across.size - column);
    const int rows = std::min(down.length, down.size - row);
    Offsets first[] = {
        {column * across.strides.to + row * down.strides.to, column * across.strides.from + row * down.strides.from}};
    outer.locate(rest, first);
    Word* tile = block.shared<Word>();

    block.each_thread([&](int thread) {
      const Walk::Path path = reading.path_of(thread, rows, columns);
      move(tile + path.shared, reading.next().shared, held_address(from + first[0].from + path.global),
           reading.next().global, path.count);
    });
    block.each_thread([&](int thread) {
      const Walk::Path path = writing.path_of(thread, columns, rows);
      move(held_address(to + first[0].to + path.global), writing.next().global, tile + path.shared,
           writing.next().shared, path.count);
    });
  }

  Word* to;
  const Word* from;
  Side across;  // the destination's innermost axis
  Side down;    // the source's
  Walk reading;
  Walk writing;
  CopyAxes outer;
};

/// Of a tile's rows in shared memory, such that what a warp takes from its columns lies in different banks.
int pitch_of(int columns, int rows, int element_bytes) {
  constexpr int kWarpThreads = 32;
  if (columns < kWarpThreads) return columns | 1;
  const int bank_elements = std::max(4 / element_bytes, 1);
  const auto banks = [&](int64_t elements) { return static_cast<int>(ceil_div(elements, bank_elements)); };
  return (rows < kWarpThreads ? banks(columns) + banks(ceil_div(kWarpThreads, rows)) : banks(columns) | 1) *
         bank_elements;
}

}  // namespace

bool transpose(const Queue& queue, CopyPlan plan) {
  constexpr int64_t kArea = kThreadElements * kBlockThreads;
  constexpr int64_t kSquareSide = 64;
  size_t nearest = 0;
  for (size_t i = 1; i < plan.rank; ++i) {
    const int64_t stride = std::abs(plan.axes[i].from_stride);
    if (stride != 0 && stride < std::abs(plan.axes[nearest].from_stride)) nearest = i;
  }
  if (nearest == 0 || plan.axes[0].size * plan.axes[nearest].size < kBlockThreads) return false;
  std::swap(plan.axes[1], plan.axes[nearest]);

  // The shorter axis, such as three channels, is cut evenly if at all, and the tile grows the other way.
  const bool is_wide = plan.axes[0].size > plan.axes[1].size;
  const int64_t shorter = plan.axes[is_wide ? 1 : 0].size;
  const int64_t narrow =
      shorter <= kSquareSide ? shorter : round_up(ceil_div(shorter, ceil_div(shorter, kSquareSide)), 8);
  const int64_t broad = kArea / static_cast<int64_t>(std::bit_ceil(static_cast<size_t>(narrow)));
  const Side across(plan.axes[0], is_wide ? broad : narrow);
  const Side down(plan.axes[1], is_wide ? narrow : broad);
  const int64_t size = element_size(plan.to_dtype);
  const int pitch = pitch_of(across.length, down.length, static_cast<int>(size));
  visit_bits(size, [&]<class Word>(Word) {
    launch_blocks(
        queue, {across.tiles.size() * down.tiles.size() * count_items(plan, 2), pitch * down.length * size},
        Transpose<Word>{reinterpret_cast<Word*>(plan.to), reinterpret_cast<const Word*>(plan.from), across, down,
                        Walk(down.length, {down.strides.from, pitch}, {across.strides.from, 1}),
                        Walk(across.length, {across.strides.to, 1}, {down.strides.to, pitch}), CopyAxes(plan, 2)});
  });
  return true;
}

}  // namespace tenon::cuda
