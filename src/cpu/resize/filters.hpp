// Tap tables laid out for the vector kernels. A row filter resizes along a row; a column filter blends whole rows.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ops/resize/tables.hpp"
#include "tenon/core/half.hpp"

namespace tenon::cpu {

using resize::Arithmetic;
using resize::Rounding;
using resize::Window;

inline constexpr int64_t kBlockBytes = 16;
inline constexpr int64_t kSumsInABlock = 4;  // in fixed point
/// How far a kernel may write or read before the start of a row in the ring, or past its end.
inline constexpr int64_t kRingPadding = 256;

inline constexpr int64_t kWriteAhead = 4096;
inline constexpr int64_t kReadAhead = 2048;

int64_t vector_bytes();

/// Zeroed memory, aligned for any vector.
class Table {
 public:
  template <class T>
  T* reset(int64_t count) {
    lines_.assign(static_cast<size_t>(ceil_div(count * int64_t{sizeof(T)}, sizeof(Line))), {});
    return reinterpret_cast<T*>(lines_.data());
  }
  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(lines_.data());
  }
  size_t bytes() const { return lines_.size() * sizeof(Line); }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::vector<Line> lines_;
};

/// A weight as fixed-point kernels multiply it: whole, or, if it needs more than 16 bits, as high * 256 + low.
inline constexpr int kLowWeightBits = 8;
bool has_wide_weights(const resize::Taps& taps);
inline std::int16_t weight_part(double weight, bool wide, int64_t part) {
  const auto whole = static_cast<std::int32_t>(weight);
  if (!wide) return static_cast<std::int16_t>(whole);
  return static_cast<std::int16_t>(part == 0 ? whole >> kLowWeightBits : whole & ((1 << kLowWeightBits) - 1));
}

/// Widens this byte and the next pixel's into a pair of 16-bit lanes, as a byte shuffle.
constexpr std::uint32_t pair_shuffle(int64_t byte, int64_t channels) {
  constexpr std::uint32_t kZeroUpperBytes = 0x80008000;
  return static_cast<std::uint32_t>(byte | (byte + channels) << 16U) | kZeroUpperBytes;
}

/// Windows with their weights in the arithmetic's type. In fixed point, windows count pairs of inputs (2i, 2i + 1),
/// and a weight is the pair's two 16-bit ones; a wide pair takes two of those, high then low.
struct PackedTaps {
  PackedTaps() = default;
  PackedTaps(const resize::Taps& taps, Arithmetic arithmetic, bool wide);

  size_t bytes() const { return windows.size() * sizeof(Window) + weights.bytes(); }

  std::vector<Window> windows;
  Table weights;
};

/// How an output's inputs follow from those of the output before it.
enum class Move : std::int32_t {
  kNone,   // they are the same
  kSlide,  // its first is the other's last, and its last is the next one
  kJump,
  kEmpty,  // it has none
};

/// A window, padded to kTaps by halving its first tap again and again. A weight of 0 would turn infinity into
/// NaN; this changes no sum but a subnormal's last bits.
template <class T, int kTaps>
struct FewTaps {
  std::array<std::int32_t, kTaps> inputs;
  std::array<T, kTaps> weights;
  Move move;
};

/// How many taps to pad to, given the widest window; 0 if that is too wide.
constexpr int few_taps(int64_t widest) { return widest <= 2 ? 2 : widest <= 4 ? 4 : 0; }

/// A FewTaps for each output, and a spare one that jumps.
Table pad_taps(const resize::Taps& taps, Arithmetic arithmetic, int count);

/// The ways to filter a row. A block is 128 bits of a vector.
enum class RowMethod {
  kUnchanged,     // the width does not change
  kPixels,        // a vector holds the channels of one pixel
  kPixelsAsRows,  // floats of so many channels that a column filter can take each pixel for a row
  kShuffle,       // a block holds adjacent outputs, whose taps a shuffle picks from one load
  kPermute,       // AVX-512: a vector holds adjacent outputs, whose taps a permute picks from one load or two
  kSlide,         // uint8 of 3 or 4 channels, shrinking: a block holds one pixel, and each input is loaded once
  kDots,          // one channel: each block holds adjacent taps of one output
  kLongDots,      // one channel: a whole vector does
  kHalves,        // only in corners: each output is the mean of the next two inputs
};

/// Rows to read, perhaps in a ring.
struct Rows {
  const std::byte* at(int64_t row) const { return data + (row & mask) * pitch; }

  const std::byte* data;
  int64_t pitch;
  int64_t mask = -1;
};

/// How a kernel should write its rows, if it can.
enum class Writing {
  kPlain,
  kFetching,   // the result is large, so it asks for their lines kWriteAhead bytes early
  kStreaming,  // mostly past the caches; the rows are whole lines
};

/// Rows to write.
struct Band {
  std::byte* at(int64_t row) const { return data + row * pitch; }

  std::byte* data;
  int64_t pitch;
  Writing writing = Writing::kPlain;
};

/// `count` rows of `to` are made from the listed rows of `from`, which is no ring. In fixed point each is made from
/// two, and interleaves their 16-bit results, ready for the column filter's pair products.
struct RowBatch {
  Rows from;
  const std::int32_t* sources;
  Band to;
  int64_t count;
  bool is_buffered = false;  // whether `from` has just been written
};

/// For kSlide: the inputs from the start of one window to the start of the next.
struct Span {
  /// In place of 3 pairs, for five pixels of three bytes, which one load holds.
  static constexpr std::int32_t kFivePixels = 0;

  std::int32_t offset;  // in bytes
  std::int32_t pairs;   // at least 1, or kFivePixels
};
/// kSlide takes a wide weight as high * 128 + low, and shifts the pixel instead of the sum.
inline constexpr int kSlidingLowBits = 7;

/// For kShuffle: adjacent vectors with equal parts of the table, as when a row grows by a power of two.
struct Repeat {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step_bytes = 0;  // from one vector's loads to the next one's
};

struct ColumnFilter {
  /// Computes `count` rows of `length` elements, from output `first` on.
  using Kernel = void (*)(const ColumnFilter& filter, int64_t first, int64_t count, const Rows& from, const Band& to,
                          int64_t length);

  size_t bytes() const { return taps.bytes() + padded.bytes(); }

  Kernel kernel = nullptr;
  PackedTaps taps;
  Table padded;  // floats with few taps
  Rounding rounding;
  int64_t image_rows = 0;  // of the result, for each image of a stack
};

/// `widest` is of the whole axis, so that a crop takes the same kernel.
ColumnFilter float_column_filter(const resize::Taps& taps, int64_t widest, Arithmetic arithmetic, DType from);
/// In fixed point, for windows that all start at row 0.
ColumnFilter byte_column_filter(const resize::Taps& taps, Rounding rounding);

struct RowFilter {
  using Kernel = void (*)(const RowFilter& filter, const RowBatch& batch);

  size_t bytes() const {
    return taps.bytes() + pixels.bytes() + offsets.size() * sizeof(std::int32_t) + spans.size() * sizeof(Span) +
           table.bytes();
  }

  Kernel kernel = nullptr;
  int64_t channels = 1;  // for kCopy, the bytes of a pixel
  int64_t length = 0;    // the bytes of a result row
  int64_t writable = 0;  // the bytes of it that may be stored to, which can be more
  int64_t reach = 0;     // the bytes of a source row that may be loaded, which can be more than it has
  Rounding rounding;
  bool clamps = false;  // whether a fixed-point result must be brought into 0 to 255

  PackedTaps taps;          // kPixels and kLongDots
  ColumnFilter pixels;      // kPixelsAsRows, which also has `step_bytes`
  std::vector<Span> spans;  // kSlide, which also has `table`, and as `steps` the outputs that a span serves

  // kShuffle, kPermute and kDots.
  int64_t group_bytes = 0;   // of the results that one block makes; for kPermute, one vector
  int64_t safe_vectors = 0;  // those whose stores all end within `writable`
  int64_t unsafe_bytes = 0;  // of the results after those
  int64_t table_pitch = 0;   // the bytes for each vector
  int64_t steps = 0;         // the products that each lane sums
  int64_t step_bytes = 0;    // from one step's taps to the next one's
  bool two_steps_a_load = false;
  bool blocks_share_a_load = false;
  bool splits_blocks = false;  // corners: a load serves both steps of half a block
  int64_t permuted_loads = 0;
  Repeat repeat;
  int64_t spread = 1;                 // fixed point: the lanes that share one output's taps
  std::vector<std::int32_t> offsets;  // where each block's load starts: a byte, or for kDots an element
  Table table;                        // the shuffles and weights, in the order of use
};

RowFilter::Kernel copy_row_kernel(RowMethod method, const RowFilter& filter);
RowFilter::Kernel float_row_kernel(RowMethod method, Arithmetic arithmetic, const RowFilter& filter);
RowFilter::Kernel fixed_row_kernel(RowMethod method, bool wide, const RowFilter& filter);
RowFilter::Kernel permute_kernel(Arithmetic arithmetic, const RowFilter& filter);
RowFilter::Kernel slide_kernel(bool wide, const RowFilter& filter);

/// Both passes at once, with no rows between them, for one or two taps along each axis. `from` is no ring.
using CornerKernel = void (*)(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count,
                              const Rows& from, const Band& to);

/// These read any dtype but f64 into f32 arithmetic, and f64 into f64. `padded_taps` is from few_taps().
ColumnFilter::Kernel float_column_kernel(DType from, int padded_taps);
/// For kPixels with a vector of channels or more, and for kShuffle, which reads only f32 and f64.
CornerKernel corner_kernel(DType from, RowMethod method, const RowFilter& width);
/// For planes that blend in floats; and for pixels of up to a block, in their own dtype. Bytes halve their height too.
CornerKernel halving_kernel(DType from, Arithmetic arithmetic, const RowFilter& width);
/// For planes of f32 or f64 where the rows of both source and result hold a vector.
CornerKernel doubling_kernel(DType dtype, bool backward);

/// Calls visitor(From(), T()) with the source's type and the arithmetic's.
template <class Visitor>
auto visit_blendable(DType from, const Visitor& visitor) {
  switch (from) {
    case DType::kFloat64:
      return visitor(double{}, double{});
    case DType::kFloat16:
      return visitor(Float16{}, float{});
    case DType::kBFloat16:
      return visitor(BFloat16{}, float{});
    case DType::kUInt8:
      return visitor(std::uint8_t{}, float{});
    default:
      return visitor(float{}, float{});
  }
}

/// Reads pairs of 16-bit rows, and writes uint8.
ColumnFilter::Kernel fixed_column_kernel(bool wide);
/// Reads and writes uint8.
ColumnFilter::Kernel byte_column_kernel(bool wide);

}  // namespace tenon::cpu
