// Walks a copy plan in tiles of its two innermost axes, and hands each to a row or transpose kernel.
#include "cpu/copy/copy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/parallel.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kStageBytes = 16 << 10;
constexpr int64_t kTileBytes = 32 << 10;
constexpr int64_t kShortRow = 8;
constexpr int64_t kSmallTile = 64;
constexpr int64_t kMemcpyFromBytes = 512;
constexpr double kBytesPerNanosecond = 30;

class Copy {
 public:
  explicit Copy(const CopyPlan& plan)
      : plan_(plan),
        to_size_(element_size(plan.to_dtype)),
        from_size_(element_size(plan.from_dtype)),
        convert_(row_converter(plan.to_dtype, plan.from_dtype)) {
    if (plan_.rank == 1) plan_.axes[plan_.rank++] = {1, 0, 0};
    CopyAxis& inner = plan_.axes[0];
    CopyAxis& outer = plan_.axes[1];
    auto* end = plan_.axes.data() + plan_.rank;
    if (inner.to_stride == 1 && inner.from_stride != 1 && inner.from_stride != 0) {
      auto* dense = std::find_if(&outer, end, [](const CopyAxis& axis) { return axis.from_stride == 1; });
      transposes_ = dense != end;
      if (transposes_) std::rotate(&outer, dense, dense + 1);
    }
    // Tiles of a few elements are all overhead: let the longest axis be their second one.
    if (plan_.rank > 2 && inner.size * outer.size < kSmallTile) {
      auto* longest =
          std::max_element(&outer, end, [](const CopyAxis& a, const CopyAxis& b) { return a.size < b.size; });
      transposes_ = transposes_ && longest == &outer;
      std::rotate(&outer, longest, longest + 1);
    }
    // Unless its rows move in vectors, a tile with short rows goes faster down its columns.
    const bool in_vectors =
        plan.to_dtype == plan.from_dtype && inner.to_stride == 1 && (inner.from_stride == 0 || inner.from_stride == 1);
    const bool by_columns = !transposes_ && !in_vectors && inner.size < kShortRow && outer.size > kShortRow;
    if (by_columns) std::swap(inner, outer);

    const int64_t tile = (plan.to_dtype == plan.from_dtype ? kTileBytes : kStageBytes) / std::max(to_size_, from_size_);
    const int64_t tall = std::min<int64_t>(outer.size, transposes_ || by_columns ? 64 : 1);
    tile_width_ = std::min(inner.size, tile / static_cast<int64_t>(std::bit_ceil(static_cast<size_t>(tall))));
    tile_height_ = std::min(outer.size, tile / static_cast<int64_t>(std::bit_ceil(static_cast<size_t>(tile_width_))));
    if (is_plain()) tile_width_ = std::min(inner.size, int64_t{1} << 16U);
    for (size_t axis = 0; axis < plan_.rank; ++axis) steps_[axis] = plan_.axes[axis].size;
    steps_[0] = ceil_div(inner.size, tile_width_);
    steps_[1] = ceil_div(outer.size, tile_height_);
  }

  int64_t tiles() const {
    int64_t count = 1;
    for (size_t axis = 0; axis < plan_.rank; ++axis) count *= steps_[axis];
    return count;
  }

  double nanoseconds() const {
    auto bytes = static_cast<double>(to_size_ + from_size_);
    for (size_t axis = 0; axis < plan_.rank; ++axis) bytes *= static_cast<double>(plan_.axes[axis].size);
    return bytes / kBytesPerNanosecond / (is_plain() ? 2 : 1);
  }

  void run(Range tiles) const {
    std::array<int64_t, 8> index{};
    for (int64_t axis = 0, rest = tiles.begin; rest > 0; rest /= steps_.data()[axis++]) {
      index.data()[axis] = rest % steps_.data()[axis];
    }
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      std::array<int64_t, 8> at = index;
      at[0] *= tile_width_;
      at[1] *= tile_height_;
      std::byte* to = plan_.to;
      const std::byte* from = plan_.from;
      for (size_t axis = 0; axis < plan_.rank; ++axis) {
        to += at[axis] * plan_.axes[axis].to_stride * to_size_;
        from += at[axis] * plan_.axes[axis].from_stride * from_size_;
      }
      const int64_t width = std::min(tile_width_, plan_.axes[0].size - at[0]);
      const int64_t height = std::min(tile_height_, plan_.axes[1].size - at[1]);
      if (transposes_) {
        transpose_tile(to, from, width, height);
      } else {
        copy_tile(to, from, width, height);
      }
      for (size_t axis = 0; axis < plan_.rank && ++index[axis] == steps_[axis]; ++axis) index[axis] = 0;
    }
  }

 private:
  using Stage = std::array<std::byte, kStageBytes>;

  bool is_plain() const { return plan_.axes[0].to_stride == 1 && plan_.axes[0].from_stride == 1; }

  void transpose_tile(std::byte* to, const std::byte* from, int64_t width, int64_t height) const {
    const Transpose transpose = transposer(from_size_);
    const int64_t to_pitch = plan_.axes[1].to_stride;
    const int64_t from_pitch = plan_.axes[0].from_stride;
    if (plan_.to_dtype == plan_.from_dtype) return transpose(to, to_pitch, from, from_pitch, height, width);
    alignas(64) Stage stage;
    transpose(stage.data(), width, from, from_pitch, height, width);
    if (to_pitch == width) return convert_(to, stage.data(), width * height);
    for (int64_t row = 0; row < height; ++row) {
      convert_(to + row * to_pitch * to_size_, stage.data() + row * width * from_size_, width);
    }
  }

  void copy_tile(std::byte* to, const std::byte* from, int64_t width, int64_t height) const {
    const int64_t to_pitch = plan_.axes[1].to_stride * to_size_;
    const int64_t from_pitch = plan_.axes[1].from_stride * from_size_;
    if (plan_.to_dtype == plan_.from_dtype && (!is_plain() || width * to_size_ < kMemcpyFromBytes)) {
      const auto [inner, outer] = std::pair(plan_.axes[0], plan_.axes[1]);
      row_mover(to_size_)(to, from, {width, inner.to_stride, inner.from_stride},
                          {height, outer.to_stride, outer.from_stride});
    } else if (is_plain()) {
      for (int64_t row = 0; row < height; ++row) convert_(to + row * to_pitch, from + row * from_pitch, width);
    } else {
      for (int64_t row = 0; row < height; ++row)
        convert_strided_row(to + row * to_pitch, from + row * from_pitch, width);
    }
  }

  void convert_strided_row(std::byte* to, const std::byte* from, int64_t count) const {
    const int64_t to_stride = plan_.axes[0].to_stride;
    const int64_t from_stride = plan_.axes[0].from_stride;
    constexpr CopyAxis kOneRow{1, 0, 0};
    alignas(64) Stage gathered;
    alignas(64) Stage converted;
    if (from_stride != 1) row_mover(from_size_)(gathered.data(), from, {count, 1, from_stride}, kOneRow);
    convert_(to_stride == 1 ? to : converted.data(), from_stride == 1 ? from : gathered.data(), count);
    if (to_stride != 1) row_mover(to_size_)(to, converted.data(), {count, to_stride, 1}, kOneRow);
  }

  CopyPlan plan_;
  int64_t to_size_;
  int64_t from_size_;
  ConvertRow convert_;
  bool transposes_ = false;
  int64_t tile_width_;
  int64_t tile_height_;
  std::array<int64_t, 8> steps_{};  // along each axis; tiles along the first two
};

}  // namespace

void copy(const CopyPlan& plan) {
  const Copy job(plan);
  const int64_t tiles = job.tiles();
  const int tasks = task_count(tiles, job.nanoseconds());
  parallel_for(tasks, [&](int task) { job.run(share(tiles, tasks, task)); });
}

void copy_serially(const CopyPlan& plan) {
  const Copy job(plan);
  job.run({0, job.tiles()});
}

}  // namespace tenon::cpu
