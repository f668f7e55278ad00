// Copies by runs of adjacent elements, which is how conversions and writes past the caches go.
#pragma once

#include "cpu/copy/copy.hpp"
#include "cpu/copy/stream.hpp"

namespace tenon::cpu {

/// The most that `RunCopier::plane` holds in a buffer.
inline constexpr int64_t kStageBytes = 16 << 10;
inline constexpr int64_t kShortestConvertedRow = 48;

struct RunCopier {
  /// Converts long runs. A side whose rows are short or strided goes through a buffer.
  void plane(std::byte* to, const std::byte* from, CopyAxis inner, CopyAxis outer) const;

  /// For a run that is too long for the caches. It takes a short piece from each band in turn.
  void in_bands(std::byte* to, const std::byte* from, int64_t count) const;

  void run(std::byte* to, const std::byte* from, int64_t count) const;

  int64_t to_size;
  int64_t from_size;
  bool converts;
  bool transposes = false;
  bool has_short_rows = false;
  ConvertRow convert = nullptr;
  StreamRun stream = nullptr;  // null unless the result goes past the caches
};

}  // namespace tenon::cpu
