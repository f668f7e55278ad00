#include "cuda/fault.hpp"

#include <array>
#include <utility>

#include "core/fail.hpp"
#include "cuda/memory.hpp"

namespace tenon::cuda {
namespace {

constexpr FaultRecord kNoFault{};

// Plain pointers, as the destructors of static and thread-local objects may call after these have been freed.
constinit thread_local std::array<const Resident*, runtime::kMaxDevices> records{};

struct FreeAtThreadEnd {
  ~FreeAtThreadEnd() {
    for (const Resident*& record : records) delete std::exchange(record, nullptr);
  }
};

const Resident*& record_of(const Queue& queue) { return records[static_cast<size_t>(queue.device().index)]; }

[[noreturn]] void refuse(std::string_view function, const Fault& fault) {
  if (fault.kind == Fault::kRange) {
    fail(function,
         "min is {} and max is {} in channel {}, but both must be 0, or min below max with a step between levels that "
         "is a normal f32",
         fault.min, fault.max, fault.position);
  }
  if (fault.kind == Fault::kOffsets) {
    fail(function,
         "offsets[{}] is {}, but offsets must start at 0, never fall, and not pass the {} indices; with "
         "include_last_offset the last must be that number",
         fault.position, fault.value, fault.limit);
  }
  const bool counts_bags = fault.kind == Fault::kOffset2Bag;
  const std::string_view list = counts_bags ? "offset2bag" : fault.kind == Fault::kIndices ? "indices" : "max_indices";
  fail<OutOfRange>(function, "element {} of {} is {}, outside the {} {}", fault.position, list, fault.value,
                   fault.limit, counts_bags ? "bags" : "rows of the table");
}

}  // namespace

FaultSink fault_sink(const Queue& queue) {
  static thread_local const FreeAtThreadEnd at_end;
  const Resident*& record = record_of(queue);
  if (record == nullptr) record = new Resident(queue, std::as_bytes(std::span(&kNoFault, 1)));
  return {reinterpret_cast<FaultRecord*>(record->use(queue)), queue.function().data(), queue.function().size()};
}

void throw_fault(const Queue& queue) {
  const Resident* record = record_of(queue);
  if (record == nullptr) return;
  // On the side, as the thread's stream may belong to another device.
  runtime::Stream side = nullptr;
  queue.check(runtime::side_stream(side));
  const auto copy = [&](void* to, const void* from) {
    queue.check(runtime::copy(side, to, from, sizeof(FaultRecord)));
    queue.check(runtime::wait_for_stream(side));
  };
  FaultRecord found{};
  copy(&found, record->use(queue));
  if (found.state != FaultRecord::kWritten) return;
  copy(&found, record->use(queue));  // another stream's kernel may have been writing during the first copy
  copy(record->use(queue), &kNoFault);
  refuse({found.function, found.function_length}, found.fault);
}

}  // namespace tenon::cuda
