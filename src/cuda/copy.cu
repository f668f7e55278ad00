// The strided copy-and-convert. Threads follow the destination's order. A kernel knows the sizes of its elements, which
// is all that loads and stores need, and learns their dtypes when it runs.
#include "cuda/copy.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "cuda/copy_axes.hpp"
#include "cuda/elements.hpp"
#include "cuda/transpose.hpp"

namespace tenon::cuda {
namespace {

/// How many adjacent elements can move together, up to `most`.
int64_t group_size(const CopyPlan& plan, int64_t most) {
  if (plan.axes[0].to_stride != 1 || (plan.from != nullptr && plan.axes[0].from_stride != 1)) return 1;
  Alignment elements;
  elements.of(most).of(plan.axes[0].size);
  elements.of(reinterpret_cast<std::intptr_t>(plan.to) / element_size(plan.to_dtype));
  elements.of(reinterpret_cast<std::intptr_t>(plan.from) / element_size(plan.from_dtype));
  for (size_t i = 1; i < plan.rank; ++i) elements.of(plan.axes[i].to_stride).of(plan.axes[i].from_stride);
  return elements.bytes();
}

CopyPlan in_groups(CopyPlan plan, int64_t group) {
  plan.axes[0].size /= group;
  for (CopyAxis& axis : std::span(plan.axes).first(plan.rank).subspan(1))
    axis = {axis.size, axis.to_stride / group, axis.from_stride / group};
  return plan;
}

/// To and From are unsigned integers that hold the bits of the elements.
template <class To, class From, int kLanes>
struct Copy {
  /// A thread loads this many packs before it stores one, as memory is fast only with many loads in flight.
  static constexpr int kPacks = kLanes == 1 ? 8 : 4;

  using Source = Pack<From, kLanes>;
  using Target = Pack<To, kLanes>;

  template <class Word, class Visitor>
  static TENON_DEVICE void visit_sized(DType dtype, const Visitor& visitor) {
    detail::visit_valid_dtype(dtype, [&](auto zero) {
      if constexpr (sizeof(zero) == sizeof(Word)) visitor(zero);
    });
  }

  TENON_DEVICE void convert_all(Target (&targets)[kPacks], const Source (&sources)[kPacks]) const {
    visit_sized<To>(to_dtype, [&](auto target) {
      visit_sized<From>(from_dtype, [&](auto source) {
        TENON_UNROLL
        for (int i = 0; i < kPacks * kLanes; ++i) {
          const auto value = from_bits<decltype(source)>(sources[i / kLanes].lanes[i % kLanes]);
          targets[i / kLanes].lanes[i % kLanes] = std::bit_cast<To>(convert<decltype(target)>(value));
        }
      });
    });
  }

  TENON_DEVICE void operator()(const Block& block) const {
    block.each_thread([&](int thread) {
      const int first = block.index * kPacks * kBlockThreads + thread;
      int items[kPacks];
      TENON_UNROLL
      for (int i = 0; i < kPacks; ++i) items[i] = std::min(first + i * kBlockThreads, count - 1);
      Offsets at[kPacks];
      axes.locate(items, at);
      Source sources[kPacks];
      TENON_UNROLL
      for (int i = 0; i < kPacks; ++i) sources[i] = from != nullptr ? from[at[i].from] : value;
      Target targets[kPacks] = {};
      convert_all(targets, sources);
      TENON_UNROLL
      for (int i = 0; i < kPacks; ++i) {
        if (first + i * kBlockThreads < count) to[at[i].to] = targets[i];
      }
    });
  }

  Target* to;
  const Source* from;
  Source value;  // for a plan without a source
  DType to_dtype;
  DType from_dtype;
  int count;
  CopyAxes axes;
};

/// The plan counts packs.
template <class To, class From, int kLanes>
void launch_copy(const Queue& queue, const CopyPlan& plan, std::uint64_t repeated_bits) {
  using Kernel = Copy<To, From, kLanes>;
  const int64_t count = count_items(plan);
  typename Kernel::Source value;
  std::ranges::fill(value.lanes, static_cast<From>(repeated_bits));
  launch_blocks(queue, {ceil_div(count, Kernel::kPacks * kBlockThreads)},
                Kernel{reinterpret_cast<typename Kernel::Target*>(plan.to),
                       reinterpret_cast<const typename Kernel::Source*>(plan.from), value, plan.to_dtype,
                       plan.from_dtype, static_cast<int>(count), CopyAxes(plan)});
}

/// A copy that converts nothing moves the widest integers that it can.
CopyPlan as_integers(CopyPlan plan) {
  const int64_t size = element_size(plan.to_dtype);
  const int64_t group = group_size(plan, int64_t{sizeof(int64_t)} / size);
  plan = in_groups(plan, group);
  plan.to_dtype = plan.from_dtype =
      std::array{DType::kUInt8, DType::kInt16, DType::kInt32,
                 DType::kInt64}[static_cast<size_t>(std::countr_zero(static_cast<size_t>(size * group)))];
  return plan;
}

void copy_piece(const Queue& queue, CopyPlan plan, std::uint64_t repeated_bits) {
  if (plan.to_dtype == plan.from_dtype) {
    if (transpose(queue, plan)) return;
    plan = as_integers(plan);
  }
  visit_bits(element_size(plan.to_dtype), [&]<class To>(To) {
    visit_bits(element_size(plan.from_dtype), [&]<class From>(From) {
      constexpr int kLanes = kWidestAccess / std::max(sizeof(To), sizeof(From));
      if constexpr (sizeof(To) > 1 || sizeof(From) > 1) {
        if (group_size(plan, kLanes) == kLanes)
          return launch_copy<To, From, kLanes>(queue, in_groups(plan, kLanes), repeated_bits);
      }
      launch_copy<To, From, 1>(queue, plan, repeated_bits);
    });
  });
}

/// Cuts the plan until 32 bits can count its items and offsets. A long row also loses the end that would keep all of it
/// from moving in packs.
void copy_in_pieces(const Queue& queue, const CopyPlan& plan, std::uint64_t repeated_bits) {
  constexpr int64_t kMostReach = std::numeric_limits<int>::max() / 2;
  constexpr int64_t kLongRow = int64_t{1} << 22U;
  const auto reach_of = [](const CopyAxis& axis) {
    return (axis.size - 1) * std::max(axis.to_stride, std::abs(axis.from_stride));
  };
  const auto axes = std::span(plan.axes).first(plan.rank);
  int64_t reach = 0;
  for (const CopyAxis& axis : axes) reach += reach_of(axis);
  const auto longest = static_cast<size_t>(std::ranges::max_element(axes, {}, reach_of) - axes.begin());
  const CopyAxis& axis = axes[longest];
  int64_t kept = axis.size;
  if (std::max(reach, count_items(plan)) > kMostReach) {
    kept = static_cast<int64_t>(std::bit_floor(static_cast<size_t>(axis.size - 1)));
  } else if (plan.rank == 1 && axis.size > kLongRow) {
    kept -= kept % kWidestAccess;
  }
  if (kept == axis.size) return copy_piece(queue, plan, repeated_bits);
  CopyPlan part = plan;
  part.axes[longest].size = kept;
  copy_in_pieces(queue, part, repeated_bits);
  part.axes[longest].size = axis.size - kept;
  part.to += kept * axis.to_stride * element_size(plan.to_dtype);
  part.from += kept * axis.from_stride * element_size(plan.from_dtype);
  copy_in_pieces(queue, part, repeated_bits);
}

struct WriteBytes {
  using Word = Pack<std::uint32_t, kWrittenTogether / 4>;

  TENON_DEVICE void operator()(int64_t item) const { to[item] = words[item]; }

  Word* to;
  Word words[kBytesByValue / sizeof(Word)];
};

}  // namespace

void copy_within(const Queue& queue, const CopyPlan& plan) { copy_in_pieces(queue, plan, 0); }

void fill(const Queue& queue, const CopyPlan& plan) {
  std::array<std::byte, sizeof(std::uint64_t)> repeated{};
  const auto size = static_cast<size_t>(element_size(plan.to_dtype));
  for (size_t i = 0; i < repeated.size(); ++i) repeated[i] = plan.from[i % size];
  CopyPlan sourceless = plan;
  sourceless.from = nullptr;
  for (CopyAxis& axis : sourceless.axes) axis.from_stride = 0;
  copy_in_pieces(queue, sourceless, std::bit_cast<std::uint64_t>(repeated));
}

void write_by_value(const Queue& queue, std::byte* to, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += kBytesByValue) {
    const size_t count = std::min(kBytesByValue, bytes.size() - done);
    WriteBytes kernel{reinterpret_cast<WriteBytes::Word*>(to + done), {}};
    std::memcpy(static_cast<void*>(kernel.words), bytes.data() + done, count);
    launch(queue, ceil_div(static_cast<int64_t>(count), sizeof(WriteBytes::Word)), kernel);
  }
}

}  // namespace tenon::cuda
