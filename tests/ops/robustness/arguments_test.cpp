// Wherever its tensors lie and whatever they are, a call gives the plain loop's answer or throws a tenon::Error.
#include <algorithm>
#include <numeric>

#include "ops/robustness/calls.hpp"
#include "support/budget.hpp"

namespace tenon::test {
namespace {

constexpr std::uint8_t kMark = 0xff;  // NaN in every floating dtype

/// A view in marked memory, of which the first or the last byte touches a page that faults.
class Guarded {
 public:
  Guarded(Dice& dice, const Tensor& like, Fence fence) {
    const size_t rank = like.sizes().size();
    std::vector<size_t> inner_first(rank);
    std::iota(inner_first.rbegin(), inner_first.rend(), 0);
    const int64_t layout = dice.between(0, 5);  // 0 to 2 are contiguous
    if (layout == 3 && rank > 2) std::rotate(inner_first.begin(), inner_first.end() - 2, inner_first.end() - 1);
    if (layout == 4) std::shuffle(inner_first.begin(), inner_first.end(), dice.random());
    Dims strides = like.sizes();
    int64_t length = 1;
    int64_t first = 0;
    for (const size_t axis : inner_first) {
      const int64_t stride = length + (layout > 3 ? dice.between(0, 1) : 0);
      const int64_t reach = std::max<int64_t>(like.sizes()[axis] - 1, 0) * stride;
      const bool reversed = layout > 3 && dice.between(0, 3) == 0;
      strides[axis] = reversed ? -stride : stride;
      first += reversed ? reach : 0;
      length += reach;
    }
    const int64_t size = element_size(like.dtype());
    const int64_t margin = dice.between(1, 64) * size;
    memory_ = fenced_bytes(margin + length * size, fence);
    mark(memory_);
    std::uint8_t* data = memory_.span<std::uint8_t>().data() + (fence == Fence::kAfter ? margin : 0) + first * size;
    view_ = Tensor::from_blob(data, like.sizes(), strides, like.dtype(), kCPU, [memory = memory_](void*) {});
  }

  const Tensor& view() const { return view_; }

  /// Whether only the view's own elements were written. It erases them.
  bool kept_its_marks() const {
    if (view_.numel() > 0) {
      const int64_t size = element_size(view_.dtype());
      const DType bits = size == 1   ? DType::kInt8
                         : size == 2 ? DType::kInt16
                         : size == 4 ? DType::kInt32
                                     : DType::kInt64;
      assign(Tensor::from_blob(view_.data_ptr(), view_.sizes(), view_.strides(), bits),
             std::vector<double>(static_cast<size_t>(view_.numel()), -1));
    }
    const std::span<const std::uint8_t> bytes = memory_.span<const std::uint8_t>();
    return bytes[0] == kMark && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
  }

 private:
  static void mark(const Tensor& bytes) { std::memset(bytes.data_ptr(), kMark, static_cast<size_t>(bytes.numel())); }

  Tensor memory_;
  Tensor view_;
};

Tensor read_only(const Tensor& tensor) {
  return Tensor::from_blob(tensor.const_data_ptr(), tensor.sizes(), tensor.strides(), tensor.dtype(), kCPU,
                           [tensor](void*) {});
}

Tensors guarded(Dice& dice, Tensors tensors, Fence fence) {
  for (Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    const Tensor view = Guarded(dice, tensor, fence).view();
    assign(view, values_of(tensor));
    tensor = read_only(view);
  }
  return tensors;
}

TEST_P(EveryFunction, StaysWithinItsTensorsAtEveryWidth) {
  for (int64_t width = 1; width <= 132; ++width) {  // past two of the widest vectors of bytes
    SCOPED_TRACE(width);
    Dice dice(width, width);
    const Call call = GetParam().draw(dice);
    const Tensors expected = call.expected(call.inputs);
    const Fence fence = dice.between(0, 2) == 0 ? Fence::kBefore : Fence::kAfter;
    const Tensors results = call.run(guarded(dice, call.inputs, fence));
    ASSERT_TRUE(agrees(results, expected, call.tolerance));
    if (!call.run_out) continue;
    for (const Fence side : {Fence::kBefore, Fence::kAfter}) {
      const Guarded out(dice, results[0], side);
      call.run_out(out.view(), guarded(dice, call.inputs, side));
      ASSERT_TRUE(agrees(out.view(), expected[0], call.tolerance));
      ASSERT_TRUE(out.kept_its_marks());
    }
  }
}

Tensor with_size(const Tensor& tensor, int64_t axis, int64_t size) {
  Dims sizes = tensor.sizes();
  sizes.data()[axis] = size;
  return tensor.slice(axis, 0, 1).expand(sizes);
}

/// Something that a caller might pass by mistake, and that may still be valid.
Tensor mistaken(Dice& dice, const Tensor& tensor) {
  if (tensor.numel() == 0 || tensor.dim() == 0) return dice.tensor(dice.pick<Dims>({{}, 0, 3, {2, 3}}), dice.dtype());
  const int64_t axis = dice.between(0, tensor.dim() - 1);
  switch (dice.between(0, 9)) {
    case 0:
      return {};
    case 1:
    case 2:
      return tensor.slice(axis, 0, 0);
    case 3:
      return tensor.slice(axis, 1, kHuge);
    case 4:
      return with_size(tensor, axis, tensor.size(axis) + dice.between(0, 1));
    case 5:
      return with_size(tensor, axis, kHuge);
    case 6:  // as large as a tensor can be, so that the sizes of a result overflow
      return with_size(tensor, axis, (int64_t{1} << 60U) / (tensor.nbytes() / tensor.size(axis)));
    case 7:
      return dice.coin() ? tensor.unsqueeze(axis) : tensor.select(axis, 0);
    case 8:
      return tensor.to(dice.dtype());
    default:
      return dice.pick({DType::kInt32, DType::kInt64}) == tensor.dtype()
                 ? random_tensor(dice.random(), tensor.sizes(), tensor.dtype(), -2, 9)
                 : tensor.to(dice.dtype());
  }
}

/// Keeps a call on a huge view from taking the machine's memory.
constexpr int64_t kBudgetBytes = 64 * kMiB;

TEST_P(EveryFunction, IsRightOrThrowsForAnyInput) {
  const Budget budget(kBudgetBytes);
  for (int64_t trial = 0; trial < 200; ++trial) {
    Dice dice(trial, 1 + trial % 9);
    const Call call = GetParam().draw(dice);
    Tensors inputs = call.inputs;
    Tensor& changed = inputs.data()[dice.between(0, std::ssize(inputs) - 1)];
    changed = mistaken(dice, changed);
    SCOPED_TRACE(testing::Message() << "trial " << trial << ": input " << &changed - inputs.data() << " has sizes "
                                    << changed.sizes() << " and dtype " << changed.dtype());
    const bool fits_a_plain_loop = std::ranges::all_of(changed.sizes(), [](int64_t size) { return size < kHuge; });
    Tensors results;
    try {
      results = call.run(inputs);
    } catch (const Error&) {
      if (call.run_out && fits_a_plain_loop) {
        ASSERT_THROW(call.run_out(call.run(call.inputs)[0], inputs), Error);
      }
      continue;
    }
    if (!fits_a_plain_loop) continue;
    const Tensors expected = call.expected(inputs);
    ASSERT_TRUE(agrees(results, expected, call.tolerance));
    if (!call.run_out) continue;
    const Guarded out(dice, results[0], Fence::kAfter);
    call.run_out(out.view(), inputs);
    ASSERT_TRUE(agrees(out.view(), expected[0], call.tolerance));
    ASSERT_TRUE(out.kept_its_marks());
  }
}

TEST_P(EveryFunction, RefusesInvalidOptions) {
  const Budget budget(kBudgetBytes);
  for (int64_t trial = 0; trial < 80; ++trial) {
    Dice dice(trial, 1 + trial % 5, /*spoils=*/true);
    const Call call = GetParam().draw(dice);
    if (dice.spoiled()) {
      ASSERT_THROW(call.run(call.inputs), Error) << "trial " << trial;
    }
  }
}

TEST_P(EveryFunction, RefusesAnUnfitDestinationAndLeavesItAlone) {
  for (int64_t trial = 0; trial < 4; ++trial) {
    Dice dice(trial, 2 + trial);
    const Call call = GetParam().draw(dice);
    if (!call.run_out) return;
    const Tensor result = call.run(call.inputs)[0];
    const Tensor out = dice.tensor(result.sizes(), result.dtype());
    const Tensor before = out.clone();
    Tensors unfit = {Tensor(), read_only(out), out.slice(-1, 0, 0), out.reshape(-1).slice(0, 1, kHuge)};
    if (out.size(-1) > 1) unfit.push_back(with_size(out, out.dim() - 1, out.size(-1)));
    for (const Tensor& destination : unfit) ASSERT_THROW(call.run_out(destination, call.inputs), InvalidArgument);
    ASSERT_TRUE(near(out, before));
  }
}

TEST_P(EveryFunction, WritesOverAnyOfItsInputs) {
  for (int64_t trial = 0; trial < 30; ++trial) {
    Dice dice(trial, 1 + trial * 2);
    const Call call = GetParam().draw(dice);
    if (!call.run_out) return;
    const Tensor result = call.run(call.inputs)[0];
    Tensors inputs = call.inputs;
    Tensor& shared = inputs.data()[dice.between(0, std::ssize(inputs) - 1)];
    if (!shared.defined()) continue;
    const Tensor memory = Tensor::empty(std::max(shared.nbytes(), result.nbytes()) + 16, DType::kUInt8);
    const auto over_memory = [&](const Tensor& like) {
      void* data = memory.span<std::uint8_t>().data() + 8 * dice.between(0, 2);
      return Tensor::from_blob(data, like.sizes(), {}, like.dtype());
    };
    const std::vector<double> values = values_of(shared);
    assign(shared = over_memory(shared), values);
    const Tensor out = over_memory(result);
    call.run_out(out, inputs);
    ASSERT_TRUE(agrees(out, call.expected(call.inputs)[0], call.tolerance)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace tenon::test
