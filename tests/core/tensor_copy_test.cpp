// The strided copy-and-convert, against plain loops.
#include <algorithm>
#include <cmath>
#include <limits>

#include "support/tensors.hpp"
#include "tenon/containers/enum.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

constexpr std::array kOneOfEachSize = {DType::kUInt8, DType::kInt16, DType::kFloat32, DType::kInt64};

/// Values that `from` holds, and whose conversion to `to` C++ defines; so `assign` gives the expected result.
Tensor convertible(Random& random, const Dims& sizes, DType from, DType to) {
  const bool has_sign = from != DType::kUInt8 && to != DType::kUInt8;
  return random_tensor(random, sizes, from, has_sign && from != DType::kBool ? -120 : 0,
                       from == DType::kBool ? 2 : 120);
}

testing::AssertionResult copies(const Tensor& to, const Tensor& from) {
  to.copy_(from);
  return near(to, tensor_of(from.sizes(), values_of(from), to.dtype()))
         << ", from " << from.dtype() << " at " << from.strides() << " to " << to.dtype() << " at " << to.strides();
}

Tensor marked(const Dims& sizes, DType dtype) {
  return tensor_of(sizes, std::vector<double>(static_cast<size_t>(Tensor::empty(sizes).numel()), 127), dtype);
}

TEST(TensorCopy, EveryDTypePairAtEveryTailLength) {
  Random random(1);
  for (const DType from : values<DType>()) {
    for (const DType to : values<DType>()) {
      for (int64_t length = 0; length <= 67; ++length) {
        const int64_t count = length < 67 ? length : 1100;
        const Fence fence = length % 2 == 0 ? Fence::kAfter : Fence::kBefore;
        const Tensor source = convertible(random, count, from, to);
        ASSERT_TRUE(copies(fenced(marked(count, to), fence), fenced(source)));
      }
    }
  }
}

TEST(TensorCopy, EveryDTypePairAtAnyStrides) {
  Random random(2);
  for (const DType from : values<DType>()) {
    for (const DType to : values<DType>()) {
      for (int round = 0; round < 8; ++round) {
        Dims sizes;
        for (int64_t room = 2000, rank = draw(random, 0, 8); rank > 0; --rank) {
          sizes.push_back(draw(random, 1, std::min<int64_t>(room, draw(random, 0, 1) == 0 ? 4 : 70)));
          room /= sizes[sizes.size() - 1];
        }
        const Tensor source = scrambled(random, convertible(random, sizes, from, to));
        ASSERT_TRUE(copies(scrambled(random, marked(sizes, to)), source));
      }
    }
  }
}

TEST(TensorCopy, TransposesEveryShapeBetweenFences) {
  Random random(3);
  const std::array<int64_t, 20> lengths = {1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 21, 24, 25, 33, 64, 65, 131, 270};
  for (const DType dtype : kOneOfEachSize) {
    for (const int64_t rows : lengths) {
      for (const int64_t columns : lengths) {
        const Fence fence = draw(random, 0, 2) == 0 ? Fence::kBefore : Fence::kAfter;
        const Tensor source = fenced(convertible(random, {rows, columns}, dtype, dtype), fence);
        ASSERT_TRUE(copies(fenced(marked({columns, rows}, dtype), fence), source.permute({1, 0})));
      }
    }
  }
}

template <class T>
void expect_transposed(int64_t rows, int64_t columns) {
  const Tensor source = fenced_bytes(rows * columns * int64_t{sizeof(T)});
  const std::span values(static_cast<T*>(source.data_ptr()), static_cast<size_t>(rows * columns));
  const auto value = [](int64_t place) { return static_cast<T>(place * 2'654'435'761 >> 13); };
  std::ranges::generate(values, [&, place = 0]() mutable { return value(place++); });
  const Tensor result = fenced_bytes(source.numel());
  auto* got = static_cast<T*>(result.data_ptr());
  Tensor::from_blob(got, {columns, rows}).copy_(Tensor::from_blob(values.data(), {rows, columns}).permute({1, 0}));
  int64_t wrong = 0;
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) wrong += *got++ != value(row * columns + column);
  }
  EXPECT_EQ(wrong, 0) << rows << " by " << columns << " of " << dtype_of<T>();
}

TEST(TensorCopy, TransposesLargePlanesInBandsAndAtRoundPitches) {
  const auto expect = [&]<class T>(T) {
    for (const auto& [rows, columns] :
         {std::pair<int64_t, int64_t>(70, 4096), {4096, 70}, {150, 512}, {7'001, 301}, {301, 7'001}, {1'501, 1'403}}) {
      expect_transposed<T>(rows, columns);
    }
  };
  std::apply([&](auto... types) { (expect(types), ...); }, std::tuple<std::uint8_t, std::int16_t, int, int64_t>());
}

TEST(TensorCopy, TransposesIntoShortRowsBeyondTheCache) {
  expect_transposed<std::uint8_t>(1'023, 24'641);
  expect_transposed<std::int16_t>(1'024, 12'289);
  expect_transposed<int>(37, 170'113);
  expect_transposed<int>(13, 1 << 19);
  expect_transposed<int64_t>(255, 12'353);
}

TEST(TensorCopy, RearrangesSmallPixels) {
  Random random(15);
  for (int trial = 0; trial < 1500; ++trial) {
    const DType dtype = trial % 3 == 0 ? DType::kInt16 : DType::kUInt8;
    const Dims sizes = {draw(random, 1, 3), draw(random, 60, 90), draw(random, 1, 8)};
    const int64_t pixel_step = draw(random, -9, 9);
    const Dims strides = {draw(random, -99, 99), pixel_step, draw(random, -2, 3)};
    int64_t first = 0;
    int64_t count = 1;
    for (size_t axis = 0; axis < 3; ++axis) {
      first += (sizes[axis] - 1) * std::max<int64_t>(-strides[axis], 0);
      count += (sizes[axis] - 1) * std::abs(strides[axis]);
    }
    const Tensor stored = fenced(random_tensor(random, count, dtype, 0, 255), static_cast<Fence>(trial % 2));
    const Tensor view = Tensor::from_blob(stored.slice(0, first, count).const_data_ptr(), sizes, strides, dtype);
    const DType to = trial % 5 == 0 ? DType::kFloat32 : dtype;
    const Tensor out = fenced(Tensor::zeros(sizes, to));
    out.copy_(view);
    ASSERT_EQ(values_of(out), values_of(view)) << sizes << " at " << strides << " of " << dtype;
  }
}

TEST(TensorCopy, ConvertsRepeatedValues) {
  Random random(14);
  for (const int64_t columns : {2, 47, 48, 301, 20'011}) {
    const Tensor values = random_tensor(random, {3, 40'000 / columns, 1}, DType::kInt64, -99, 99);
    const Dims sizes = {3, values.size(1), columns};
    const Tensor expected = tensor_of(sizes, values_of(values.expand(sizes)), DType::kFloat16);
    EXPECT_TRUE(near(values.expand(sizes).to(DType::kFloat16), expected)) << columns;
    const Tensor out = scrambled(random, Tensor::zeros(sizes, DType::kFloat16));
    out.copy_(values);
    EXPECT_TRUE(near(out, expected)) << columns;
  }
}

TEST(TensorCopy, ReadsNothingBeyondEitherEndOfASteppedView) {
  Random random(4);
  for (const DType dtype : kOneOfEachSize) {
    for (int64_t step = -2; step <= 5; ++step) {
      for (int64_t count = 1; count < 140; count += count < 36 ? 1 : 3) {
        const Fence fence = draw(random, 0, 1) == 0 ? Fence::kBefore : Fence::kAfter;
        const Tensor buffer = fenced(convertible(random, (count - 1) * std::abs(step) + 1, dtype, dtype), fence);
        const Tensor view = Tensor::from_blob(buffer.select(0, step < 0 ? -1 : 0).data_ptr(), count, step, dtype);
        ASSERT_TRUE(copies(fenced(marked(count, dtype)), view));
        ASSERT_TRUE(copies(fenced(marked({3, count}, dtype)), view.expand({3, count})));
      }
    }
  }
}

TEST(TensorCopy, ConvertsManyShortRowsWithGapsOnEitherSide) {
  Random random(9);
  for (const int64_t width : {2, 5, 7, 8, 21, 47, 48}) {
    for (const int64_t step : {1, 2, 5}) {
      const auto with_gaps = [&](const Tensor& values) {
        const int64_t stored = width * step + 1;
        Tensor view = fenced(marked({values.size(0), stored}, values.dtype())).slice(1, 1, stored, step);
        view.copy_(values);
        return view;
      };
      const Dims sizes(9'000 / width, width);
      const Tensor source = convertible(random, sizes, DType::kFloat16, DType::kFloat32);
      ASSERT_TRUE(copies(fenced(marked(sizes, DType::kFloat32)), with_gaps(source)));
      ASSERT_TRUE(copies(with_gaps(marked(sizes, DType::kFloat32)), source));
      ASSERT_TRUE(copies(with_gaps(marked(sizes, DType::kFloat32)), with_gaps(source)));
    }
  }
}

TEST(TensorCopy, SpansManyTiles) {
  Random random(5);
  for (const Dims& sizes : {Dims(2, 150, 270), Dims(1, 3, 30'001), Dims(1, 1, 70'001)}) {
    const Tensor source = convertible(random, sizes, DType::kFloat32, DType::kFloat32);
    for (const DType to : {DType::kFloat32, DType::kFloat16}) {
      for (const Tensor& view : {source, source.permute({0, 2, 1}), source.slice(2, 1, -1, 2)}) {
        ASSERT_TRUE(copies(marked(view.sizes(), to), view));
      }
    }
  }
}

Tensor counting_from_one(const Dims& sizes) {
  Tensor tensor = Tensor::empty(sizes, DType::kInt32);
  std::ranges::generate(tensor.span<int>(), [next = 0]() mutable { return ++next; });
  return tensor;
}

TEST(TensorCopy, OutgrowsTheCache) {
  constexpr int64_t kRows = 5'301;
  constexpr int64_t kColumns = 1'201;
  const Tensor source = counting_from_one({kRows, kColumns});
  const auto expect = [&]<class T>(T, const Tensor& view) {
    const int64_t rows = view.size(0);
    const int64_t columns = view.size(1);
    const Tensor buffer = Tensor::zeros({rows, columns + 2}, dtype_of<T>());
    buffer.slice(1, 1, -1).copy_(view);
    const int64_t row_stride = view.stride(0);
    const int64_t column_stride = view.stride(1);
    const T* got = buffer.span<T>().data();
    int64_t wrong = 0;
    for (int64_t row = 0; row < rows; ++row) {
      wrong += *got++ != 0;
      for (int64_t column = 0; column < columns; ++column)
        wrong += *got++ != static_cast<T>(1 + row * row_stride + column * column_stride);
      wrong += *got++ != 0;
    }
    EXPECT_EQ(wrong, 0) << view.strides() << " to " << dtype_of<T>();
  };
  expect(int{}, source);
  expect(double{}, source);
  expect(int{}, source.permute({1, 0}));
  const Tensor one_row = source.reshape({1, -1});
  expect(int{}, one_row);
  expect(std::int16_t{}, one_row);
  expect(float{}, one_row.slice(1, 0, 2'200'003));
  // In bands: short rows, long ones by pieces, steps, and fills.
  const Tensor flat = source.reshape(-1);
  for (const int64_t columns : {17, 191, 192, 577, 70'001}) {
    const Tensor rows = flat.slice(0, 0, 2'400'000 / columns * (columns + 1)).reshape({-1, columns + 1});
    expect(int{}, rows.slice(1, 0, columns));
    expect(float{}, rows.slice(1, 0, columns));
  }
  expect(int{}, source.slice(1, 0, kColumns, 2));
  expect(int{}, flat.slice(0, 0, 28'003).unsqueeze(1).expand({28'003, 301}));
}

TEST(TensorCopy, StreamsAWholeTensorInBands) {
  const Tensor source = counting_from_one(6'400'037);
  const auto expect = [&]<class T>(T) {
    const Tensor result = Tensor::zeros(source.sizes(), dtype_of<T>());
    result.copy_(source);
    const auto is_cast = [](T got, int value) { return got == static_cast<T>(value); };
    EXPECT_TRUE(std::ranges::equal(result.span<const T>(), source.span<const int>(), is_cast)) << dtype_of<T>();
  };
  std::apply([&](auto... types) { (expect(types), ...); }, std::tuple<std::uint8_t, int, float, int64_t>());
}

TEST(TensorCopy, StreamsShortRowsThatWiden) {
  const Tensor source = counting_from_one({310'007, 23}).to(DType::kInt16);
  for (const int64_t step : {1, 2}) {
    const Tensor result = source.slice(1, 1, 23, step).to(DType::kInt64);
    const int64_t* got = result.span<const int64_t>().data();
    int64_t wrong = 0;
    for (int64_t row = 0; row < source.size(0); ++row) {
      for (int64_t column = 1; column < 23; column += step)
        wrong += *got++ != static_cast<std::int16_t>(1 + row * 23 + column);
    }
    EXPECT_EQ(wrong, 0) << step;
  }
}

TEST(TensorCopy, StreamsTheHeadsOfAttention) {
  constexpr int kTokens = 1'031;
  constexpr int kHeads = 97;
  constexpr int kWidth = 64;
  const Tensor source = counting_from_one({kTokens, kHeads, kWidth});
  const Tensor result = Tensor::zeros({kHeads, kTokens, kWidth}, DType::kInt32);
  result.copy_(source.permute({1, 0, 2}));
  int64_t wrong = 0;
  for (int place = 0; const int got : result.span<const int>()) {
    const int row = place / kWidth;
    wrong += got != 1 + (row % kTokens * kHeads + row / kTokens) * kWidth + place++ % kWidth;
  }
  EXPECT_EQ(wrong, 0);
}

TEST(TensorCopy, FoldsAnOuterAxisIntoBands) {
  const Tensor source = counting_from_one({3, 131, 41, 7, 23});
  const Tensor view = source.slice(1, 1, 131).slice(2, 1, 41).slice(4, 1, 23);
  const Tensor result = Tensor::zeros(view.sizes(), DType::kInt32);
  result.copy_(view);
  const int* got = result.span<const int>().data();
  int64_t wrong = 0;
  for (int place = 0; place < source.numel(); ++place) {
    const bool is_kept = place % 23 > 0 && place / (23 * 7) % 41 > 0 && place / (23 * 7 * 41) % 131 > 0;
    if (is_kept) wrong += *got++ != place + 1;
  }
  EXPECT_EQ(wrong, 0);
}

TEST(TensorCopy, EveryOrderOfManySmallPlanes) {
  Random random(7);
  for (const auto& [from, to] : {std::pair(DType::kUInt8, DType::kUInt8), std::pair(DType::kInt64, DType::kInt64),
                                 std::pair(DType::kFloat64, DType::kUInt8)}) {
    for (const Dims& sizes : {Dims(3500, 5, 4), Dims(1400, 17, 3), Dims(3, 37, 700), Dims(2, 330, 128)}) {
      const Tensor source = fenced(convertible(random, sizes, from, to));
      std::array<int64_t, 3> axes = {0, 1, 2};
      while (std::ranges::next_permutation(axes).found) {
        const Tensor view = source.permute(axes);
        ASSERT_TRUE(copies(fenced(marked(view.sizes(), to)), view));
      }
    }
  }
}

TEST(TensorCopy, LeavesTheGapsOfTheDestinationAlone) {
  const Tensor buffer = marked({40, 4}, DType::kUInt8);
  buffer.slice(1, 0, 3).copy_(Tensor::zeros({3, 40}, DType::kUInt8).permute({1, 0}));
  EXPECT_THAT(values_of(buffer.select(1, 3)), testing::Each(127));
}

TEST(TensorCopy, FloatsSaturateAndIntegersWrap) {
  const std::vector<double> edges = {NAN, HUGE_VAL, -HUGE_VAL, 1e30, -1e30, 2.75, -0.75};
  for (const DType from : {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16}) {
    const Tensor source = tensor_of(7, edges, from).expand({20, 7}).clone();  // long enough for whole vectors
    const auto expect = [&]<class T>(T) {
      constexpr T kMin = std::numeric_limits<T>::min();
      constexpr T kMax = std::numeric_limits<T>::max();
      const Tensor result = source.to(dtype_of<T>());
      const std::array<T, 7> expected = {0, kMax, kMin, kMax, kMin, 2, 0};
      for (size_t i = 0; i < 140; ++i) ASSERT_EQ(result.span<T>()[i], expected[i % 7]) << from << ", element " << i;
    };
    std::apply([&](auto... types) { (expect(types), ...); },
               std::tuple<std::uint8_t, std::int8_t, std::int16_t, int, int64_t>());
    EXPECT_THAT(values_of(source.to(DType::kBool)), testing::Each(1));
  }
  EXPECT_THAT(values_of(Tensor::of({300, -1}).to(DType::kUInt8)), ElementsAre(44, 255));
  EXPECT_THAT(values_of(Tensor::of({256, 0}).to(DType::kBool)), ElementsAre(1, 0));
}

TEST(TensorCopy, OneValueAtTheEdgeOfInt32AmongSmallOnes) {
  constexpr size_t kCount = 200;
  for (const double edge : {0x1p31 - 128, 0x1p31, -0x1p31, -0x1p31 - 256, 0x1p40 + 0x1p20, 40'000.0, -200.0}) {
    for (size_t place = 0; place < kCount; place += 7) {
      std::vector<double> numbers(kCount, -3);
      numbers[place] = edge;
      const auto expect = [&]<class T>(T) {
        const auto whole = static_cast<int64_t>(edge);
        for (const DType from : {DType::kFloat32, DType::kFloat64, DType::kInt64}) {
          const Tensor result = tensor_of(kCount, numbers, from).to(dtype_of<T>());
          T expected = static_cast<T>(whole);
          if constexpr (std::is_integral_v<T>) {
            using Limits = std::numeric_limits<T>;
            if (from != DType::kInt64)
              expected = static_cast<T>(std::clamp<int64_t>(whole, Limits::min(), Limits::max()));
          }
          ASSERT_EQ(result.span<T>()[place], expected) << edge << " as " << from;
          ASSERT_EQ(result.span<T>()[(place + 1) % kCount], T{-3});
        }
      };
      std::apply([&](auto... types) { (expect(types), ...); },
                 std::tuple<std::int8_t, std::int16_t, int, int64_t, float, double>());
    }
  }
}

TEST(TensorCopy, Broadcasts) {
  const Tensor target = Tensor::empty({2, 3});
  target.copy_(Tensor::of({1, 2, 3}));
  EXPECT_THAT(values_of(target), ElementsAre(1, 2, 3, 1, 2, 3));
  target.copy_(Tensor::of({4, 5}).unsqueeze(1));
  EXPECT_THAT(values_of(target), ElementsAre(4, 4, 4, 5, 5, 5));
  EXPECT_ERROR(target.copy_(Tensor::zeros(2)), InvalidArgument, "sizes [2] do not broadcast to [2, 3]");
}

TEST(TensorCopy, TheSourceMayOverlapTheDestination) {
  Random random(6);
  const Tensor square = random_tensor(random, {40, 40});
  const std::vector<std::pair<Tensor, Tensor>> pairs = {{square, square.permute({1, 0})},
                                                        {square, square},
                                                        {square.slice(1, 1, 40), square.slice(1, 0, 39)},
                                                        {square.slice(0, 0, 39), square.slice(0, 1, 40)},
                                                        {square, square.select(1, 3).expand({40, 40})}};
  for (const auto& [to, from] : pairs) {
    const std::vector<double> expected = values_of(from);
    to.copy_(from);
    EXPECT_EQ(values_of(to), expected);
  }
}

TEST(TensorCopy, OnlyCloneAlwaysCopies) {
  const Tensor tensor = Tensor::zeros({2, 3, 4});
  EXPECT_EQ(tensor.contiguous().to(DType::kFloat32).to(kCPU).data_ptr(), tensor.data_ptr());
  EXPECT_NE(tensor.clone().data_ptr(), tensor.data_ptr());
  const Tensor channels_first = tensor.permute({2, 0, 1});
  EXPECT_EQ(channels_first.contiguous().strides(), Dims(6, 3, 1));
  EXPECT_EQ(channels_first.to(DType::kInt8).strides(), channels_first.strides());
}

}  // namespace
}  // namespace tenon::test
