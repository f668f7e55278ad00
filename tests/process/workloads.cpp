#include "process/workloads.hpp"

#include <cstring>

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

}  // namespace

Workloads::Workloads() {
  const ExecutorGuard one_thread(1, [](int, const auto& task) { task(0); });
  Random random(1);
  add_copies(workloads_, random);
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
