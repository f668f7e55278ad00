// More than 2^31 elements through each family. Inputs are pages of zeros, which take no memory, with marks on both
// sides of where an int32 would wrap. No test holds more than 9 GB.
#include <sys/mman.h>

#include <unistd.h>

#include <array>
#include <filesystem>
#include <numeric>
#include <utility>

#include "reference/fake_quant.hpp"
#include "reference/recurrent.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kWrap = int64_t{1} << 31U;
constexpr int64_t kWidth = 1024;
constexpr int64_t kRows = kWrap / kWidth + 64;
constexpr int64_t kCount = kRows * kWidth;
constexpr std::array<int64_t, 4> kMarkedRows = {1, kWrap / kWidth - 1, kWrap / kWidth, kRows - 1};

/// (kRows, kWidth), zero but for the marked rows.
Tensor marked(DType dtype) {
  const Tensor bytes = fenced_bytes(kCount * element_size(dtype));
  madvise(bytes.data_ptr(), static_cast<size_t>(bytes.numel()), MADV_HUGEPAGE);  // far fewer faults
  Tensor rows = Tensor::from_blob(bytes.data_ptr(), {kRows, kWidth}, {}, dtype, kCPU, [bytes](void*) {});
  Random random(1);
  for (const int64_t row : kMarkedRows) {
    assign(rows.select(0, row), values_of(random_tensor(random, kWidth, dtype, 1, is_floating_point(dtype) ? 2 : 100)));
  }
  return rows;
}

/// Holds each marked row of `result`, and a row of zeros, to `plain` of that row of `input`.
void expect_rows(const Tensor& result, const Tensor& input, const std::function<Tensor(const Tensor&)>& plain,
                 double tolerance = 0) {
  ASSERT_EQ(result.size(0), kRows);
  for (const int64_t row : {kMarkedRows[0], kMarkedRows[1], kMarkedRows[2], kMarkedRows[3], kRows - 2}) {
    EXPECT_THAT(values_of(result.select(0, row)),
                testing::Pointwise(testing::DoubleNear(tolerance), values_of(plain(input.select(0, row)))))
        << "row " << row;
  }
}

Tensor same(const Tensor& row) { return row; }

TEST(Large, CopiesConvertsAndReorders) {
  const Tensor rows = marked(DType::kUInt8);
  expect_rows(rows.clone(), rows, same);
  expect_rows(rows.to(DType::kInt16), rows, same);
  const Tensor transposed = reorder(rows.reshape({1, kRows, 1, kWidth}), UffInputOrder::kNCHW, UffInputOrder::kNHWC);
  expect_rows(transposed.reshape({kWidth, kRows}).permute({1, 0}), rows, same);
}

TEST(Large, TakesOnePixelsChannelsApart) {
  const Tensor rows = marked(DType::kUInt8);
  const Tensor planes = reorder(rows.reshape({1, 1, -1, 4}), UffInputOrder::kNHWC, UffInputOrder::kNCHW);
  expect_rows(planes.reshape({4, kRows, -1}).permute({1, 2, 0}), rows, same);
}

TEST(Large, SavesAndLoads) {
  const Tensor rows = marked(DType::kUInt8);
  const std::filesystem::path path = std::filesystem::path(testing::TempDir()) / ("large-" + std::to_string(getpid()));
  save_npy(path, rows.reshape(-1));
  expect_rows(load_npy(path).reshape(rows.sizes()), rows, same);
  save_safetensors(path, {{"rows", rows}, {"then", Tensor::of<std::uint8_t>({7})}});
  const StateDict loaded = load_safetensors(path);
  std::filesystem::remove(path);
  expect_rows(from_dlpack(to_dlpack(at(loaded, "rows"))), rows, same);
  EXPECT_EQ(at(loaded, "then").at<int>(0), 7);
}

/// Each value twice over: what the nearest pixel and the area both make of a doubled width.
Tensor repeated(const Tensor& row) { return row.unsqueeze(1).expand({row.size(0), 2}); }

TEST(Large, ResizesOneImage) {
  const Tensor rows = marked(DType::kUInt8);
  for (const InterpolateMode mode : {InterpolateMode(kNearest), InterpolateMode(kArea)}) {
    const Tensor wide = interpolate(rows.reshape({1, 1, kRows, kWidth}), mode, {.size = {kRows, 2 * kWidth}});
    expect_rows(wide.reshape({kRows, -1}), rows, repeated);
  }
}

Tensor sums_of_pairs(const Tensor& row, double factor) {
  const std::vector<double> values = values_of(row);
  std::vector<double> sums;
  for (size_t i = 0; i < values.size(); i += 2) sums.push_back((values[i] + values[i + 1]) * factor);
  return tensor_of(sums.size(), sums, DType::kFloat64);
}

TEST(Large, ResizesABatchOfFloatsBothWays) {
  const Tensor rows = marked(DType::kBFloat16);
  const Tensor images = rows.reshape({kRows, 1, 2, kWidth / 2});
  const auto halved = [](const Tensor& row) { return sums_of_pairs(row, 0.5); };
  expect_rows(interpolate(images, kBilinear, {.size = {2, kWidth / 4}}), rows, halved, 1.0 / 256);
  const auto summed = [](const Tensor& row) { return sums_of_pairs(row, 1); };
  expect_rows(interpolate_backward(images, {kRows, 1, 2, kWidth / 4}, kNearest, {.size = {2, kWidth / 2}}), rows,
              summed, 1.0 / 128);
}

TEST(Large, Preprocesses) {
  const Tensor rows = marked(DType::kUInt8);
  const Tensor batch = preprocess(rows.reshape({64, -1, kWidth / 4, 4}), {.scale = 1, .dtype = DType::kFloat16});
  const auto pixels = [&](int64_t row) { return batch.select(0, row / (kRows / 64)).select(1, row % (kRows / 64)); };
  for (const int64_t row : kMarkedRows)
    EXPECT_EQ(values_of(pixels(row).permute({1, 0})), values_of(rows.select(0, row)));
}

TEST(Large, FakeQuantisesInPlace) {
  const Tensor rows = marked(DType::kFloat32);
  const Tensor out = marked(DType::kFloat32);
  const Tensor min = Tensor::of({-1.0F}).expand(kWidth);
  const Tensor max = Tensor::of({1.5F}).expand(kWidth);
  fake_quant_with_min_max_vars_per_channel_out(out, out, min, max);
  expect_rows(out, rows, [&](const Tensor& row) { return reference::fake_quant(row, {min, max}, false); });
}

TEST(Large, SumsFakeQuantGradients) {
  const Tensor rows = marked(DType::kFloat32);
  const reference::Quantisation how{Tensor::of({-1.0F}), Tensor::of({1.5F})};
  const auto plain = [&](const Tensor& row) { return reference::fake_quant_gradient(row, row, how); };
  const auto [of_inputs, of_min, of_max] = fake_quant_with_min_max_vars_gradient(rows, rows, how.min, how.max);
  expect_rows(of_inputs, rows, [&](const Tensor& row) { return plain(row).get0(); });
  double above = 0;
  for (const int64_t row : kMarkedRows) above += plain(rows.select(0, row)).get2().at<double>(0);
  EXPECT_NEAR(of_max.at<double>(0), above, 1e-2);
  EXPECT_EQ(of_min.at<double>(0), 0);
}

Tensor every_row() {
  Tensor indices = Tensor::empty(kRows, DType::kInt32);
  std::iota(indices.span<std::int32_t>().begin(), indices.span<std::int32_t>().end(), 0);
  return indices;
}

TEST(Large, LooksUpPoolsAndScatters) {
  const Tensor table = marked(DType::kBFloat16);
  expect_rows(embedding(table, every_row()), table, same);
  const Tensor bags = every_row().unsqueeze(1);
  auto forward = embedding_bag(table, bags, {}, kMean);
  expect_rows(std::exchange(forward.get0(), {}), table, same);

  const Tensor some = tensor_of({4, 1}, {kMarkedRows.begin(), kMarkedRows.end()}, DType::kInt32);
  const auto largest = embedding_bag(table, some, {}, kMax);
  expect_rows(embedding_bag_backward(largest.get0(), largest, some, kRows, kMax), table, same);
}

TEST(Large, PoolsOneBagOfThatManyIndices) {
  const Tensor indices = marked(DType::kInt64).reshape({1, -1});
  std::vector<double> table(100);
  std::iota(table.begin(), table.end(), 0);
  double sum = 0;
  for (const int64_t row : kMarkedRows) {
    for (const double index : values_of(indices.slice(1, row * kWidth, (row + 1) * kWidth))) sum += index;
  }
  const Tensor out = Tensor::empty({1, 1});
  embedding_bag_out(out, tensor_of({100, 1}, table), indices, {}, kSum);
  EXPECT_EQ(out.at<double>({0, 0}), sum);
}

TEST(Large, PacksAndPads) {
  const Tensor rows = marked(DType::kUInt8);
  const PackedSequence packed = pack_padded_sequence(rows.reshape({2, kRows / 2, kWidth}),
                                                     Tensor::of({kRows / 2, kRows / 2}), {.batch_first = true});
  expect_rows(pad_packed_sequence(packed, {.batch_first = true}).get0().reshape(rows.sizes()), rows, same);
}

TEST(Large, MultipliesIntoAndOutOf) {
  Random random(2);
  const Tensor rows = marked(DType::kFloat32);
  const auto through = [&](const Tensor& input, const Dims& sizes) {
    const Tensor weight = random_tensor(random, sizes);
    Tensor output = Linear({{"weight", weight}}).forward(input);
    expect_rows(output, input, [&](const Tensor& row) { return reference::linear(row, weight, {}); }, 1e-3);
    return output;
  };
  through(through(rows, {2, kWidth}), {kWidth, 2});
}

/// Each row is a sequence of its own, so that a plain loop can afford it.
void expect_recurrent(const Tensor& rows, int64_t steps, const reference::LayerSizes& sizes) {
  Random random(3);
  const StateDict parameters = reference::random_parameters(random, sizes);
  const Tensor input = rows.reshape({kRows, steps, sizes.input});
  const Tensor output = sizes.lstm ? LSTM(parameters, {.batch_first = true}).forward(input).get0()
                                   : GRU(parameters, {.batch_first = true}).forward(input).get0();
  expect_rows(
      output, input, [&](const Tensor& row) { return reference::recurrent(sizes, parameters, row).output; }, 1e-4);
}

TEST(Large, RunsRecurrentLayersOnAndInto) {
  const Tensor rows = marked(DType::kFloat32);
  expect_recurrent(rows, 8, {.input = kWidth / 8, .hidden = 2});
  expect_recurrent(rows.slice(1, 0, 64), 64, {.lstm = false, .input = 1, .hidden = kWidth / 64});
}

}  // namespace
}  // namespace tenon::test
