// The strided copy-and-convert. Threads follow the destination's order, except where a tile turns the source's into it.
#include "cuda/copy.hpp"

#include <cstdlib>
#include <utility>

#include "cuda/elements.hpp"

namespace tenon::cuda {
namespace {

struct Offsets {
  int64_t to = 0;
  int64_t from = 0;
};

TENON_DEVICE Offsets locate(const CopyPlan& plan, int64_t item, size_t first_axis = 0) {
  Offsets offsets;
  for (size_t i = first_axis; i < plan.rank; ++i) {
    const CopyAxis& axis = plan.axes[i];
    const int64_t coordinate = i + 1 < plan.rank ? peel(item, axis.size) : item;
    offsets.to += coordinate * axis.to_stride;
    offsets.from += coordinate * axis.from_stride;
  }
  return offsets;
}

int64_t count_items(const CopyPlan& plan, size_t first_axis = 0) {
  int64_t count = 1;
  for (size_t i = first_axis; i < plan.rank; ++i) count *= plan.axes[i].size;
  return count;
}

/// Makes the plan count in groups of adjacent elements, as many as it allows up to `most`, and gives their number.
int64_t group_elements(CopyPlan& plan, int64_t most) {
  const bool reads = plan.from != nullptr;
  if (plan.axes[0].to_stride != 1 || (reads && plan.axes[0].from_stride != 1)) return 1;
  Alignment elements;
  elements.of(most).of(plan.axes[0].size);
  elements.of(reinterpret_cast<std::intptr_t>(plan.to) / element_size(plan.to_dtype));
  elements.of(reinterpret_cast<std::intptr_t>(plan.from) / element_size(plan.from_dtype));
  const auto outer = std::span(plan.axes).first(plan.rank).subspan(1);
  for (const CopyAxis& axis : outer) elements.of(axis.to_stride).of(axis.from_stride);
  const int64_t group = elements.bytes();
  plan.axes[0].size /= group;
  for (CopyAxis& axis : outer) axis = {axis.size, axis.to_stride / group, axis.from_stride / group};
  return group;
}

template <class Word>
struct Move {
  TENON_DEVICE void operator()(int64_t item) const {
    const Offsets at = locate(plan, item);
    Word word = value;
    if (plan.from != nullptr) word = reinterpret_cast<const Word*>(plan.from)[at.from];
    reinterpret_cast<Word*>(plan.to)[at.to] = word;
  }

  CopyPlan plan;
  Word value;  // for a plan without a source
};

void move(const Queue& queue, CopyPlan plan, const std::byte* element) {
  const int64_t size = element_size(plan.to_dtype);
  const int64_t group = group_elements(plan, kWidestAccess / size);
  visit_word(size * group, [&]<class Word>(Word value) {
    for (int64_t i = 0; element != nullptr && i < group; ++i) {
      std::memcpy(reinterpret_cast<std::byte*>(&value) + i * size, element, static_cast<size_t>(size));
    }
    launch(queue, count_items(plan), Move<Word>{plan, value});
  });
}

template <class To>
struct Convert {
  TENON_DEVICE void operator()(int64_t item) const {
    const Offsets at = locate(plan, item);
    reinterpret_cast<To*>(plan.to)[at.to] = load_as<To>(plan.from_dtype, plan.from, at.from);
  }

  CopyPlan plan;
};

constexpr int kConverted = 4;

template <class To, class From>
struct ConvertPacks {
  TENON_DEVICE void operator()(int64_t item) const {
    const Offsets at = locate(plan, item);
    const Pack<From, kConverted> from = reinterpret_cast<const Pack<From, kConverted>*>(plan.from)[at.from];
    Pack<To, kConverted> to;
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kConverted; ++lane) to.lanes[lane] = convert<To>(from.lanes[lane]);
    reinterpret_cast<Pack<To, kConverted>*>(plan.to)[at.to] = to;
  }

  CopyPlan plan;
};

/// Serves the conversions that models make, between f32 and T.
template <class T>
bool convert_packs(const Queue& queue, CopyPlan plan) {
  const bool narrows = plan.to_dtype == dtype_of<T>() && plan.from_dtype == DType::kFloat32;
  const bool widens = plan.from_dtype == dtype_of<T>() && plan.to_dtype == DType::kFloat32;
  if (!(narrows || widens) || group_elements(plan, kConverted) != kConverted) return false;
  narrows ? launch(queue, count_items(plan), ConvertPacks<T, float>{plan})
          : launch(queue, count_items(plan), ConvertPacks<float, T>{plan});
  return true;
}

constexpr int kTileSide = 32;
constexpr int kTileArea = kTileSide * kTileSide;

/// Axis 0 is the destination's innermost, and axis 1 the source's. A block reads a tile along one and writes it along
/// the other. A short axis, such as three channels, makes the tile longer the other way.
template <class Word>
struct Transpose {
  struct Shared {
    Word elements[kTileArea * 3 / 2];  // an odd pitch spreads a column over the banks, and adds at most a half
  };

  struct Tile {
    Offsets first;
    int columns;  // along axis 0
    int rows;
  };

  TENON_DEVICE Tile tile_of(int64_t block) const {
    const CopyAxis& across = plan.axes[0];
    const CopyAxis& down = plan.axes[1];
    const int64_t column = peel(block, ceil_div(across.size, columns)) * columns;
    const int64_t row = peel(block, ceil_div(down.size, rows)) * rows;
    const Offsets outer = locate(plan, block, 2);
    return {{outer.to + column * across.to_stride + row * down.to_stride,
             outer.from + column * across.from_stride + row * down.from_stride},
            static_cast<int>(std::min<int64_t>(columns, across.size - column)),
            static_cast<int>(std::min<int64_t>(rows, down.size - row))};
  }

  TENON_DEVICE void load(int64_t block, int thread, Shared& shared) const {
    const Tile tile = tile_of(block);
    for (int i = thread; i < tile.columns * tile.rows; i += kBlockThreads) {
      const int column = i / tile.rows;
      const int row = i % tile.rows;
      const int64_t at = tile.first.from + column * plan.axes[0].from_stride + row * plan.axes[1].from_stride;
      shared.elements[row * (columns | 1) + column] = reinterpret_cast<const Word*>(plan.from)[at];
    }
  }

  TENON_DEVICE void store(int64_t block, int thread, const Shared& shared) const {
    const Tile tile = tile_of(block);
    for (int i = thread; i < tile.columns * tile.rows; i += kBlockThreads) {
      const int row = i / tile.columns;
      const int column = i % tile.columns;
      const int64_t at = tile.first.to + column * plan.axes[0].to_stride + row * plan.axes[1].to_stride;
      reinterpret_cast<Word*>(plan.to)[at] = shared.elements[row * (columns | 1) + column];
    }
  }

  CopyPlan plan;
  int columns;
  int rows;
};

bool transpose(const Queue& queue, CopyPlan plan) {
  size_t nearest = 0;
  for (size_t i = 1; i < plan.rank; ++i) {
    const int64_t stride = std::abs(plan.axes[i].from_stride);
    if (stride != 0 && stride < std::abs(plan.axes[nearest].from_stride)) nearest = i;
  }
  if (nearest == 0 || plan.axes[0].size * plan.axes[nearest].size < kBlockThreads) return false;
  std::swap(plan.axes[1], plan.axes[nearest]);
  const int64_t width = plan.axes[0].size;
  const int64_t height = plan.axes[1].size;
  const int64_t columns = std::min(width, kTileArea / std::min<int64_t>(height, kTileSide));
  const int64_t rows = std::min(height, kTileArea / columns);
  const int64_t blocks = ceil_div(width, columns) * ceil_div(height, rows) * count_items(plan, 2);
  visit_word(element_size(plan.to_dtype), [&]<class Word>(Word) {
    if constexpr (sizeof(Word) < kWidestAccess) {
      launch_blocks(queue, blocks, Transpose<Word>{plan, static_cast<int>(columns), static_cast<int>(rows)});
    }
  });
  return true;
}

struct WriteBytes {
  static constexpr size_t kCapacity = 4000;

  TENON_DEVICE void operator()(int64_t item) const { to[item] = bytes[item]; }

  std::byte* to;
  std::byte bytes[kCapacity];
};

}  // namespace

void copy_within(const Queue& queue, const CopyPlan& plan) {
  if (is_plain(plan)) {
    queue.check(runtime::copy(queue.stream(), plan.to, plan.from, plan.axes[0].size * element_size(plan.to_dtype)));
  } else if (plan.to_dtype == plan.from_dtype) {
    if (!transpose(queue, plan)) move(queue, plan, nullptr);
  } else if (!convert_packs<Float16>(queue, plan) && !convert_packs<BFloat16>(queue, plan) &&
             !convert_packs<std::uint8_t>(queue, plan)) {
    visit_dtype(plan.to_dtype, [&]<class To>(To) { launch(queue, count_items(plan), Convert<To>{plan}); });
  }
}

void fill(const Queue& queue, const CopyPlan& plan) {
  CopyPlan sourceless = plan;
  sourceless.from = nullptr;
  move(queue, sourceless, plan.from);
}

void write_by_value(const Queue& queue, std::byte* to, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += WriteBytes::kCapacity) {
    const size_t count = std::min(WriteBytes::kCapacity, bytes.size() - done);
    WriteBytes kernel{to + done, {}};
    std::memcpy(kernel.bytes, bytes.data() + done, count);
    launch(queue, static_cast<int64_t>(count), kernel);
  }
}

}  // namespace tenon::cuda
