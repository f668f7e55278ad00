// Each public function as a random call with a plain loop's answer, so that one test can hold all of them to a rule.
#pragma once

#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

#include "support/tensors.hpp"

namespace tenon::test {

/// A short list that takes no heap, so that every allocation in a call is tenon's.
class Tensors {
 public:
  Tensors() = default;
  Tensors(std::initializer_list<Tensor> tensors) : Tensors(std::span(tensors)) {}
  explicit Tensors(std::span<const Tensor> tensors) {
    for (const Tensor& tensor : tensors) push_back(tensor);
  }

  void push_back(const Tensor& tensor) { tensors_.at(size_++) = tensor; }
  size_t size() const { return size_; }
  Tensor* data() { return tensors_.data(); }
  Tensor* begin() { return data(); }
  Tensor* end() { return data() + size_; }
  const Tensor* begin() const { return tensors_.data(); }
  const Tensor* end() const { return begin() + size_; }
  Tensor operator[](size_t index) const { return tensors_.at(index); }

 private:
  std::array<Tensor, 6> tensors_;
  size_t size_ = 0;
};

struct Call {
  Tensors inputs;
  std::function<Tensors(const Tensors& in)> run;
  /// For any inputs that `run` accepts, in any dtype.
  std::function<Tensors(const Tensors& in)> expected;
  /// The `_out` form, if there is one. It gives the first result.
  std::function<void(const Tensor& out, const Tensors& in)> run_out = {};
  /// Beyond the rounding of each result's dtype; negative for exact results.
  double tolerance = -1;
};

inline constexpr int64_t kHuge = int64_t{1} << 40U;
inline constexpr std::initializer_list<DType> kFloats = {DType::kFloat32, DType::kFloat64, DType::kFloat16,
                                                         DType::kBFloat16};

/// The choices behind one call.
class Dice {
 public:
  /// `width` is the length of the call's vectorised axis. With `spoils`, some options are invalid.
  Dice(int64_t seed, int64_t width, bool spoils = false)
      : random_(static_cast<std::uint64_t>(seed)), width_(width), spoils_(spoils) {}

  Random& random() { return random_; }
  int64_t width() const { return width_; }
  bool spoiled() const { return spoiled_; }

  int64_t between(int64_t lowest, int64_t highest) { return draw(random_, lowest, highest); }
  bool coin() { return between(0, 1) == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  DType dtype() { return static_cast<DType>(between(0, static_cast<int64_t>(DType::kBool))); }

  template <class T>
  T option(T valid, std::initializer_list<std::type_identity_t<T>> invalid) {
    if (!spoils_ || spoiled_ || between(0, 2) != 0) return valid;
    spoiled_ = true;
    return pick(invalid);
  }

  /// Floats lie in [-1, 1), and integers in [0, 100).
  Tensor tensor(const Dims& sizes, DType dtype = DType::kFloat32) {
    return is_floating_point(dtype) ? random_tensor(random_, sizes, dtype) : whole(sizes, 100, dtype);
  }
  Tensor whole(const Dims& sizes, int64_t limit, DType dtype) {
    return random_tensor(random_, sizes, dtype, 0, dtype == DType::kBool ? 2 : static_cast<double>(limit));
  }

 private:
  Random random_;
  int64_t width_;
  bool spoils_;
  bool spoiled_ = false;
};

struct Function {
  const char* name;
  Call (*draw)(Dice& dice);

  friend std::ostream& operator<<(std::ostream& stream, const Function& function) { return stream << function.name; }
};

class EveryFunction : public testing::TestWithParam<Function> {};

#define TENON_TEST_FUNCTIONS(family, ...) \
  INSTANTIATE_TEST_SUITE_P(family, EveryFunction, testing::Values(__VA_ARGS__), testing::PrintToStringParamName())

/// An f64 tensor of `element(index)`.
inline Tensor generate(const Dims& sizes, const std::function<double(int64_t* index)>& element) {
  Tensor result = Tensor::empty(sizes, DType::kFloat64);
  const int64_t* limits = sizes.data();
  const size_t rank = sizes.size();
  int64_t index[Tensor::kMaxRank] = {};
  for (double& value : result.span<double>()) {
    int64_t given[Tensor::kMaxRank];
    std::memcpy(given, index, sizeof(index));
    value = element(given);
    for (size_t axis = rank; axis-- > 0 && ++index[axis] == limits[axis];) index[axis] = 0;
  }
  return result;
}

/// A tensor's values, by index.
class Elements {
 public:
  explicit Elements(const Tensor& tensor) : sizes_(tensor.sizes()), values_(values_of(tensor)) {}

  double at(const int64_t* index) const {
    int64_t position = 0;
    for (const int64_t size : sizes_) position = position * size + *index++;
    return values_.data()[position];
  }
  double operator()(std::initializer_list<int64_t> index) const { return at(index.begin()); }

 private:
  Dims sizes_;
  std::vector<double> values_;
};

/// Compares sizes and values.
inline testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.defined() != expected.defined() || actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure() << "got sizes " << actual.sizes() << ", expected " << expected.sizes();
  }
  const DType dtype = actual.dtype();
  const double relative = tolerance < 0 ? 0 : dtype == DType::kBFloat16 ? 1e-2 : dtype == DType::kFloat16 ? 2e-3 : 2e-5;
  const double absolute = tolerance < 0 ? 0 : tolerance + (is_floating_point(dtype) ? relative : 1);
  const std::vector<double> got = values_of(actual);
  const std::vector<double> wanted = values_of(expected);
  for (const double *x = got.data(), *y = wanted.data(), *end = x + got.size(); x != end; ++x, ++y) {
    if (*x == *y || std::abs(*x - *y) <= absolute + relative * std::abs(*y)) continue;
    return testing::AssertionFailure() << "element " << x - got.data() << " of " << actual.sizes() << " " << dtype
                                       << " is " << *x << ", expected " << *y;
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult agrees(const Tensors& actual, const Tensors& expected, double tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "got " << actual.size() << " results";
  for (size_t i = 0; i < actual.size(); ++i) {
    if (auto verdict = agrees(actual[i], expected[i], tolerance); !verdict) return verdict << " in result " << i;
  }
  return testing::AssertionSuccess();
}

}  // namespace tenon::test
