// The machine's limit for an operator that is bound by arithmetic: multiply-adds that touch no memory.
#include "cpu/dispatch.hpp"

#include "core/parallel.hpp"
#include "registry/registry.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bridge/fma_limit.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Does about `count` scalar multiply-adds, in enough independent chains to fill every unit.
float multiply_add(int64_t count, float factor) {
  constexpr int kChains = HWY_ARCH_X86 ? 12 : 24;
  const hn::ScalableTag<float> d;
  const auto scale = hn::Set(d, factor);
  hn::Vec<decltype(d)> chains[kChains];
  TENON_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(d, factor * static_cast<float>(i + 2));
  for (int64_t done = 0; done < count; done += kChains * kLanes<float>) {
    TENON_UNROLL
    for (auto& chain : chains) chain = hn::MulAdd(chain, scale, scale);
  }
  auto sum = hn::Zero(d);
  TENON_UNROLL
  for (const auto& chain : chains) sum = hn::Add(sum, chain);
  return hn::GetLane(hn::SumOfLanes(d, sum));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

registry::Call prepare_fma_limit(const registry::Tensors& /*inputs*/, const registry::Options& options) {
  const auto tasks = static_cast<int>(options.integer("threads"));
  const int64_t count = options.integer("count") / tasks;
  const auto sums = Pointer<float>::allocate(tasks);
  const auto kernel = TENON_DISPATCH(multiply_add);
  return
      [=](registry::Tensors&) { parallel_for({tasks}, [&](int task) { sums.address()[task] = kernel(count, 0.5F); }); };
}

const registry::Operator kFmaLimit("fma_limit", prepare_fma_limit);

}  // namespace
}  // namespace tenon::cpu
#endif
