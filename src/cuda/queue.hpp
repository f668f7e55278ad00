#pragma once

#include "cuda/runtime.hpp"
#include "cuda/site.hpp"

namespace tenon::cuda {

/// Where one call's work goes: the thread's stream, on a device that is current while this lives.
class Queue {
 public:
  explicit Queue(Site site);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  std::string_view function() const { return site_.function; }
  Device device() const { return site_.device; }
  runtime::Stream stream() const { return stream_; }

  /// Throws DeviceError for a failure.
  void check(runtime::Status status) const;
  bool is_capturing() const;
  /// Throws during a capture, which the wait would spoil.
  void check_can_wait() const;
  void wait() const;

 private:
  Site site_;
  runtime::Stream stream_;
  int previous_device_ = 0;
};

/// Keeps the failure of a call that cannot throw for the thread's next gpu::synchronize.
void report_later(runtime::Status status) noexcept;

}  // namespace tenon::cuda
