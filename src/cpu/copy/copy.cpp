// Walks a copy plan in tiles of three axes, and hands each to a row or transpose kernel.
#include "cpu/copy/copy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "core/parallel.hpp"
#include "cpu/cache.hpp"
#include "cpu/copy/bands.hpp"
#include "cpu/copy/run_copier.hpp"
#include "cpu/copy/staged_transpose.hpp"
#include "cpu/copy/stream.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kTileBytes = 64 << 10;
constexpr int64_t kSmallTile = 64;
constexpr int64_t kTransposedSide = 320;
constexpr int64_t kShortestFollowedRow = 2048;  // in bytes; the hardware fetches ahead along such a row
constexpr int64_t kNearBytes = 2 << 20;
constexpr int64_t kBandedBytes = 16 << 20;
constexpr size_t kTileRank = 3;
constexpr int64_t kShortestMemcpyBytes = 512;
constexpr double kBytesPerNanosecond = 30;
// Rows that only pass through `RunCopier` come in tiles too large for its buffers.
static_assert(kShortestConvertedRow * 8 <= kShortestMemcpyBytes);

class Copy {
 public:
  explicit Copy(CopyPlan& plan)
      : plan_(plan), to_size_(element_size(plan.to_dtype)), from_size_(element_size(plan.from_dtype)) {
    if (plan.rank < 2) plan.axes[1] = {1, 0, 0};
    if (plan.rank < 3) plan.axes[2] = {1, 0, 0};
    plan.rank = std::max(plan.rank, kTileRank);
    order_axes();
    staged_ = transposes_ && !converts() ? choose_staging() : nullptr;
    const std::optional<size_t> folded = gains_by_bands() ? axis_to_fold(plan) : std::nullopt;
    const bool streams = staged_ != nullptr ? staged_ != transpose_gathered : gains_by_streaming(folded.has_value());
    if (streams) runs_.stream = run_streamer();
    if (folded && (!streams || is_one_aligned_row())) {
      in_bands_ = true;
      left_over_ = fold_into_bands(plan, *folded);
    }
    size_tiles();
    if (converts() || (!transposes_ && (runs_.stream != nullptr || gains_by_memcpy()))) {
      runs_.transposes = transposes_;
      runs_.has_short_rows = has_short_rows();
      if (streams && !in_bands_ && !has_short_rows()) {
        const bool are_followed = plan.axes[0].size * from_size_ >= kShortestFollowedRow;
        runs_.ahead = are_followed ? Ahead::kAlongTheRow : Ahead::kNextRow;
      }
      runs_.convert = row_converter(plan.to_dtype, plan.from_dtype);
    } else {
      move_ = transposes_ ? transposer(to_size_) : row_mover(to_size_);
    }
  }

  int64_t tiles() const {
    int64_t count = 1;
    for (size_t axis = 0; axis < plan_.rank; ++axis) count *= steps_[axis];
    return count;
  }

  double nanoseconds() const {
    const double bytes = static_cast<double>(elements()) * static_cast<double>(to_size_ + from_size_);
    return bytes / kBytesPerNanosecond / (is_plain() ? 2 : 1);
  }

  /// What the tiles do not cover.
  std::optional<CopyPlan> left_over() const { return left_over_; }

  void run(Range tiles) const {
    std::array<int64_t, 8> index{};
    for (int64_t axis = 0, rest = tiles.begin; rest > 0; rest /= steps_.data()[axis++]) {
      index.data()[axis] = rest % steps_.data()[axis];
    }
    const int64_t bytes = elements() * from_size_;
    const Distance distance = bytes < kNearBytes       ? Distance::kNear
                              : bytes < kColdFromBytes ? Distance::kLastCache
                                                       : Distance::kMemory;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      std::byte* to = plan_.to;
      const std::byte* from = plan_.from;
      for (size_t axis = 0; axis < plan_.rank; ++axis) {
        to += index[axis] * tile_[axis] * plan_.axes[axis].to_stride * to_size_;
        from += index[axis] * tile_[axis] * plan_.axes[axis].from_stride * from_size_;
      }
      const auto part_of = [&](size_t axis) -> CopyAxis {
        const auto [size, to_stride, from_stride] = plan_.axes[axis];
        return {std::min(tile_[axis], size - index[axis] * tile_[axis]), to_stride, from_stride};
      };
      const CopyTile whole{part_of(0), part_of(1), part_of(2), distance};
      in_bands_ ? for_each_part(plan_, to, from, whole, std::bind_front(&Copy::copy_tile, this))
                : copy_tile(to, from, whole);
      for (size_t axis = 0; axis < plan_.rank && ++index[axis] == steps_[axis]; ++axis) index[axis] = 0;
    }
    if (runs_.stream != nullptr) end_streaming();
  }

 private:
  bool converts() const { return plan_.to_dtype != plan_.from_dtype; }
  bool is_plain() const { return plan_.axes[0].to_stride == 1 && plan_.axes[0].from_stride == 1; }
  bool has_short_rows() const { return plan_.axes[0].size < kShortestConvertedRow; }

  int64_t elements() const {
    int64_t count = 1;
    for (size_t axis = 0; axis < plan_.rank; ++axis) count *= plan_.axes[axis].size;
    return count;
  }

  /// Whether each row of the result starts a cache line, and either ends one or is the only row.
  bool has_whole_lines() const {
    int64_t distances = plan_.axes[1].size > 1 ? plan_.axes[0].size : 0;
    for (size_t axis = 1; axis < plan_.rank; ++axis) distances |= plan_.axes[axis].to_stride;
    return all_start_lines(plan_.to, distances * to_size_);
  }
  bool is_one_aligned_row() const { return plan_.axes[1].size == 1 && has_whole_lines(); }

  /// Planes that lie between the rows, on either side, share their cache lines or pages, and so belong to one tile.
  bool has_interleaved_planes() const {
    const auto& [inner, outer, planes] = std::tie(plan_.axes[0], plan_.axes[1], plan_.axes[2]);
    const CopyAxis& rows = by_columns_ ? inner : outer;
    const bool are_followed = !by_columns_ && inner.size * std::max(to_size_, from_size_) >= kShortestFollowedRow;
    return !transposes_ && planes.size > 1 && !are_followed &&
           (std::abs(planes.from_stride) < std::abs(rows.from_stride) || planes.to_stride < rows.to_stride);
  }

  /// Transposes and interleaved planes walk several places at once already, and buffered rows wait for their buffers.
  bool gains_by_bands() const {
    const bool fills = plan_.axes[0].from_stride == 0;  // which leaves the whole cache to its writes
    return elements() * (from_size_ + to_size_) >= (fills ? 4 : 1) * kBandedBytes &&
           plan_.axes[0].size * to_size_ >= kCacheLine && !transposes_ && !by_columns_ && !has_interleaved_planes() &&
           (!converts() || (is_plain() && !has_short_rows())) && cpu_suits_turns();
  }

  /// Whether buffered rows take little to gather, and are converted as one long run.
  bool widens_into_one_run() const {
    const auto& [inner, outer] = std::tie(plan_.axes[0], plan_.axes[1]);
    return to_size_ >= 4 * from_size_ && has_short_rows() && !transposes_ && inner.from_stride != 0 &&
           inner.to_stride == 1 && outer.to_stride == inner.size;
  }

  /// Only a copy that waits for its writes does. One that shrinks does so only as a single row.
  bool gains_by_streaming(bool could_fold) const {
    const int64_t shortest = !could_fold && has_whole_lines() ? 4 * kCacheLine : kShortestStreamedRun;
    const bool has_long_rows = is_plain() && !has_short_rows() && plan_.axes[0].size * to_size_ >= shortest;
    if (!has_long_rows && !widens_into_one_run()) return false;
    const int64_t read = elements() * from_size_;
    const int64_t written = elements() * to_size_;
    if (written < read && !is_one_aligned_row()) return false;
    // In bands, plain writes keep up for as long as the reads leave them room.
    return is_worth_streaming(read, could_fold ? std::min(read, written) : written);
  }

  /// It is slow to start, but need not read the lines that it overwrites.
  bool gains_by_memcpy() const {
    const int64_t row_bytes = tile_[0] * to_size_;
    if (in_bands_ || !is_plain() || row_bytes < kShortestMemcpyBytes) return false;
    return row_bytes >= 16 << 10 || outgrows_the_cache(elements() * to_size_, elements() * to_size_);
  }

  /// Null for a transpose that is best done directly.
  StagedTranspose choose_staging() const {
    const CopyAxis inner = plan_.axes[0];
    const CopyAxis outer = plan_.axes[1];
    const int64_t row_bytes = inner.size * to_size_;
    if (row_bytes * outer.size <= kTileBytes) return nullptr;
    const int64_t bytes = elements() * to_size_;
    // Source rows that lie a large power of two apart evict one another before a transpose has used up their lines.
    const bool evicts = std::min(inner.size, kCacheLine / to_size_) > rows_in_first_cache(inner.from_stride * to_size_);
    if (evicts && to_size_ == 1) return transpose_gathered;
    if (row_bytes > 4 * kShortestStreamedRun) {
      if (outer.size >= 32 && outgrows_the_cache(bytes, bytes)) return transpose_to_streamed_rows;
    } else if (outer.to_stride == inner.size && (evicts || inner.size >= 32) && inner.size <= kLongestRowOfARun) {
      if (is_worth_streaming(bytes, bytes)) return transpose_to_streamed_run;
    }
    return evicts ? transpose_gathered : nullptr;
  }

  void order_axes() {
    CopyAxis& inner = plan_.axes[0];
    CopyAxis& outer = plan_.axes[1];
    CopyAxis* end = plan_.axes.data() + plan_.rank;
    const auto bring = [](CopyAxis* axis, CopyAxis* place) { std::rotate(place, axis, axis + 1); };
    if (inner.to_stride == 1 && inner.from_stride != 1 && inner.from_stride != 0) {
      auto* dense = std::find_if(&outer, end, [](const CopyAxis& axis) { return axis.from_stride == 1; });
      transposes_ = dense != end;
      if (transposes_) bring(dense, &outer);
    }
    // Planes of a few elements are all overhead, unless they hold a square to transpose: make them long instead.
    const bool holds_square = transposes_ && !converts() && std::min(inner.size, outer.size) * from_size_ >= 16;
    if (inner.size * outer.size < kSmallTile && !holds_square) {
      auto* longest = std::ranges::max_element(&outer, end, {}, &CopyAxis::size);
      transposes_ = transposes_ && longest == &outer;
      bring(longest, &outer);
    }
    by_columns_ = !transposes_ && !converts() && goes_by_columns({inner, outer}, from_size_);
    if (by_columns_) std::swap(inner, outer);
  }

  /// Gives each axis its least share of a tile, and then the rest to the innermost that can take it.
  void size_tiles() {
    const auto& [inner, outer, planes] = std::tie(plan_.axes[0], plan_.axes[1], plan_.axes[2]);
    const int64_t size = std::max(to_size_, from_size_);
    const bool needs_no_buffer = !has_short_rows() && (is_plain() || inner.from_stride == 0);
    const bool in_first_cache = by_columns_ || (converts() && !needs_no_buffer);
    const int64_t room = (in_first_cache ? kStageBytes : kTileBytes) >> std::countr_zero(static_cast<size_t>(size));
    for (size_t axis = 0; axis < plan_.rank; ++axis) {
      tile_[axis] = axis < kTileRank ? plan_.axes[axis].size : 1;
      steps_[axis] = axis < kTileRank ? 1 : plan_.axes[axis].size;
    }
    if (inner.size * outer.size * planes.size <= room) return;

    // Even parts, as a narrow last one would miss the vector kernels.
    const auto split = [&](size_t axis, int64_t most) {
      const int64_t whole = plan_.axes[axis].size;
      const int64_t along_a_row = in_bands_ ? piece_length(plan_) : kCacheLine / size;
      const int64_t unit = axis == 0 || (axis == 1 && transposes_) ? along_a_row : 1;
      const int64_t parts = ceil_div(whole, std::max(most / unit, int64_t{1}) * unit);
      tile_[axis] = std::min(whole, round_up(ceil_div(whole, parts), unit));
      steps_[axis] = ceil_div(whole, tile_[axis]);
    };
    if (staged_ == transpose_to_streamed_rows) {
      split(0, kShortestStreamedRun / size);
      split(1, kStreamedTileBytes / odd_pitch(tile_[0] * size));
      return split(2, 1);
    }
    if (staged_ == transpose_to_streamed_run) {
      split(1, kStreamedTileBytes / 2 / (inner.size * size));
      return split(2, 1);
    }
    if (staged_ == transpose_gathered) {
      split(0, kGatheredRows);
      split(1, kGatheredBytes / size);
      return split(2, 1);
    }
    if (in_bands_) {
      split(0, room);
      return split(2, room / tile_[0]);
    }
    if (transposes_ && !converts()) {
      // Such a tile keeps only a few lines in the cache at once, so it may be as long as the prefetcher likes.
      split(0, std::max(kTransposedSide, room / outer.size));
      split(1, std::max(kTransposedSide, room / tile_[0]));
      return split(2, room / (tile_[0] * tile_[1]));
    }
    const int64_t least_planes = has_interleaved_planes() ? std::min<int64_t>(planes.size, 32) : 1;
    const int64_t least_rows = transposes_ ? kCacheLine / size : by_columns_ ? kShortRow : 1;
    split(0, is_plain() ? kTileBytes : room / least_planes / std::min(least_rows, outer.size));
    split(1, room / least_planes / tile_[0]);
    split(2, std::max(least_planes, room / (tile_[0] * tile_[1])));
  }

  void copy_tile(std::byte* to, const std::byte* from, const CopyTile& tile) const {
    if (staged_ != nullptr) return staged_(to, from, tile, to_size_);
    move_ != nullptr ? move_(to, from, tile) : runs_.copy(to, from, tile);
  }

  CopyPlan& plan_;
  int64_t to_size_;
  int64_t from_size_;
  bool transposes_ = false;
  bool by_columns_ = false;
  bool in_bands_ = false;
  std::optional<CopyPlan> left_over_;
  StagedTranspose staged_ = nullptr;
  MoveTile move_ = nullptr;  // null if the tiles go to `runs_`
  RunCopier runs_{to_size_, from_size_, converts()};
  std::array<int64_t, 8> tile_;   // its size along each axis
  std::array<int64_t, 8> steps_;  // the tiles along each axis
};

bool is_one_short_row(const CopyPlan& plan) {
  const auto [count, to_stride, from_stride] = plan.axes[0];
  return plan.rank == 1 && to_stride == 1 && from_stride == 1 && count <= kTileBytes / 4;
}

}  // namespace

void copy(CopyPlan& plan) {
  if (is_one_short_row(plan)) {
    const FloatMode mode;
    return row_converter(plan.to_dtype, plan.from_dtype)(plan.to, plan.from, plan.axes[0].size);
  }
  const Copy job(plan);
  const int64_t tiles = job.tiles();
  const Tasks tasks = tiles == 1 ? Tasks{} : task_count(tiles, job.nanoseconds());
  parallel_for(tasks, [&](int task) { job.run(share(tiles, tasks, task)); });
  if (auto rest = job.left_over()) copy(*rest);
}

void copy_serially(CopyPlan& plan) {
  const Copy job(plan);
  job.run({0, job.tiles()});
  if (auto rest = job.left_over()) copy_serially(*rest);
}

}  // namespace tenon::cpu
