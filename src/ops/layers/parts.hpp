// What Linear and the recurrent layers share: reading parameters, holding them, and checking their operands.
#pragma once

#include <initializer_list>
#include <string_view>

#include "ops/layers/affine.hpp"
#include "tenon/io/state_dict.hpp"

namespace tenon {

/// The parameters of one module of a model.
struct Parameters {
  std::string_view function;
  const StateDict& tensors;
  std::string_view prefix;

  /// Null if there is none.
  const Tensor* find(std::string_view name) const;
  /// Unless one of these is there, throws an error that lists the prefixes under which one is.
  void check_prefix(std::initializer_list<std::string_view> names) const;
  // These throw unless the parameter is there, of a floating dtype and of this shape.
  const Tensor& matrix(std::string_view name) const;
  const Tensor& sized(std::string_view name, const Dims& sizes) const;
};

namespace detail {

enum class Layer { kLinear, kRecurrent };

/// An Affine with its storage.
class AffineWeights {
 public:
  /// `weight` is (gates * units, depth). `bias` may be undefined.
  AffineWeights(std::string_view function, const Tensor& weight, const Tensor& bias, int64_t gates, Device device,
                Layer layer);

  const Affine& affine() const { return affine_; }
  const Tensor& storage() const { return storage_; }

 private:
  Tensor storage_;
  Affine affine_;
};

}  // namespace detail

/// Defined, f32, and on the layer's device.
void check_operand(std::string_view function, std::string_view name, const Tensor& tensor, Device device);

/// Whether the elements along the last axis are adjacent, as the kernels need.
inline bool has_dense_rows(const Tensor& tensor) {
  const size_t last = tensor.sizes().size() - 1;
  return tensor.strides()[last] == 1 || tensor.sizes()[last] <= 1;
}

}  // namespace tenon
