// Lets one test serve LSTM and GRU.
#pragma once

#include <optional>

#include "reference/recurrent.hpp"
#include "tenon/ops/recurrent.hpp"

namespace tenon::test {

using reference::LayerSizes;
using reference::random_parameters;
using Result = reference::RecurrentResult;

/// A GRU ignores c, and leaves it undefined.
class AnyLayer {
 public:
  AnyLayer(const LayerSizes& sizes, const StateDict& parameters, const RNNOptions& options = {}) {
    if (sizes.lstm) {
      lstm_.emplace(parameters, options);
    } else {
      gru_.emplace(parameters, options);
    }
  }

  Result forward(const Tensor& input, const Tensor& h = {}, const Tensor& c = {}) const {
    return lstm_ ? flatten(lstm_->forward(input, {h, c})) : flatten(gru_->forward(input, h));
  }
  Result forward(const PackedSequence& input, const Tensor& h = {}, const Tensor& c = {}) const {
    return lstm_ ? flatten(lstm_->forward_with_packed_input(input, {h, c}))
                 : flatten(gru_->forward_with_packed_input(input, h));
  }
  void step_out(const Tensor& out, const Tensor& input, const Tensor& h, const Tensor& c) const {
    return lstm_ ? lstm_->step_out(out, input, {h, c}) : gru_->step_out(out, input, h);
  }

 private:
  static Tensor data_of(const Tensor& output) { return output; }
  static Tensor data_of(const PackedSequence& output) { return output.data(); }
  template <class Output>
  static Result flatten(const Tuple<Output, Tensor>& result) {
    return {data_of(result.get0()), result.get1(), {}};
  }
  template <class Output>
  static Result flatten(const Tuple<Output, T_TensorTensor_T>& result) {
    return {data_of(result.get0()), result.get1().get0(), result.get1().get1()};
  }

  std::optional<LSTM> lstm_;
  std::optional<GRU> gru_;
};

inline testing::AssertionResult near(const Result& actual, const Result& expected, double tolerance = 0) {
  if (auto verdict = near(actual.output, expected.output, tolerance); !verdict) return verdict << " in the output";
  if (auto verdict = near(actual.h, expected.h, tolerance); !verdict) return verdict << " in h";
  return expected.c.defined() ? near(actual.c, expected.c, tolerance) << " in c" : testing::AssertionSuccess();
}

}  // namespace tenon::test
