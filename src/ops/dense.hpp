#pragma once

#include <optional>

#include "core/axis_order.hpp"
#include "core/check.hpp"

namespace tenon {

/// `tensor` itself if a kernel can read it where it lies, else a dense copy. Unlike contiguous(), it makes no new
/// handle, which a small call would feel. It must not outlive `tensor`.
class Dense {
 public:
  /// Contiguous.
  explicit Dense(const Tensor& tensor) : original_(tensor) {
    if (tensor.defined() && !tensor.is_contiguous()) copy_ = tensor.clone();
  }

  /// Laid out like the dense `out`, and either apart from it or in its very place.
  Dense(const Tensor& tensor, const Tensor& out) : original_(tensor) {
    if (lie_alike(tensor, out) && (tensor.const_data_ptr() == out.const_data_ptr() || !may_overlap(out, tensor)))
      return;
    copy_.emplace(empty_like(out)).copy_(tensor);
  }

  /// Null for an undefined tensor.
  template <class T = void>
  const T* data() const {
    return static_cast<const T*>((copy_ ? *copy_ : original_).const_data_ptr());
  }

 private:
  const Tensor& original_;
  std::optional<Tensor> copy_;
};

/// Calls `write` with `out`; or, if a kernel cannot write there, with a contiguous stand-in that is then copied to it.
template <class Write>
void write_to(const Tensor& out, bool directly, const Write& write) {
  if (directly) return write(out);
  const Tensor staged = Tensor::empty(out.sizes(), out.dtype(), out.device());
  write(staged);
  out.copy_(staged);
}

}  // namespace tenon
