// LSTM and GRU inference, from the parameters of torch.nn.LSTM and GRU, or of their cells.
#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <utility>

#include "tenon/core/tensor.hpp"
#include "tenon/io/state_dict.hpp"
#include "tenon/ops/packed_sequence.hpp"

namespace tenon {

struct RNNOptions {
  std::string prefix = {};  // of the parameters' names, such as "encoder.lstm."
  bool batch_first = false;
  Device device = kCPU;
};

namespace detail {

struct RecurrentModel;

/// What LSTM and GRU share. A layer is immutable, so any number of threads may call it at once; its copies share its
/// weights.
class TENON_API RecurrentLayer {
 public:
  using FormatAsStreamed = void;

  std::int64_t input_size() const noexcept;
  std::int64_t hidden_size() const noexcept;
  /// 0 without a projection.
  std::int64_t proj_size() const noexcept;
  std::int64_t num_layers() const noexcept;
  bool bidirectional() const noexcept;
  bool bias() const noexcept;
  bool batch_first() const noexcept;
  Device device() const noexcept;

  /// Prints like PyTorch: LSTM(10, 20, num_layers=2).
  friend TENON_API std::ostream& operator<<(std::ostream& stream, const RecurrentLayer& layer);

 protected:
  explicit RecurrentLayer(std::shared_ptr<const RecurrentModel> model) noexcept : model_(std::move(model)) {}
  // Moving copies, so that no layer is ever without its weights.
  RecurrentLayer(const RecurrentLayer&) = default;
  RecurrentLayer& operator=(const RecurrentLayer&) = default;
  ~RecurrentLayer() = default;

  const RecurrentModel& model() const noexcept { return *model_; }

 private:
  std::shared_ptr<const RecurrentModel> model_;
};

}  // namespace detail

/// The state is (h, c): h is (layers * directions, B, P) and c is (layers * directions, B, H), in the caller's batch
/// order, where P is the projection size or else the hidden size H. A state that is left out is zero.
class TENON_API LSTM : public detail::RecurrentLayer {
 public:
  /// Copies the parameters, whose names and shapes give every size.
  explicit LSTM(const StateDict& weights, const RNNOptions& options = {});

  T_PackedSequenceT_TensorTensor_T_T forward_with_packed_input(const PackedSequence& input,
                                                               const T_TensorTensor_T& state = {}) const;
  /// `input` is (T, B, I), or (B, T, I) with batch_first, or (T, I) with states that have no batch axis either.
  T_TensorT_TensorTensor_T_T forward(const Tensor& input, const T_TensorTensor_T& state = {}) const;

  T_TensorTensor_T zero_state(std::int64_t batch = 1) const;
  /// One time step from (B, I) to (B, P), which updates `state` in place. It takes no heap memory once warm.
  void step_out(const Tensor& out, const Tensor& input, const T_TensorTensor_T& state) const;
};

/// Like LSTM, with h alone as its state.
class TENON_API GRU : public detail::RecurrentLayer {
 public:
  explicit GRU(const StateDict& weights, const RNNOptions& options = {});

  T_PackedSequenceTensor_T forward_with_packed_input(const PackedSequence& input, const Tensor& state = {}) const;
  T_TensorTensor_T forward(const Tensor& input, const Tensor& state = {}) const;

  Tensor zero_state(std::int64_t batch = 1) const;
  void step_out(const Tensor& out, const Tensor& input, const Tensor& state) const;
};

}  // namespace tenon
