#include "cuda/resize_plan.hpp"

#include <cstring>
#include <vector>

#include "core/plan_cache.hpp"

namespace tenon::cuda {
namespace {

/// Appends the values as Ts, and gives their offset.
template <class T, class From>
size_t append(std::vector<std::byte>& bytes, const std::vector<From>& values) {
  const auto start = static_cast<size_t>(round_up(std::ssize(bytes), sizeof(resize::Window)));
  bytes.resize(start + values.size() * sizeof(T));
  for (size_t i = 0; i < values.size(); ++i) {
    const auto value = static_cast<T>(values[i]);
    std::memcpy(&bytes[start + i * sizeof(T)], &value, sizeof(T));
  }
  return start;
}

size_t append_weights(std::vector<std::byte>& bytes, const std::vector<double>& weights,
                      resize::Arithmetic arithmetic) {
  if (arithmetic == resize::Arithmetic::kCopy) return 0;
  if (arithmetic == resize::Arithmetic::kFixed) return append<std::int32_t>(bytes, weights);
  return arithmetic == resize::Arithmetic::kFloat32 ? append<float>(bytes, weights) : append<double>(bytes, weights);
}

}  // namespace

ResizePlan::ResizePlan(const Key& key) {
  const resize::Tables tables(key.spec);
  arithmetic_ = tables.arithmetic;
  std::vector<std::byte> bytes;
  for (size_t i = 0; i < places_.size(); ++i) {
    const resize::AxisTable& axis = tables.axes[i];
    places_[i] = {append<resize::Window>(bytes, axis.taps.windows),
                  append_weights(bytes, axis.taps.weights, arithmetic_), axis.rounding};
  }
  bytes_ = bytes.size();
  tables_.emplace(Queue({key.function, key.device}), bytes);
}

std::array<AxisTaps, 3> ResizePlan::taps(const Queue& queue) const {
  const std::byte* base = tables_->use(queue);
  std::array<AxisTaps, 3> axes{};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Place& place = places_[i];
    axes[i] = {reinterpret_cast<const resize::Window*>(base + place.windows), base + place.weights, place.rounding};
  }
  return axes;
}

std::shared_ptr<const ResizePlan> resize_plan(const Queue& queue, const resize::Spec& spec) {
  return cached_plan<ResizePlan>(queue.function(), ResizePlan::Key{spec, queue.device(), queue.function()});
}

}  // namespace tenon::cuda
