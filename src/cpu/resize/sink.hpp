// Takes finished rows to the destination: rounds them to the result's dtype, normalises them, and follows its strides.
#pragma once

#include <optional>

#include "cpu/copy/stream.hpp"
#include "cpu/resize/filters.hpp"
#include "cpu/resize/normalize.hpp"
#include "ops/resize/job.hpp"

namespace tenon::cpu {

/// Some rows of the destination.
struct Patch {
  std::byte* to;    // the first pixel's channel 0
  int64_t channel;  // the first of the rows' channels
  int64_t rows;
  int64_t columns;
};

/// Who could write a large result past the caches.
enum class Streamer { kNobody, kSink, kKernelOrSink };

class RowSink {
 public:
  /// For rows of `dtype` with `channels` interleaved, in patches of at most `pixels`. Each sample of the job is
  /// `stacked` images.
  RowSink(const resize::Job& job, int64_t stacked, DType dtype, int64_t channels, int64_t pixels, Streamer streamer);

  int64_t scratch_bytes() const { return direct_ ? 0 : 2 * buffer_bytes_; }
  bool streams_a_buffer() const { return stream_ != nullptr; }
  bool streams() const { return streams_a_buffer() || writing_ == Writing::kStreaming; }

  /// Where to write a patch's rows: the destination itself where nothing remains to be done.
  Band open(const Patch& patch, std::byte* scratch) const {
    return direct_ ? destination(patch) : Band{scratch, patch.columns * channels_ * element_size(dtype_)};
  }
  void close(const Patch& patch, std::byte* scratch) const {
    if (!direct_) finish(patch, scratch);
  }

 private:
  Band destination(const Patch& patch) const {
    return {patch.to + patch.channel * job_.to_strides.channel * to_size_, job_.to_strides.row * to_size_, writing_};
  }
  void finish(const Patch& patch, std::byte* scratch) const;
  void stream(const Patch& patch, const std::byte* pixels) const;
  void split_colours(const Patch& patch, const std::byte* pixels) const;
  void normalize(const Patch& patch, DType dtype, std::byte* pixels, std::byte* spare) const;
  void store(const Patch& patch, int64_t channel, DType dtype, const std::byte* pixels, bool planar) const;

  const resize::Job& job_;
  DType dtype_;
  int64_t channels_;
  int64_t to_size_;
  int64_t buffer_bytes_;
  bool direct_;
  bool splits_colours_;  // the commonest preprocessing takes one pass
  std::optional<ChannelCycle> cycle_;
  Writing writing_ = Writing::kPlain;
  StreamRun stream_ = nullptr;
};

}  // namespace tenon::cpu
