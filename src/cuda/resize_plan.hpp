// The CPU's tap tables, on a device.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "cuda/memory.hpp"
#include "cuda/resize_kernel.hpp"
#include "ops/resize/tables.hpp"

namespace tenon::cuda {

class ResizePlan {
 public:
  struct Key {
    bool operator==(const Key& other) const { return device == other.device && spec == other.spec; }

    resize::Spec spec;
    Device device;
    std::string_view function;  // of the call that builds the plan, for its errors
  };

  explicit ResizePlan(const Key& key);

  size_t bytes() const { return bytes_; }
  resize::Arithmetic arithmetic() const { return arithmetic_; }
  std::array<AxisTaps, 3> taps(const Queue& queue) const;

 private:
  struct Place {
    size_t windows;
    size_t weights;
    resize::Rounding rounding;
  };

  resize::Arithmetic arithmetic_;
  std::array<Place, 3> places_;
  size_t bytes_;
  std::optional<Resident> tables_;
};

/// Hold it until its kernel is enqueued.
std::shared_ptr<const ResizePlan> resize_plan(const Queue& queue, const resize::Spec& spec);

}  // namespace tenon::cuda
