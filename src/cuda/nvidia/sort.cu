// Sorting, by CUB.
#include <cub/device/device_radix_sort.cuh>

#include "cuda/nvidia/status.hpp"

namespace tenon::cuda::runtime {

Status sort(Stream stream, Sorting& sorting, void* workspace, int64_t& workspace_bytes) {
  cub::DoubleBuffer<std::uint64_t> keys(sorting.keys, sorting.spare);
  auto bytes = static_cast<size_t>(workspace_bytes);
  TENON_TRY(cub::DeviceRadixSort::SortKeys, workspace, bytes, keys, sorting.count, sorting.first_bit, sorting.end_bit,
            stream);
  workspace_bytes = static_cast<int64_t>(bytes);
  sorting.keys = keys.Current();
  sorting.spare = keys.Alternate();
  return {};
}

}  // namespace tenon::cuda::runtime
