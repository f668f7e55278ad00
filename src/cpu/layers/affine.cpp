#include "cpu/layers/affine.hpp"

#include <algorithm>
#include <array>

#include "core/scratch.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/layers/dots.hpp"
#include "cpu/layers/product.hpp"

namespace tenon::cpu {
namespace {

/// `spill` has room for one strip of each row.
void linear_block(const LinearPlan& plan, const ProductKernel& kernel, Range rows, Range strips, float* spill) {
  const int64_t width = kernel.strip_width();
  const int64_t units = plan.affine.units;
  const int64_t count = rows.end - rows.begin;
  std::array<const float*, kRowsPerProduct> inputs;
  for (int64_t row = 0; row < count; ++row) inputs.data()[row] = plan.input + (rows.begin + row) * plan.input_stride;
  float* out = plan.output + rows.begin * units;

  const int64_t whole = std::min(strips.end, units / width);
  kernel.multiply({&plan.affine, {strips.begin, whole}, inputs.data(), count, out + strips.begin * width, units});
  if (whole == strips.end) return;
  kernel.multiply({&plan.affine, {whole, strips.end}, inputs.data(), count, spill, width});
  for (int64_t row = 0; row < count; ++row) {
    std::copy_n(spill + row * width, units - whole * width, out + row * units + whole * width);
  }
}

int64_t strips_size(const Affine& sizes) {
  const ProductKernel& kernel = product_kernel();
  return kernel.columns(sizes) * (sizes.depth + 1) + kernel.lanes;  // the gates may load a vector at the last bias
}

/// Such a layer keeps its weights row-major too, after the strips.
bool suits_dots(const Affine& sizes) {
  const int64_t lanes = product_kernel().lanes;
  return sizes.gates == 1 && sizes.units < lanes && sizes.depth >= 2 * lanes * sizes.units;
}

void linear_by_dots(const LinearPlan& plan) {
  const Dots dots = dots_kernel();
  const Affine& affine = plan.affine;
  const int tasks = task_count(plan.rows, static_cast<double>(plan.rows * affine.units * affine.depth) / 24);
  const float* weights = affine.weights + strips_size(affine);
  parallel_for(tasks, [&](int task) { dots(plan, weights, share(plan.rows, tasks, task)); });
}

}  // namespace

int64_t packed_size(const Affine& sizes) {
  return strips_size(sizes) + (suits_dots(sizes) ? sizes.units * sizes.depth : 0);
}

Affine pack(const Affine& row_major, float* storage) {
  const ProductKernel& kernel = product_kernel();
  const auto [gates, units, depth, weights, bias] = row_major;
  float* packed_bias = storage + kernel.columns(row_major) * depth;
  std::fill_n(storage, packed_size(row_major), 0.F);
  const Transpose transpose = transposer(sizeof(float));
  const int64_t width = kernel.strip_width();
  for (int64_t unit = 0, column = 0; unit < units; unit += kernel.lanes) {
    const int64_t count = std::min(kernel.lanes, units - unit);
    for (int64_t gate = 0; gate < gates; ++gate) {
      for (int64_t row = gate * units + unit, end = row + count; row < end;) {
        const int64_t fitting = std::min(end - row, width - column % width);
        transpose(storage + column / width * width * depth + column % width, width, weights + row * depth, depth, depth,
                  fitting);
        if (bias != nullptr) std::copy_n(bias + row, fitting, packed_bias + column);
        row += fitting;
        column += fitting;
      }
    }
  }
  if (suits_dots(row_major)) std::copy_n(weights, units * depth, storage + strips_size(row_major));
  return {gates, units, depth, storage, packed_bias};
}

void linear(const LinearPlan& plan) {
  if (suits_dots(plan.affine)) return linear_by_dots(plan);
  const ProductKernel& kernel = product_kernel();
  const int64_t strips = kernel.strips(plan.affine);
  const int tasks = task_count(std::max(plan.rows, strips), kernel.nanoseconds(plan.affine, plan.rows));
  // Tasks that share the rows each read every weight, which pays only if they have many rows.
  const bool share_rows = plan.rows >= tasks * kRowsPerProduct || strips < std::min<int64_t>(4 * tasks, plan.rows);
  const Scratch spill(std::min(plan.rows, kRowsPerProduct) * kernel.strip_width() * int64_t{sizeof(float)}, tasks);
  parallel_for(tasks, [&](int task) {
    const Range rows = share_rows ? share(plan.rows, tasks, task) : Range{0, plan.rows};
    const Range columns = share_rows ? Range{0, strips} : share(strips, tasks, task);
    if (columns.begin == columns.end) return;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = ceil_div(rows.end - row, ceil_div(rows.end - row, kRowsPerProduct));
      linear_block(plan, kernel, {row, row + count}, columns, spill.get<float>(task));
      row += count;
    }
  });
}

}  // namespace tenon::cpu
