#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string_view>

#include "tenon/core/tensor.hpp"
#include "tenon/io/state_dict.hpp"

namespace tenon {
namespace detail {
class AffineWeights;
}

/// x W^T + b over the last axis, in f32. It is immutable, and its copies share its weights.
class TENON_API Linear {
 public:
  using FormatAsStreamed = void;

  /// Copies the parameters `prefix` + "weight" and, if there is one, `prefix` + "bias".
  explicit Linear(const StateDict& weights, std::string_view prefix = {}, Device device = kCPU);
  // Moving copies, so that no layer is ever without its weights.
  Linear(const Linear&) = default;
  Linear& operator=(const Linear&) = default;
  ~Linear() = default;

  /// From (..., in_features) to (..., out_features).
  Tensor forward(const Tensor& input) const;
  void forward_out(const Tensor& out, const Tensor& input) const;

  std::int64_t in_features() const noexcept;
  std::int64_t out_features() const noexcept;
  bool bias() const noexcept { return bias_; }
  Device device() const noexcept;

 private:
  std::shared_ptr<const detail::AffineWeights> weights_;
  bool bias_;
};

TENON_API std::ostream& operator<<(std::ostream& stream, const Linear& layer);

}  // namespace tenon
