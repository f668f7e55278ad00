#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/math.hpp"

namespace tenon {

/// The plan for `key`, from the calling thread's most recently used ones, and so without a lock.
/// Plan is built from a Key, and has `bytes()`.
template <class Plan, class Key>
std::shared_ptr<const Plan> cached_plan(std::string_view function, const Key& key) {
  constexpr size_t kMaxPlans = 256;
  constexpr size_t kMaxBytes = size_t{64} << 20U;
  struct Entry {
    Key key;
    std::shared_ptr<const Plan> plan;
  };
  // The destructors of static and thread-local objects may call after the cache's own has run.
  static thread_local bool destroyed = false;
  struct Entries : std::vector<Entry> {
    ~Entries() { destroyed = true; }
  };
  const auto make_plan = [&] {
    const FloatMode mode;
    return std::make_shared<const Plan>(key);
  };

  try {
    if (destroyed) return make_plan();
    static thread_local Entries entries;  // the most recent last
    static thread_local size_t bytes = 0;
    const auto found =
        std::find_if(entries.rbegin(), entries.rend(), [&](const Entry& entry) { return entry.key == key; });
    if (found != entries.rend()) {
      std::rotate(entries.rbegin(), found, found + 1);
      return entries.back().plan;
    }

    auto plan = make_plan();
    if (plan->bytes() > kMaxBytes) return plan;
    entries.push_back({key, plan});
    bytes += plan->bytes();
    auto kept = entries.begin();
    for (size_t count = entries.size(); count > kMaxPlans || bytes > kMaxBytes; --count) bytes -= kept++->plan->bytes();
    entries.erase(entries.begin(), kept);
    return plan;
  } catch (const std::bad_alloc&) {
    fail_without_heap(function);
  }
}

}  // namespace tenon
