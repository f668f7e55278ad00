#include "cpu/layers/affine.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/copy/tile.hpp"
#include "cpu/layers/dots.hpp"
#include "cpu/layers/product.hpp"

namespace tenon::cpu {
namespace {

/// The strips, then their bias; and a vector more, which the gates may load at the last bias.
int64_t strips_size(const Affine& sizes) {
  const ProductKernel& kernel = product_kernel();
  return kernel.columns(sizes) * (sizes.depth + 1) + kernel.lanes;
}

Affine without_dotted(Affine affine) {
  affine.units -= std::exchange(affine.dotted, 0);
  return affine;
}

/// The packed product of a few rows. The same task goes on to compute the rows up to `end_of_task`.
void multiply_block(const LinearPlan& plan, const Affine& affine, Range rows, int64_t end_of_task, Range strips) {
  const ProductKernel& kernel = product_kernel();
  const int64_t pitch = plan.affine.units;
  const int64_t count = rows.end - rows.begin;
  std::array<const float*, kRowsPerProduct> inputs;
  for (int64_t row = 0; row < count; ++row) inputs.data()[row] = plan.input + (rows.begin + row) * plan.input_stride;
  float* out = plan.output + rows.begin * pitch + strips.begin * kernel.strip_width();
  const bool is_cold = plan.rows * pitch >= kColdFromBytes / int64_t{sizeof(float)};
  // A row shorter than a vector runs on into later ones, which overwrite that. The task's last block has no later ones.
  if (affine.units >= kernel.lanes || (end_of_task - rows.end) * pitch >= kernel.lanes)
    return kernel.multiply({&affine, strips, inputs.data(), count, out, pitch, false, is_cold});

  alignas(64) std::array<float, kRowsPerProduct * kWidestVector> dense;
  kernel.multiply({&affine, strips, inputs.data(), count, dense.data(), pitch});
  std::copy_n(dense.data(), count * pitch, out);
}

}  // namespace

int64_t dotted_units(const Affine& sizes) {
  const int64_t lanes = product_kernel().lanes;
  if (sizes.depth < kShallowestDots) return 0;
  // In eighths of a vector's multiply-add, with what it takes to finish a row. Half a strip costs 2/3 of a whole one.
  const auto product = [&](int64_t units) {
    const int64_t vectors = (units + lanes - 1) >> std::countr_zero(static_cast<size_t>(lanes));
    return (8 * vectors + 3 * (vectors % 2)) * (sizes.depth + 2) + (units > 0 && units < lanes ? 64 : 0);
  };
  const auto dots = [&](int64_t units) {
    const DotLayout layout(units, sizes.depth, lanes);
    const int64_t vectors = layout.vectors(units);
    if (layout.together > 1) return 8 * vectors * layout.steps + 64 * ceil_div(vectors, 4);
    // Past a depth of 1,024 a group of dot products leaves the first cache.
    return vectors * ((sizes.depth > 1024 ? 11 : 9) * layout.steps + 24);
  };
  const int64_t left_over = sizes.units & (lanes - 1);
  const int64_t mixed = product(sizes.units - left_over) + dots(left_over) + 24;
  const int64_t least = std::min(mixed, product(sizes.units));
  const bool favours_dots = sizes.depth >= 128 && lanes < 16;  // as measured
  if (sizes.units <= 2 * lanes && 7 * dots(sizes.units) < (favours_dots ? 8 : 7) * least) return sizes.units;
  return mixed == least ? left_over : 0;
}

int64_t packed_size(const Affine& sizes) {
  const Affine stripped = without_dotted(sizes);
  return strips_size(stripped) + dots_size(sizes.dotted, sizes.depth, product_kernel().lanes);
}

Affine pack(const Affine& row_major, float* storage) {
  const ProductKernel& kernel = product_kernel();
  const Affine stripped = without_dotted(row_major);
  const auto [gates, units, depth, weights, bias, dotted] = stripped;
  float* packed_bias = storage + kernel.columns(stripped) * depth;
  std::fill_n(storage, packed_size(row_major), 0.F);
  const MoveTile transpose = transposer(sizeof(float));
  const int64_t width = kernel.strip_width();
  for (int64_t unit = 0, column = 0; unit < units; unit += kernel.lanes) {
    if (unit + kernel.lanes > units) unit -= last_overlap(stripped, kernel.lanes);
    const int64_t count = std::min(kernel.lanes, units - unit);
    for (int64_t gate = 0; gate < gates; ++gate) {
      for (int64_t row = gate * units + unit, end = row + count; row < end;) {
        const int64_t fitting = std::min(end - row, width - column % width);
        transpose(storage + column / width * width * depth + column % width, weights + row * depth,
                  transposing(width, depth, depth, fitting));
        if (bias != nullptr) std::copy_n(bias + row, fitting, packed_bias + column);
        row += fitting;
        column += fitting;
      }
    }
  }
  pack_dots(row_major, units, kernel.lanes, storage + strips_size(stripped));
  return {gates, row_major.units, depth, storage, packed_bias, row_major.dotted};
}

void linear(const LinearPlan& plan) {
  const ProductKernel& kernel = product_kernel();
  const Dots dots = dots_kernel();
  const Affine packed = without_dotted(plan.affine);
  const int64_t dotted = plan.affine.dotted;
  const float* dotted_weights = plan.affine.weights + strips_size(packed);
  const int64_t pieces = kernel.pieces(packed);
  // Finishing a row of a strip takes as long as this much more depth; finishing a dot product, as this many vectors.
  constexpr int64_t kFinishDepth = 3;
  Affine with_finish = packed;
  with_finish.depth += kFinishDepth;
  const DotLayout layout(dotted, packed.depth, kernel.lanes);
  const int64_t steps = plan.rows * layout.vectors(dotted) * (layout.steps + kFinishDepth);
  const double nanoseconds = kernel.nanoseconds(with_finish, plan.rows) + static_cast<double>(steps) / 4;
  const Moved moved{plan.rows * (packed.depth + plan.affine.units) * int64_t{sizeof(float)}};
  const Tasks tasks = task_count(std::max(plan.rows, pieces), nanoseconds, moved);
  // Tasks that share the rows each read every weight; those that share the columns meet in a cache line of every row.
  const bool has_few_weights = kernel.columns(packed) * packed.depth <= (64 << 10) && plan.rows >= 6 * tasks;
  const bool share_rows =
      has_few_weights || plan.rows >= tasks * kRowsPerProduct || pieces < std::min<int64_t>(4 * tasks, plan.rows);
  // Each group of dot products reads the rows again, which should still be near.
  const bool rereads =
      layout.vectors(dotted) > 4 || (dotted > 0 && packed.units > 0 && packed.units <= 4 * kernel.lanes);
  const int64_t most_rows = rereads && packed.depth > 128 ? 24 : kRowsPerProduct;
  parallel_for(tasks, [&](int task) {
    const Range rows = share_rows ? share(plan.rows, tasks, task) : Range{0, plan.rows};
    const Range strips = kernel.strips_of(packed, share_rows ? Range{0, pieces} : share(pieces, tasks, task));
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t left = rows.end - row;
      const Range block{row, row + (left <= most_rows      ? left
                                    : left < 2 * most_rows ? round_up(left / 2, 12)
                                                           : most_rows)};
      if (strips.begin < strips.end) multiply_block(plan, packed, block, rows.end, strips);
      if (dotted > 0 && (share_rows || task == tasks - 1)) dots(plan, dotted_weights, block, packed.units);
      row = block.end;
    }
  });
}

}  // namespace tenon::cpu
