// Takes one task's rows from the source, through a plan's passes, to the sink.
#pragma once

#include "core/parallel.hpp"
#include "cpu/resize/plan.hpp"
#include "cpu/resize/sink.hpp"

namespace tenon::cpu {

class ResizePipeline {
 public:
  /// A sample of the job is one stack of images.
  ResizePipeline(const resize::Job& job, const ResizeKey& key, const ResizePlan& plan);

  int64_t scratch_bytes() const {
    return ring_bytes_ + 2 * plan_.stage_bytes + sink_.scratch_bytes() + plan_.gathered_rows * plan_.stage_pitch;
  }
  /// The images that are resized apart: one for each sample, plane and output depth.
  int64_t slices() const { return job_.batch * planes_ * depths_; }
  /// A piece is one row of one strip of one slice.
  int64_t pieces() const { return slices() * std::ssize(plan_.strips) * rows_; }

  void run(Range pieces, std::byte* scratch) const;

 private:
  /// One strip of one slice.
  struct Tile {
    const Strip* strip;
    const std::byte* from;  // row 0 of the first depth that is read, at the strip's first column
    int64_t depth;
    Patch patch;  // row 0
    std::byte* ring;
    std::byte* staged;
    std::byte* blended;
    std::byte* sink;
    std::byte* gathered;
  };

  Patch patch_at(const Tile& tile, int64_t row, int64_t rows) const;
  int64_t end_of(int64_t row) const;
  bool are_end_to_end(int64_t length, int64_t from_pitch, int64_t to_pitch) const;
  void stage(const Tile& tile, int64_t row, int64_t rows, const Band& to) const;
  void blend_early(const Tile& tile, int64_t output, const Rows& from, std::byte* to, int64_t length) const;
  void gather(const Tile& tile, const Rows& from, int64_t rows, const Band& to) const;
  void filter_source(const Tile& tile, const std::int32_t* sources, const Band& to, int64_t count) const;
  void run_rows_only(const Tile& tile, Range rows) const;
  void run_ring(const Tile& tile, Range rows) const;
  void run_staged_corners(const Tile& tile, Range rows) const;
  void stage_listed(const Tile& tile, Range rows, std::byte* to) const;
  void fill_ring(const Tile& tile, Range rows) const;
  void blend(const Tile& tile, Range rows, const Rows& from) const;

  const resize::Job& job_;
  const ResizePlan& plan_;
  int64_t channels_;
  int64_t planes_;
  int64_t depths_;
  int64_t rows_;
  int64_t from_size_;
  int64_t from_pitch_;
  int64_t to_pitch_;
  const std::byte* from_end_;  // no load may reach this address
  int64_t ring_bytes_;
  RowSink sink_;
  int64_t patch_rows_;  // all of them, unless they pass through a buffer
};

}  // namespace tenon::cpu
