// Changes the byte order of a row of elements.
#include "cpu/dispatch.hpp"

#include <bit>

#include "cpu/copy/byte_swap.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/byte_swap.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class Word>
void swap_bytes(void* data, int64_t bytes) {
  auto* words = static_cast<Word*>(data);
  const int64_t count = bytes / int64_t{sizeof(Word)};
  for (int64_t i = 0; i < count; ++i)
    words[i] = std::byteswap(words[i]);  // the compiler makes this one shuffle a vector
}

SwapBytes find_byte_swapper(int64_t element_size) {
  if (element_size == 1) return nullptr;
  if (element_size == 2) return &swap_bytes<std::uint16_t>;
  return element_size == 4 ? &swap_bytes<std::uint32_t> : &swap_bytes<std::uint64_t>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

SwapBytes byte_swapper(int64_t element_size) { return TENON_DISPATCH(find_byte_swapper)(element_size); }

}  // namespace tenon::cpu
#endif
