// The layers' large products.
#pragma once

#include "core/copy_plan.hpp"
#include "cuda/memory.hpp"
#include "ops/layers/recurrent_plan.hpp"

namespace tenon::cuda {

inline constexpr int64_t kFloatBytes = sizeof(float);

inline CopyPlan copy_of_floats(float* to, const float* from) {
  return {reinterpret_cast<std::byte*>(to), reinterpret_cast<const std::byte*>(from), DType::kFloat32, DType::kFloat32};
}

struct Matrix {
  const float* data;
  int64_t rows;
  int64_t stride;
};

/// `outer` times `inner` rows at one stride that cuBLAS takes: where they lie, or else in a copy.
class EvenRows {
 public:
  EvenRows(const Queue& queue, Rows<const float> rows, int64_t outer, int64_t inner, int64_t depth);

  const Matrix& matrix() const { return matrix_; }

 private:
  Matrix matrix_;
  Buffer copy_;
};

class Multiplier {
 public:
  explicit Multiplier(const Queue& queue) : queue_(queue), workspace_(queue, runtime::kProductWorkspaceBytes) {}

  /// `bias` may be null.
  void operator()(float* out, const Matrix& input, const Affine& affine, const float* bias = nullptr) const;

 private:
  const Queue& queue_;
  Buffer workspace_;
};

}  // namespace tenon::cuda
