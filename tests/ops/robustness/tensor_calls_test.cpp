// Views, copies and exchange.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/robustness/calls.hpp"
#include "tenon/io/dlpack.hpp"
#include "tenon/ops/reorder.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

Tensor any_tensor(Dice& dice) {
  return dice.tensor({dice.between(1, 2), dice.between(1, 4), dice.width()}, dice.dtype());
}

Tensors unchanged(const Tensors& in) { return in; }

Call draw_views(Dice& dice) {
  const int64_t axis = dice.option<int64_t>(-1, {3, -4, kLowest, kHighest});
  const int64_t step = dice.option(dice.pick<int64_t>({1, 2, 3, kHighest}), {0, -1, kLowest});
  const int64_t index = dice.option<int64_t>(0, {2, -3, kLowest, kHighest});
  const Dims axes = dice.option<Dims>({2, 0, 1}, {{0, 0, 1}, {0, 1}, {0, 1, 3}, {0, 1, kLowest}});
  const Dims flat = dice.option<Dims>(-1, {{-1, -1}, {0, -1}, -2, {kHuge, kHuge}, {1, 1, 1, 1, 1, 1, 1, 1, -1}});
  const int64_t copies = dice.option<int64_t>(2, {-2, kHighest});
  return {{any_tensor(dice)},
          [=](const Tensors& in) -> Tensors {
            const Tensor x = in[0];
            return {x.permute(axes),
                    x.slice(axis, 1, kHighest, step),
                    x.select(0, index),
                    x.reshape(flat),
                    x.unsqueeze(0).expand({copies, x.size(0), x.size(1), x.size(2)}),
                    x.contiguous()};
          },
          [=](const Tensors& in) -> Tensors {
            const Elements x(in[0]);
            const Dims n = in[0].sizes();
            const int64_t sliced = n[2] > 1 ? (n[2] - 2) / step + 1 : 0;
            return {generate({n[2], n[0], n[1]}, [&](int64_t* i) { return x({i[1], i[2], i[0]}); }),
                    generate({n[0], n[1], sliced}, [&](int64_t* i) { return x({i[0], i[1], 1 + i[2] * step}); }),
                    generate({n[1], n[2]}, [&](int64_t* i) { return x({0, i[0], i[1]}); }),
                    tensor_of(in[0].numel(), values_of(in[0]), DType::kFloat64),
                    generate({2, n[0], n[1], n[2]}, [&](int64_t* i) { return x.at(i + 1); }),
                    in[0]};
          }};
}

Call draw_conversion(Dice& dice) {
  const DType valid = dice.dtype();
  const DType dtype = dice.option(valid, {static_cast<DType>(-1), static_cast<DType>(99)});
  return {{dice.whole({dice.between(2, 20), dice.width()}, 100, dice.dtype())},
          [=](const Tensors& in) -> Tensors { return {in[0].to(dtype), in[0].clone()}; },
          [=](const Tensors& in) -> Tensors {
            std::vector<double> values = values_of(in[0]);
            for (double& value : values) {
              if (!is_floating_point(valid)) value = valid == DType::kBool ? (value != 0 ? 1 : 0) : std::trunc(value);
              if (valid == DType::kUInt8) value += value < 0 ? 256 : 0;  // integers wrap
            }
            return {tensor_of(in[0].sizes(), values, valid), in[0]};
          },
          [](const Tensor& out, const Tensors& in) { out.copy_(in[0]); }};
}

Call draw_comparison(Dice& dice) {
  const Tensor a = any_tensor(dice);
  const double rtol = dice.option(0.25, {-1.0, std::nan("")});
  const Dims index = dice.option<Dims>({0, 0, -1}, {{0, 0}, {2, 0, 0}, {0, 0, kLowest}, {kHighest, 0, 0}});
  return {{a, dice.coin() ? a : dice.tensor(a.sizes(), dice.dtype())},
          [=](const Tensors& in) -> Tensors {
            return {Tensor::of({allclose(in[0], in[1], rtol, 0)}), Tensor::of({in[0].at<double>(index)})};
          },
          [](const Tensors& in) -> Tensors {
            const auto close = [](double x, double y) { return std::abs(x - y) <= std::abs(y) / 4; };
            return {Tensor::of({std::ranges::equal(values_of(in[0]), values_of(in[1]), close)}),
                    Tensor::of({Elements(in[0])({0, 0, in[0].size(2) - 1})})};
          }};
}

Call draw_reorder(Dice& dice) {
  using enum UffInputOrder;
  const bool to_last = dice.coin();
  const UffInputOrder from = dice.option(to_last ? kNCHW : kNHWC, {kNC, static_cast<UffInputOrder>(3)});
  const UffInputOrder to = dice.option(to_last ? kNHWC : kNCHW, {static_cast<UffInputOrder>(-1)});
  const int64_t channels = dice.pick({1, 2, 3, 4, 17});
  const Dims sizes = to_last ? Dims(2, channels, 1, dice.width()) : Dims(1, 2, dice.width(), channels);
  return {{dice.tensor(sizes, dice.dtype())},
          [=](const Tensors& in) -> Tensors { return {reorder(in[0], from, to)}; },
          [=](const Tensors& in) -> Tensors {
            const Elements x(in[0]);
            const Dims n = in[0].sizes();
            if (to_last)
              return {generate({n[0], n[2], n[3], n[1]}, [&](int64_t* i) { return x({i[0], i[3], i[1], i[2]}); })};
            return {generate({n[0], n[3], n[1], n[2]}, [&](int64_t* i) { return x({i[0], i[2], i[3], i[1]}); })};
          },
          [=](const Tensor& out, const Tensors& in) { reorder_out(out, in[0], from, to); }};
}

Call draw_dlpack(Dice& dice) {
  return {{any_tensor(dice)},
          [](const Tensors& in) -> Tensors { return {from_dlpack(to_dlpack(in[0].clone()))}; },
          unchanged};
}

TENON_TEST_FUNCTIONS(Tensor, Function{"views", draw_views}, Function{"conversion", draw_conversion},
                     Function{"comparison", draw_comparison}, Function{"reorder", draw_reorder},
                     Function{"dlpack", draw_dlpack});

}  // namespace
}  // namespace tenon::test
