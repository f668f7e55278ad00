// The CPU's tap tables, on a device.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "cuda/memory.hpp"
#include "cuda/resize_kernel.hpp"
#include "cuda/table_packer.hpp"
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
  /// Fills in what the tables decide.
  void describe(const Queue& queue, ResizeSource& source) const;

 private:
  struct Axis {
    TablePacker::Place runs;
    TablePacker::Place weights;
    TablePacker::Place bounds;
    TablePacker::Place inputs;
    std::int32_t outputs = 0;
    std::int32_t widest = 0;
    resize::Rounding rounding;
    Spans spans{};
  };

  resize::Arithmetic arithmetic_;
  bool copies_;
  bool sums_depth_;
  std::array<Axis, 3> axes_;
  size_t bytes_;
  std::optional<Resident> tables_;
};

/// Hold it until its kernel is enqueued.
std::shared_ptr<const ResizePlan> resize_plan(const Queue& queue, const resize::Spec& spec);

}  // namespace tenon::cuda
