// Copies by runs of adjacent elements, which is how conversions and writes past the caches go.
#pragma once

#include "cpu/copy/copy.hpp"
#include "cpu/copy/stream.hpp"

namespace tenon::cpu {

/// The most that `RunCopier` holds in a buffer.
inline constexpr int64_t kStageBytes = 16 << 10;
inline constexpr int64_t kShortestConvertedRow = 64;  // what the widest conversion takes at once

/// Which part of its source a streamed copy asks for early. Only a conversion needs to along a row.
enum class Ahead { kNothing, kNextRow, kAlongTheRow };

struct RunCopier {
  /// Converts long runs. A side whose rows are short or strided goes through a buffer.
  void copy(std::byte* to, const std::byte* from, const CopyTile& tile) const;

  int64_t to_size;
  int64_t from_size;
  bool converts;
  bool transposes = false;
  bool has_short_rows = false;
  Ahead ahead = Ahead::kNothing;
  ConvertRow convert = nullptr;
  StreamRun stream = nullptr;  // null unless the result goes past the caches

 private:
  void streamed_run(std::byte* to, const std::byte* from, int64_t count) const;
  void rows(std::byte* to, const std::byte* from, const CopyTile& tile) const;
  void buffered_plane(std::byte* to, const std::byte* from, CopyAxis inner, CopyAxis outer) const;
};

}  // namespace tenon::cpu
