#include "cpu/layers/affine.hpp"

#include <algorithm>
#include <array>

#include "cpu/copy/copy.hpp"
#include "cpu/layers/dots.hpp"
#include "cpu/layers/product.hpp"

namespace tenon::cpu {
namespace {

int64_t strips_size(const Affine& sizes) {
  const ProductKernel& kernel = product_kernel();
  return kernel.columns(sizes) * (sizes.depth + 1) + kernel.lanes;  // the gates may load a vector at the last bias
}

/// How many of the last units go by dot products, since they would leave most of a vector of the product idle. Their
/// weights follow the strips, row-major.
int64_t dotted_units(const Affine& sizes) {
  const int64_t lanes = product_kernel().lanes;
  const int64_t left_over = sizes.units & (lanes - 1);
  // In multiply-adds, with what it takes to finish a row. Half a strip costs the product 3/4 of a whole one.
  const int64_t spared = ((sizes.units & lanes) == 0 ? 3 : 1) * sizes.depth / 2 + 8;
  const bool cheaper = left_over * (sizes.depth * 5 / 4 + 4 * lanes) < lanes * spared;
  return sizes.gates == 1 && sizes.depth >= lanes && cheaper ? left_over : 0;
}

/// The packed product of a few rows. `spill` has room for one strip of each.
void multiply_block(const LinearPlan& plan, const Affine& affine, Range rows, Range strips, float* spill) {
  const ProductKernel& kernel = product_kernel();
  const int64_t width = kernel.strip_width();
  const int64_t pitch = plan.affine.units;
  const int64_t count = rows.end - rows.begin;
  std::array<const float*, kRowsPerProduct> inputs;
  for (int64_t row = 0; row < count; ++row) inputs.data()[row] = plan.input + (rows.begin + row) * plan.input_stride;
  float* out = plan.output + rows.begin * pitch;

  // The product stores whole vectors.
  const int64_t whole = affine.units % kernel.lanes == 0 ? strips.end : std::min(strips.end, affine.units / width);
  kernel.multiply({&affine, {strips.begin, whole}, inputs.data(), count, out + strips.begin * width, pitch});
  if (whole == strips.end) return;
  kernel.multiply({&affine, {whole, strips.end}, inputs.data(), count, spill, width});
  row_mover(sizeof(float))(out + whole * width, spill, {{affine.units - whole * width, 1, 1}, {count, pitch, width}});
}

}  // namespace

int64_t packed_size(const Affine& sizes) { return strips_size(sizes) + dotted_units(sizes) * sizes.depth; }

Affine pack(const Affine& row_major, float* storage) {
  const ProductKernel& kernel = product_kernel();
  const auto [gates, units, depth, weights, bias] = row_major;
  float* packed_bias = storage + kernel.columns(row_major) * depth;
  std::fill_n(storage, packed_size(row_major), 0.F);
  const MoveTile transpose = transposer(sizeof(float));
  const int64_t width = kernel.strip_width();
  for (int64_t unit = 0, column = 0; unit < units; unit += kernel.lanes) {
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
  const int64_t dotted = dotted_units(row_major);
  std::copy_n(weights + (units - dotted) * depth, dotted * depth, storage + strips_size(row_major));
  return {gates, units, depth, storage, packed_bias};
}

void linear(const LinearPlan& plan) {
  const ProductKernel& kernel = product_kernel();
  const Dots dots = dots_kernel();
  const int64_t dotted = dotted_units(plan.affine);
  const float* dotted_weights = plan.affine.weights + strips_size(plan.affine);
  Affine packed = plan.affine;
  packed.units -= dotted;
  const int64_t strips = kernel.strips(packed);
  // Finishing a row of a strip takes as long as this much more depth; finishing a dot product, as this many vectors.
  constexpr int64_t kFinishDepth = 5;
  Affine with_finish = packed;
  with_finish.depth += kFinishDepth;
  const int64_t dot_steps = plan.rows * dotted * (packed.depth / kernel.lanes + kFinishDepth);
  const double nanoseconds = kernel.nanoseconds(with_finish, plan.rows) + static_cast<double>(dot_steps) / 4;
  const Tasks tasks = task_count(std::max(plan.rows, strips), nanoseconds);
  // Tasks that share the rows each read every weight; those that share the columns meet in a cache line of every row.
  const bool has_few_weights = strips * kernel.strip_width() * packed.depth <= (64 << 10) && plan.rows >= 6 * tasks;
  const bool share_rows =
      has_few_weights || plan.rows >= tasks * kRowsPerProduct || strips < std::min<int64_t>(4 * tasks, plan.rows);
  parallel_for(tasks, [&](int task) {
    const Range rows = share_rows ? share(plan.rows, tasks, task) : Range{0, plan.rows};
    const Range columns = share_rows ? Range{0, strips} : share(strips, tasks, task);
    alignas(64) std::array<float, kRowsPerProduct * kWidestStrip> spill;
    for (int64_t row = rows.begin; row < rows.end;) {
      const Range block{row, row + ceil_div(rows.end - row, ceil_div(rows.end - row, kRowsPerProduct))};
      if (columns.begin < columns.end) multiply_block(plan, packed, block, columns, spill.data());
      if (dotted > 0 && (share_rows || task == tasks - 1)) dots(plan, dotted_weights, block, packed.units);
      row = block.end;
    }
  });
}

}  // namespace tenon::cpu
