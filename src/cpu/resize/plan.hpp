// How the CPU runs one resize: the order of the passes, their filters, and the buffers between them.
#pragma once

#include <vector>

#include "cpu/copy/copy.hpp"
#include "cpu/resize/filters.hpp"

namespace tenon::cpu {

struct ResizeKey {
  resize::Spec spec;
  int64_t channels;  // interleaved in a row; 1 for planes
  bool dense_rows;   // whether a source row's elements are adjacent
  int64_t stacked;   // the images, each just below the last, that pass as one

  bool operator==(const ResizeKey&) const = default;
};

enum class PassOrder {
  kRowsOnly,      // each output row comes from one source row
  kRowsFirst,     // filtered rows wait in a ring until they are blended
  kColumnsFirst,  // source rows are blended, and the result is filtered
  kBothAtOnce,    // by a CornerKernel
};

/// Some adjacent columns, few enough for the rows in flight to stay in the first-level cache. Counts are in pixels.
struct Strip {
  int64_t to_begin;
  int64_t to_count;
  int64_t from_begin;
  int64_t from_count;
  RowFilter filter;
};

struct ResizePlan {
  explicit ResizePlan(const ResizeKey& key);

  size_t bytes() const;
  bool has_ring() const { return ring_rows > 0; }

  PassOrder order;
  bool changes_nothing;
  DType work_dtype;      // of the rows that the row filter reads, and that the last pass writes
  bool filters_blended;  // whether blended rows wait in a buffer for the row filter
  bool blends_depth;
  bool stages_source;  // whether source rows need gathering, converting or blending before a filter can read them

  std::vector<Strip> strips;
  ColumnFilter height;
  CornerKernel blend_corners = nullptr;
  ConvertRow convert_source = nullptr;  // null unless rows are dense

  // Blends the source as it is staged: along the depth, or along a height that goes first in fixed point. Its windows
  // count from first_depths or from first_rows.
  ColumnFilter early;
  std::vector<std::int32_t> first_depths;
  std::vector<std::int32_t> first_rows;
  int64_t gathered_rows = 0;  // the rows to gather for one blend, where it cannot read the source itself

  // With kRowsOnly, each output's source. With a ring, the rows that some output reads, in which its windows count.
  std::vector<std::int32_t> source_rows;
  int64_t sources_each;                     // in one row of the ring
  std::vector<std::int32_t> oldest_needed;  // by this output row or any later one
  std::vector<std::int32_t> first_unready;  // the first output that needs more than this many rows of the ring
  int64_t ring_rows = 0;
  int64_t ring_rows_together = 0;  // what the row kernel makes at once
  int64_t ring_pitch = 0;

  int64_t batch_rows;   // the most rows that a kernel gets at once
  int64_t stage_pitch;  // of a row that the row filter reads
  int64_t stage_bytes;  // of a batch of those, with what the filter may load past it
  int64_t widest_strip = 0;
  double slice_nanoseconds;
};

inline constexpr int64_t kRowsTogether = 4;  // what the row kernels work on at once
inline constexpr int64_t kMaxBatchRows = 64;

}  // namespace tenon::cpu
