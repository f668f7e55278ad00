// The registry behind a C interface, for ctypes. Timing loops run here, so tenon's times hold no Python.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <span>

#include "registry/registry.hpp"
#include "tenon/core/threads.hpp"

namespace {

using tenon::Tensor;

struct RawTensor {
  const void* data;
  std::int32_t dtype;  // negative for an undefined tensor
  std::int32_t rank;
  std::int32_t gpu;  // negative for the CPU
  std::array<std::int64_t, Tensor::kMaxRank> sizes;
  std::array<std::int64_t, Tensor::kMaxRank> strides;
};

struct Prepared {
  tenon::registry::Call call;
  tenon::registry::Tensors results;
};

Tensor borrow(const RawTensor& raw) {
  if (raw.dtype < 0) return {};
  const auto rank = static_cast<std::size_t>(raw.rank);
  return Tensor::from_blob(const_cast<void*>(raw.data), std::span(raw.sizes).first(rank),
                           std::span(raw.strides).first(rank), tenon::intern<tenon::DType>(raw.dtype),
                           raw.gpu < 0 ? tenon::kCPU : tenon::Device{tenon::DeviceType::kCUDA, raw.gpu});
}

/// Null, or the message of what `body` threw.
template <class Body>
const char* guarded(const Body& body) {
  static thread_local std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" {

const char* bridge_prepare(const char* name, const char* options, const RawTensor* raw, int count, void** prepared) {
  return guarded([&] {
    tenon::registry::Tensors inputs;
    for (const RawTensor& input : std::span(raw, static_cast<std::size_t>(count))) inputs.push_back(borrow(input));
    const auto json = nlohmann::json::parse(options);
    *prepared = new Prepared{tenon::registry::prepare(name, inputs, tenon::registry::Options(json)), {}};
  });
}

const char* bridge_run(void* handle, std::int64_t repeats, double* seconds, int* result_count) {
  return guarded([&] {
    auto& [call, results] = *static_cast<Prepared*>(handle);
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t i = 0; i < repeats; ++i) {
      results.clear();
      call(results);
    }
    *seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    *result_count = static_cast<int>(results.size());
  });
}

void bridge_result(void* handle, int index, RawTensor* raw) {
  const Tensor& result = static_cast<Prepared*>(handle)->results[static_cast<std::size_t>(index)];
  const int dtype = result.defined() ? value(result.dtype()) : -1;
  const int gpu = result.device() == tenon::kCPU ? -1 : result.device().index;
  *raw = {result.const_data_ptr(), dtype, static_cast<int>(result.dim()), gpu, {}, {}};
  std::ranges::copy(result.sizes(), raw->sizes.begin());
  std::ranges::copy(result.strides(), raw->strides.begin());
}

void bridge_free(void* handle) { delete static_cast<Prepared*>(handle); }
void bridge_set_threads(int count) { tenon::set_num_threads(count); }
const char* bridge_cpu_target() { return tenon::cpu_target().data(); }
}
