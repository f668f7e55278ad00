#include "process/workloads.hpp"

#include <cstring>

#include "reference/recurrent.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

/// Some of them subnormal, which a flush-to-zero mode would change.
Tensor floats(Random& random, const Dims& sizes) {
  Tensor tensor = random_tensor(random, sizes);
  const std::span<float> values = tensor.span<float>();
  for (float& value : values.first(values.size() / 8)) value *= 1e-39F;
  return tensor;
}

void add_copies(std::vector<Workload>& workloads, Random& random) {
  const Tensor features = floats(random, {2, 30, 61, 67});
  const Tensor doubles = random_tensor(random, 200'000, DType::kFloat64);
  workloads.push_back({"reorder", [=] { return reorder(features, UffInputOrder::kNCHW, UffInputOrder::kNHWC); }});
  workloads.push_back({"widen", [=] { return features.to(DType::kFloat64); }});
  workloads.push_back({"narrow", [=] { return doubles.to(DType::kFloat16); }});
}

void add_resizes(std::vector<Workload>& workloads, Random& random) {
  const Tensor features = floats(random, {1, 6, 61, 67});
  const Tensor photo = random_tensor(random, {420, 660, 3}, DType::kUInt8, 0, 256);
  const InterpolateOptions larger{.scale_factor = 2.3};
  const Tensor gradient = floats(random, interpolate(features, kBicubic, larger).sizes());
  workloads.push_back({"interpolate", [=] { return interpolate(features, kBicubic, larger); }});
  workloads.push_back(
      {"interpolate_backward", [=] { return interpolate_backward(gradient, features.sizes(), kBicubic, larger); }});
  workloads.push_back(
      {"preprocess", [=] { return preprocess(photo, {.letterbox = 400, .mean = 0.4, .stddev = 0.3}); }});
}

void add_fake_quant(std::vector<Workload>& workloads, Random& random) {
  const Tensor inputs = floats(random, {5000, 37});
  const Tensor min = random_tensor(random, 37, DType::kFloat32, -0.9, -0.1);
  const Tensor max = random_tensor(random, 37, DType::kFloat32, 0.1, 0.9);
  workloads.push_back({"fake_quant", [=] { return fake_quant_with_min_max_vars_per_channel(inputs, min, max); }});
  workloads.push_back({"fake_quant_gradient", [=] {
                         return fake_quant_with_min_max_vars_per_channel_gradient(inputs, inputs, min, max).get1();
                       }});
}

void add_embedding(std::vector<Workload>& workloads, Random& random) {
  const Tensor weight = floats(random, {500, 50});
  const Tensor indices = random_tensor(random, {400, 20}, DType::kInt64, 0, 500);
  const Tensor gradient = floats(random, {400, 50});
  const auto forward = embedding_bag(weight, indices, {}, kMean);
  workloads.push_back({"embedding_bag", [=] { return embedding_bag(weight, indices, {}, kMean).get0(); }});
  workloads.push_back(
      {"embedding_bag_backward", [=] { return embedding_bag_backward(gradient, forward, indices, 500, kMean); }});
}

void add_recurrent(std::vector<Workload>& workloads, Random& random) {
  const LSTM lstm(reference::random_parameters(random, {.input = 40, .hidden = 50, .directions = 2}));
  const GRU gru(reference::random_parameters(random, {.lstm = false, .input = 40, .hidden = 50}));
  const Tensor input = floats(random, {12, 24, 40});
  workloads.push_back({"lstm", [=] { return lstm.forward(input).get0(); }});
  workloads.push_back({"gru", [=] { return gru.forward(input).get0(); }});
}

}  // namespace

Workloads::Workloads() {
  const ExecutorGuard one_thread(1, [](int, const auto& task) { task(0); });
  Random random(1);
  for (const auto add : {add_copies, add_resizes, add_fake_quant, add_embedding, add_recurrent})
    add(workloads_, random);
  for (const Workload& workload : workloads_) expected_.push_back(workload.run().contiguous());
}

testing::AssertionResult Workloads::repeat() const {
  for (size_t i = 0; i < workloads_.size(); ++i) {
    const Tensor result = workloads_[i].run().contiguous();
    if (result.sizes() != expected_[i].sizes() ||
        std::memcmp(result.data_ptr(), expected_[i].data_ptr(), static_cast<size_t>(result.nbytes())) != 0) {
      return testing::AssertionFailure() << workloads_[i].name << " gave other bits";
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace tenon::test
