// What must not compile. Each case is a test, which looks for the words after its name in the compiler's message.
#include <vector>

#include "tenon/containers/modes.hpp"
#include "tenon/core/tensor.hpp"

void misuse([[maybe_unused]] tenon::UpsampleMode mode, [[maybe_unused]] tenon::Tuple<int, int> pair) {
#ifdef VARIANT_GETTER  // getter_is_not_past_the_last_slot
  mode.get5();
#endif
#ifdef VARIANT_PUT  // type_is_one_of_the_alternatives
  mode.put(tenon::kArea);
#endif
#ifdef TUPLE_GETTER  // getter_is_not_past_the_last_slot
  tenon::Tuple<int, int>::get2(pair);
#endif
#ifdef FORGED_CONTAINER  // CastableTo
  tenon::Pointer<tenon::UpsampleMode> forged(tenon::Pointer<int>::allocate(1));
#endif
#ifdef OVER_ALIGNED  // allocate aligns to 64 bytes
  struct alignas(128) Wide {};
  tenon::Pointer<Wide>::allocate(1);
#endif
#ifdef SPAN_OF_A_TEMPORARY  // deleted
  tenon::Tensor::zeros(1).span<float>();
#endif
#ifdef ELEMENT_WITHOUT_DTYPE  // a tensor holds float, double
  tenon::Tensor::of({1U, 2U});
#endif
}
