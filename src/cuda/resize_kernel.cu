// The one kernel of interpolate, its backward pass and preprocess. A block makes a tile of the result: it filters the
// rows that the tile reads along their width, into shared memory, and then blends those. No sum needs an atomic, as a
// backward pass is a resize by the transposed tables.
#include "cuda/resize_kernel.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/memory.hpp"
#include "cuda/resize_finish.hpp"
#include "cuda/resize_tiling.hpp"

namespace tenon::cuda {
namespace {

using resize::Arithmetic;

/// The element type of the kernels that take any dtypes, lists, padding and normalisation.
struct AnyElement;

/// One block's box of the result along one axis, and the inputs that it reads.
struct Extent {
  int first;
  int count;
  int first_input;
  int inputs;
};

/// The source's outputs start at `start` in the result.
TENON_DEVICE Extent extent_of(const AxisTaps& axis, int first, int count, int start) {
  const int begin = std::max(first - start, 0);
  const int end = std::min(first + count - start, axis.outputs);
  if (begin >= end) return {first, count, 0, 0};
  const int first_input = axis.bounds[begin].begin;
  return {first, count, first_input, std::max(axis.bounds[end - 1].end - first_input, 0)};
}

struct Tile {
  int first_column;
  Extent rows;
  Extent slices;
  int64_t first_plane;
  int planes;
};

/// T is the element of both sides, or AnyElement. An unsigned Sum only carries bits, for a copy.
/// With kPacks, a thread's columns are adjacent channels of one pixel.
template <class T, class Sum, bool kPacks>
struct Resize {
  static constexpr bool kGeneral = std::is_same_v<T, AnyElement>;
  static constexpr bool kCopies = std::is_unsigned_v<Sum>;
  static constexpr int kRuns = kPacks ? 1 : kThreadColumns;
  /// A thread filters this many rows together, which share its weights, and whose loads overlap.
  static constexpr int kRows = sizeof(Sum) == 4 ? 4 : 2;
  static constexpr int kResidentBlocks = kGeneral ? 2 : 3;

  using Sums = Pack<Sum, kThreadColumns>;

  /// What one of a thread's columns reads in each row.
  struct ColumnTaps {
    int offset;
    int count;
    int x;
  };
  using ThreadTaps = std::array<ColumnTaps, kRuns>;

  static TENON_DEVICE const Sum* weights_of(const AxisTaps& axis, int output) {
    return static_cast<const Sum*>(axis.weights) + int64_t{output} * axis.widest;
  }

  static TENON_DEVICE Sum add_tap(Sum sum, Sum weight, Sum value) {
    if constexpr (kCopies) {
      return value;
    } else if constexpr (std::is_integral_v<Sum>) {
      return sum + weight * value;
    } else {
      return std::fma(weight, value, sum);
    }
  }

  static TENON_DEVICE Sums end_pass(Sums sums, const resize::Rounding& rounding) {
    if constexpr (std::is_same_v<Sum, std::int32_t>) {
      const Sum half = (1 << rounding.shift) >> 1;
      TENON_UNROLL
      for (Sum& sum : sums.lanes)
        sum = std::min<Sum>(std::max<Sum>((sum + half) >> rounding.shift, rounding.lowest), rounding.highest);
    }
    return sums;
  }

  TENON_DEVICE bool stores_packs() const { return kPacks || (!kGeneral && tiling.stores_packs); }

  TENON_DEVICE int column_of(const Tile& tile, int place, int lane) const {
    return tile.first_column +
           (stores_packs() ? place * kThreadColumns + lane : place + lane * tiling.row_threads.size());
  }

  TENON_DEVICE ThreadTaps taps_of(const ResizeSource& source, const Tile& tile, int place) const {
    ThreadTaps taps;
    TENON_UNROLL
    for (int lane = 0; lane < kRuns; ++lane) {
      int x = column_of(tile, place, lane);
      const int channel = tiling.row_channels.peel(x);
      x = std::min(std::max(x - source.left, 0), source.width.outputs - 1);
      const Run run = source.width.runs[x];
      const int offset =
          run.first * static_cast<int>(source.strides.column) + channel * static_cast<int>(source.strides.channel);
      taps[static_cast<size_t>(lane)] = ColumnTaps{offset, run.count, x};
    }
    return taps;
  }

  /// The offset of `row`, which counts through the planes, slices and rows that the tile reads.
  TENON_DEVICE int64_t source_row(const ResizeSource& source, const Tile& tile, int64_t row) const {
    const auto input_of = [&](const AxisTaps& axis, const Extent& extent) {
      const auto read = static_cast<int>(extent.first_input + row % extent.inputs);
      row /= extent.inputs;
      return int64_t{axis.inputs != nullptr ? axis.inputs[read] : read};
    };
    const int64_t y = input_of(source.height, tile.rows);
    const int64_t z = input_of(source.depth, tile.slices);
    int64_t image = tile.first_plane + row;
    const int64_t channel = tiling.image_planes.peel(image);
    const resize::Strides& strides = source.strides;
    return (image - source.first_image) * strides.batch + channel * strides.channel + z * strides.depth +
           y * strides.row;
  }

  TENON_DEVICE bool blends_once(const ResizeSource& source) const {
    return kCopies || !(source.sums_depth || tiling.takes_turns);
  }

  TENON_DEVICE TargetRow target_row(const ResizeSource& source, const Tile& tile, int row) const {
    const int y = tile.rows.first + row % tile.rows.count;
    const int z = tile.slices.first + row / tile.rows.count % tile.slices.count;
    const int plane = row / tile.rows.count / tile.slices.count;
    int64_t image = tile.first_plane + plane;
    const int64_t channel = tiling.image_planes.peel(image);
    const resize::Strides& strides = target.strides;
    const int64_t offset = image * strides.batch + channel * strides.channel + z * strides.depth + y * strides.row;
    if (y < source.top || y - source.top >= source.height.outputs) return {offset, 0, -1, nullptr, {channel}};
    const Run run = source.height.runs[y - source.top];
    int slice = plane * tile.slices.inputs;
    if (blends_once(source)) slice += source.depth.runs[z].first - tile.slices.first_input;
    return {offset,
            run.count > 0 ? slice * tile.rows.inputs + run.first - tile.rows.first_input : 0,
            run.count,
            weights_of(source.height, y - source.top),
            {target.normalizes ? channel : z}};
  }

  /// Filters `count` rows from `rows` on, at most kRows, into `filtered`.
  template <class From>
  TENON_DEVICE void filter(const ResizeSource& source, const ThreadTaps& taps, const int64_t* rows, int count,
                           Sums* filtered) const {
    using Loaded = Pack<From, kThreadColumns / kRuns>;
    const From* starts[kRows];
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i)
      starts[i] = held_address(reinterpret_cast<const From*>(source.data) + rows[std::min(i, count - 1)]);
    int widest = 1;
    TENON_UNROLL
    for (const ColumnTaps& column : taps) widest = kCopies ? 1 : std::max(widest, column.count);

    Sums sums[kRows] = {};
    const Sum* tap_weights = static_cast<const Sum*>(source.width.weights);
    int tap = 0;
    TENON_KEEP_ROLLED
    do {
      tap_weights = held_address(tap_weights);
      // A column with fewer taps loads its first again. No load then hangs on a branch, and all are in flight at once.
      Loaded values[kRuns][kRows];
      Sum weights[kRuns];
      TENON_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        const ColumnTaps& column = taps[static_cast<size_t>(run)];
        const int offset = column.offset + (tap < column.count ? tap * static_cast<int>(source.strides.column) : 0);
        weights[run] = kCopies ? 1 : tap_weights[column.x];
        TENON_UNROLL
        for (int i = 0; i < kRows; ++i) values[run][i] = *reinterpret_cast<const Loaded*>(starts[i] + offset);
      }
      TENON_UNROLL
      for (int lane = 0; lane < kThreadColumns; ++lane) {
        const int run = kPacks ? 0 : lane;
        const bool counts = kCopies || tap < taps[static_cast<size_t>(run)].count;
        TENON_UNROLL
        for (int i = 0; i < kRows; ++i) {
          Sum& sum = sums[i].lanes[lane];
          const Sum next = add_tap(sum, weights[run], convert<Sum>(values[run][i].lanes[kPacks ? lane : 0]));
          sum = counts ? next : sum;
        }
      }
      tap_weights += source.width.outputs;
    } while (++tap < widest);
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i) {
      if (i < count) filtered[i * tiling.row_threads.size()] = end_pass(sums[i], source.width.rounding);
    }
  }

  template <class Visitor>
  static TENON_DEVICE void visit_source(DType dtype, const Visitor& visitor) {
    if constexpr (!kGeneral) {
      visitor(T{});
    } else {
      if constexpr (std::is_same_v<Sum, double>) {
        if (dtype == DType::kFloat64) return visitor(double{});
      }
      if constexpr (std::is_floating_point_v<Sum>) {
        if (dtype == DType::kFloat32) return visitor(float{});
        if (dtype == DType::kFloat16) return visitor(Float16{});
        if (dtype == DType::kBFloat16) return visitor(BFloat16{});
      }
      visitor(std::uint8_t{});
    }
  }

  /// `count` filtered rows, from `filtered` on.
  TENON_DEVICE Sums blend(const Sums* filtered, const Sum* weights, int count) const {
    if (kCopies) return *filtered;
    Sums sums{};
    weights = held_address(weights);
    TENON_KEEP_ROLLED
    for (; count > 0; --count, ++weights, filtered += tiling.row_threads.size()) {
      const Sums values = *filtered;
      TENON_UNROLL
      for (int lane = 0; lane < kThreadColumns; ++lane)
        sums.lanes[lane] = add_tap(sums.lanes[lane], *weights, values.lanes[lane]);
    }
    return sums;
  }

  /// Adds what a row gets, in each slice that it reads, from the `held` filtered rows that follow the first `done`.
  TENON_DEVICE Sums blend_slices(const ResizeSource& source, const Tile& tile, const Sums* filtered,
                                 const TargetRow& row, int64_t done, int held, Sums sums) const {
    const auto z = static_cast<int>(target.normalizes ? 0 : row.z);
    const Run run = source.depth.runs[z];
    TENON_KEEP_ROLLED
    for (int tap = 0; tap < run.count; ++tap) {
      const int64_t first = int64_t{run.first - tile.slices.first_input + tap} * tile.rows.inputs + row.first - done;
      if (first >= held || first + row.count <= 0) continue;
      const auto near = static_cast<int>(first);
      const int skipped = std::max(-near, 0);
      const Sums slice =
          blend(filtered + (near + skipped) * tiling.row_threads.size(), static_cast<const Sum*>(row.weights) + skipped,
                std::min(row.count, held - near) - skipped);
      const Sum weight = weights_of(source.depth, z)[tap];
      TENON_UNROLL
      for (int lane = 0; lane < kThreadColumns; ++lane)
        sums.lanes[lane] = add_tap(sums.lanes[lane], weight, slice.lanes[lane]);
    }
    return sums;
  }

  using Element = std::conditional_t<kGeneral, std::byte, T>;

  /// Where one of a thread's columns lies in each row of the result.
  struct TargetColumn {
    Element* first;  // in the row at offset 0
    int channel;
    bool exists;
    bool pads;
  };

  TENON_DEVICE TargetColumn target_column(const ResizeSource& source, int x) const {
    const bool exists = x < tiling.columns;
    const int channel = tiling.row_channels.peel(x);
    const int64_t offset = exists ? x * target.strides.column + channel * target.strides.channel : 0;
    return {held_address(reinterpret_cast<Element*>(
                target.data + offset * (kGeneral ? target.element_bytes : int64_t{sizeof(Element)}))),
            channel, exists, x < source.left || x - source.left >= source.width.outputs};
  }

  TENON_DEVICE void store(const ResizeSource& source, const TargetRow& row,
                          const TargetColumn (&columns)[kThreadColumns], const Sums& sums) const {
    if constexpr (kGeneral) {
      TENON_UNROLL
      for (int lane = 0; lane < kThreadColumns; ++lane) {
        const TargetColumn& column = columns[lane];
        if (!column.exists) continue;
        std::conditional_t<std::is_integral_v<Sum>, float, Sum> pixel = target.pad_value;
        const bool pads = column.pads || row.count < 0;
        if constexpr (std::is_integral_v<Sum>) {
          if (!pads) pixel = static_cast<float>(sums.lanes[lane]);
        } else {
          if (!pads) pixel = round_to(source.result_dtype, sums.lanes[lane]);
        }
        finish(target, column.first, row.offset, row.channel + column.channel,
               pads ? DType::kFloat32 : source.result_dtype, pixel);
      }
    } else {
      Pack<T, kThreadColumns> pixels;
      TENON_UNROLL
      for (int lane = 0; lane < kThreadColumns; ++lane) pixels.lanes[lane] = convert<T>(sums.lanes[lane]);
      if (stores_packs()) {
        *reinterpret_cast<Pack<T, kThreadColumns>*>(columns[0].first + row.offset) = pixels;
      } else {
        TENON_UNROLL
        for (int lane = 0; lane < kThreadColumns; ++lane) {
          if (columns[lane].exists) columns[lane].first[row.offset] = pixels.lanes[lane];
        }
      }
    }
  }

  TENON_DEVICE void make_tile(const Block& block, const ResizeSource& source, const Tile& tile) const {
    auto* filtered = block.shared<Sums>();
    auto* target_rows = block.shared<TargetRow>(tiling.target_rows_at);
    auto* source_rows = block.shared<int64_t>(tiling.source_rows_at);
    const int target_count = tile.planes * tile.slices.count * tile.rows.count;
    const int64_t source_count = int64_t{tile.planes} * tile.slices.inputs * tile.rows.inputs;
    int teams = kBlockThreads;  // each takes whole rows of the tile
    tiling.row_threads.peel(teams);
    const auto each_in_a_team = [&](const auto& phase) {
      block.each_thread([&](int thread) {
        int team = thread;
        const int place = tiling.row_threads.peel(team);
        if (team < teams && column_of(tile, place, 0) < tiling.columns) phase(thread, team, place);
      });
    };

    PerThread<ThreadTaps> taps;
    PerThread<Sums> carried;
    int64_t done = 0;
    do {
      const auto held = static_cast<int>(std::min<int64_t>(tiling.capacity, source_count - done));
      block.each_thread([&](int thread) {
        int team = thread;
        taps[thread] = taps_of(source, tile, tiling.row_threads.peel(team));
        if (thread < held) source_rows[thread] = source_row(source, tile, done + thread);
        // From the other end, so that other warps do this meanwhile.
        const int row = kBlockThreads - 1 - thread;
        if (row < target_count) target_rows[row] = target_row(source, tile, row);
      });
      each_in_a_team([&](int thread, int team, int place) {
        visit_source(source.dtype, [&](auto zero) {
          for (int row = team * kRows; row < held; row += teams * kRows) {
            filter<decltype(zero)>(source, taps[thread], source_rows + row, held - row,
                                   filtered + row * tiling.row_threads.size() + place);
          }
        });
      });
      each_in_a_team([&](int thread, int team, int place) {
        TargetColumn columns[kThreadColumns] = {};
        TENON_UNROLL
        for (int lane = 0; lane < kThreadColumns; ++lane) {
          if (lane == 0 || !stores_packs()) columns[lane] = target_column(source, column_of(tile, place, lane));
        }
        if (blends_once(source)) {
          TENON_KEEP_ROLLED
          for (int index = team; index < target_count; index += teams) {
            const TargetRow row = target_rows[index];
            const Sums* first = filtered + row.first * tiling.row_threads.size() + place;
            store(source, row, columns,
                  end_pass(blend(first, static_cast<const Sum*>(row.weights), row.count), source.height.rounding));
          }
          return;
        }
        TENON_KEEP_ROLLED
        for (int index = team; index < target_count; index += teams) {
          const TargetRow row = target_rows[index];
          carried[thread] =
              blend_slices(source, tile, filtered + place, row, done, held, done > 0 ? carried[thread] : Sums{});
          if (done + held == source_count)
            store(source, row, columns, end_pass(carried[thread], source.height.rounding));
        }
      });
      done += held;
    } while (!kCopies && done < source_count);
  }

  TENON_DEVICE void operator()(const Block& block) const {
    int rest = block.index;
    const int first_column = tiling.column_tiles.peel(rest) * tiling.row_threads.size() * kThreadColumns;
    const int y = tiling.row_tiles.peel(rest) * tiling.rows;
    const int z = tiling.slice_tiles.peel(rest) * tiling.slices;
    const int64_t plane = tiling.first_plane + int64_t{rest} * tiling.planes;
    const auto has_started = [&](int64_t i) { return list[i].first_image * tiling.image_planes.size() <= plane; };
    const ResizeSource& source = kGeneral && list != nullptr ? list[partition_point(count, has_started) - 1] : single;
    make_tile(block, source,
              {first_column,
               extent_of(source.height, y, std::min(tiling.rows, static_cast<int>(target.height) - y), source.top),
               extent_of(source.depth, z, std::min(tiling.slices, static_cast<int>(target.depth) - z), 0), plane,
               static_cast<int>(std::min<int64_t>(tiling.planes, tiling.end_plane - plane))});
  }

  ResizeTarget target;
  Tiling tiling;
  ResizeSource single;
  const ResizeSource* list;  // null if there is one source
  int64_t count;
};

template <class T, class Sum>
void launch_tiles(const Queue& queue, std::span<const ResizeSource> sources, const ResizeTarget& target) {
  constexpr bool kMayPack = !std::is_same_v<T, AnyElement> && sizeof(Sum) == 4;
  const Tiling tiling(sources, target, sizeof(Sum), kMayPack, queue.capacity().multiprocessors);
  const Buffer list(queue, std::as_bytes(sources.first(sources.size() > 1 ? sources.size() : 0)));
  const auto launch_with = [&]<bool kPacks>() {
    launch_blocks(queue, tiling.grid,
                  Resize<T, Sum, kPacks>{target, tiling, sources[0], list.get<ResizeSource>(), std::ssize(sources)});
  };
  tiling.loads_packs ? launch_with.template operator()<kMayPack>() : launch_with.template operator()<false>();
}

/// Where nothing is normalised or converted.
bool launch_plain(const Queue& queue, const ResizeSource& source, const ResizeTarget& target) {
  if (target.normalizes || target.dtype != source.dtype) return false;
  const std::span sources(&source, 1);
  if (source.copies) {
    visit_bits(element_size(source.dtype), [&]<class Bits>(Bits) {
      launch_tiles<Bits, std::common_type_t<Bits, std::uint32_t>>(queue, sources, target);
    });
  } else if (source.arithmetic == Arithmetic::kFixed) {
    launch_tiles<std::uint8_t, std::int32_t>(queue, sources, target);
  } else if (source.arithmetic == Arithmetic::kFloat64 || source.dtype == DType::kUInt8) {
    return false;
  } else if (source.dtype == DType::kFloat32) {
    launch_tiles<float, float>(queue, sources, target);
  } else {
    source.dtype == DType::kFloat16 ? launch_tiles<Float16, float>(queue, sources, target)
                                    : launch_tiles<BFloat16, float>(queue, sources, target);
  }
  return true;
}

}  // namespace

void launch_resize(const Queue& queue, std::span<const ResizeSource> sources, const ResizeTarget& target) {
  if (sources.size() == 1 && launch_plain(queue, sources[0], target)) return;
  for (auto next = sources.begin(); next != sources.end();) {
    const Arithmetic arithmetic = next->arithmetic;
    const auto differs = [&](const ResizeSource& source) { return source.arithmetic != arithmetic; };
    const std::span alike(next, std::find_if(next, sources.end(), differs));
    if (arithmetic == Arithmetic::kFixed) launch_tiles<AnyElement, std::int32_t>(queue, alike, target);
    if (arithmetic == Arithmetic::kFloat32) launch_tiles<AnyElement, float>(queue, alike, target);
    if (arithmetic == Arithmetic::kFloat64) launch_tiles<AnyElement, double>(queue, alike, target);
    next += std::ssize(alike);
  }
}

}  // namespace tenon::cuda
