#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <cstring>

// What DLPack 1.0 adds, so that tenon's side of it is tested where the installed header is older.
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_MAJOR_VERSION 1
#define DLPACK_MINOR_VERSION 0
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
struct DLPackVersion {
  std::uint32_t major;
  std::uint32_t minor;
};
struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

#include "files.hpp"
#include "tenon/core/memory.hpp"
#include "tenon/io/dlpack.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

/// Another library's 2 x 3 matrix, which counts the calls of its deleter.
template <class Managed = DLManagedTensor>
struct Foreign {
  Foreign() {
    managed.dl_tensor = {numbers.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 0};
    managed.manager_ctx = &deleted;
    managed.deleter = [](Managed* self) { ++*static_cast<int*>(self->manager_ctx); };
  }

  std::array<float, 7> numbers = {0, 1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape = {2, 3};
  Managed managed{};
  int deleted = 0;
};

TEST(DLPack, SharesMemoryUntilTheLastViewGoes) {
  Foreign foreign;
  Tensor row = from_dlpack(&foreign.managed).select(0, 1);
  EXPECT_EQ(row.data_ptr(), &foreign.numbers[3]);
  DLManagedTensor* passed_on = to_dlpack(row);
  row = {};
  EXPECT_EQ(foreign.deleted, 0);
  passed_on->deleter(passed_on);
  EXPECT_EQ(foreign.deleted, 1);
}

TEST(DLPack, TakesAnOffsetAnyStridesAndNoDeleter) {
  Foreign foreign;
  std::array<int64_t, 2> strides = {0, -2};
  foreign.managed.dl_tensor.strides = strides.data();
  foreign.managed.dl_tensor.byte_offset = 5 * sizeof(float);
  foreign.managed.deleter = nullptr;
  EXPECT_THAT(values_of(from_dlpack(&foreign.managed)), ElementsAre(5, 3, 1, 5, 3, 1));
}

TEST(DLPack, TakesScalarsWithoutAShapeAndEmptyTensorsWithoutData) {
  Foreign scalar;
  scalar.managed.dl_tensor.ndim = 0;
  scalar.managed.dl_tensor.shape = nullptr;
  EXPECT_TRUE(near(from_dlpack(&scalar.managed), tensor_of({}, {0})));
  Foreign empty;
  empty.shape[0] = 0;
  empty.managed.dl_tensor.data = nullptr;
  empty.managed.dl_tensor.byte_offset = 3;
  EXPECT_EQ(from_dlpack(&empty.managed).sizes(), Dims(0, 3));
  EXPECT_EQ(scalar.deleted, 1);
  EXPECT_EQ(empty.deleted, 1);
}

TEST(DLPack, CopiesMisalignedElements) {
  Foreign foreign;
  std::memmove(reinterpret_cast<char*>(foreign.numbers.data()) + 1, foreign.numbers.data(), 6 * sizeof(float));
  std::array<int64_t, 2> strides = {-3, 1};
  foreign.managed.dl_tensor.strides = strides.data();
  foreign.managed.dl_tensor.byte_offset = 3 * sizeof(float) + 1;
  const Tensor tensor = from_dlpack(&foreign.managed);
  foreign.numbers = {};
  EXPECT_THAT(values_of(tensor), ElementsAre(3, 4, 5, 0, 1, 2));
  EXPECT_TRUE(tensor.is_read_only());
  EXPECT_EQ(foreign.deleted, 1);
}

TEST(DLPack, CarriesTheDevice) {
  for (const DLDeviceType type : {kDLCUDA, kDLCUDAManaged, kDLCUDAHost}) {
    Foreign foreign;
    foreign.managed.dl_tensor.device = {type, 2};
    const bool on_host = type == kDLCUDAHost;
    DLManagedTensor* back = to_dlpack(from_dlpack(&foreign.managed));
    EXPECT_EQ(back->dl_tensor.device.device_type, on_host ? kDLCPU : kDLCUDA);
    EXPECT_EQ(back->dl_tensor.device.device_id, on_host ? 0 : 2);
    EXPECT_EQ(back->dl_tensor.data, foreign.numbers.data());
    back->deleter(back);
  }
}

TEST(DLPack, RunsTheDeleterOnceWhenItRefuses) {
  const std::vector<std::pair<void (*)(DLTensor&), std::string>> faults = {
      {[](DLTensor& tensor) { tensor.ndim = -1; }, "ndim is -1"},
      {[](DLTensor& tensor) { tensor.ndim = 9; }, "ndim is 9"},
      {[](DLTensor& tensor) { tensor.shape = nullptr; }, "shape is null"},
      {[](DLTensor& tensor) { tensor.shape[0] = -2; }, "negative"},
      {[](DLTensor& tensor) { tensor.shape[0] = INT64_MAX; }, "overflow"},
      {[](DLTensor& tensor) { tensor.data = nullptr; }, "data is null"},
      {[](DLTensor& tensor) { tensor.byte_offset = UINT64_MAX; }, "byte_offset"},
      {[](DLTensor& tensor) { tensor.dtype.lanes = 4; }, "4 lanes"},
      {[](DLTensor& tensor) { tensor.dtype.code = kDLUInt; }, "code 1, 32 bits"},
      {[](DLTensor& tensor) { tensor.device.device_type = kDLMetal; }, "device_type is 8"},
      {[](DLTensor& tensor) { tensor.device = DLDevice{kDLCUDA, -1}; }, "names no device"},
      {[](DLTensor& tensor) { tensor.device.device_type = kDLCUDA, tensor.byte_offset = 1; }, "not aligned"},
  };
  for (const auto& fault : faults) {
    Foreign foreign;
    fault.first(foreign.managed.dl_tensor);
    EXPECT_ERROR(from_dlpack(&foreign.managed), Error, fault.second);
    EXPECT_EQ(foreign.deleted, 1) << fault.second;
  }
  EXPECT_ERROR(from_dlpack(static_cast<DLManagedTensor*>(nullptr)), InvalidArgument, "managed is null");
  EXPECT_ERROR(to_dlpack(Tensor()), InvalidArgument, "undefined");
}

TEST(DLPack, RoundTripsAnyTensorAtItsAddress) {
  constexpr std::array<int, 10> kCodes = {2, 2, 2, 4, 1, 0, 0, 0, 0, 6};
  Random random(1);
  const int64_t before = memory::totalCount();
  for (int round = 0; round < 200; ++round) {
    const auto dtype = intern<DType>(round % 10);
    const Tensor tensor = any_tensor(random, dtype);
    DLManagedTensor* managed = to_dlpack(tensor);
    EXPECT_EQ(managed->dl_tensor.dtype.code, kCodes[ordinal(dtype)]);
    EXPECT_EQ(managed->dl_tensor.dtype.bits, 8 * element_size(dtype));
    EXPECT_EQ(managed->dl_tensor.data, tensor.numel() > 0 ? tensor.const_data_ptr() : nullptr);
    const Tensor back = from_dlpack(managed);
    EXPECT_TRUE(near(back, tensor));
    EXPECT_EQ(back.strides(), tensor.strides());
  }
  EXPECT_EQ(memory::totalCount(), before);
}

TEST(DLPack, ExportsReadOnlyAsACopyOrAsAFlag) {
  const std::array<float, 2> numbers = {1, 2};
  const Tensor constant = Tensor::from_blob(numbers.data(), 2);
  const Tensor copy = from_dlpack(to_dlpack(constant));
  EXPECT_NE(copy.data_ptr(), numbers.data());
  EXPECT_THAT(values_of(copy), ElementsAre(1, 2));

  for (const Tensor& tensor : {constant, copy}) {
    DLManagedTensorVersioned* managed = to_dlpack_versioned(tensor);
    EXPECT_EQ(managed->version.major, 1);
    EXPECT_EQ(managed->flags, tensor.is_read_only() ? 1 : 0);
    const Tensor back = from_dlpack(managed);
    EXPECT_EQ(back.const_data_ptr(), tensor.const_data_ptr());
    EXPECT_EQ(back.is_read_only(), tensor.is_read_only());
  }
}

TEST(DLPack, TakesALaterMinorVersionButNoOtherMajorOne) {
  Foreign<DLManagedTensorVersioned> foreign;
  foreign.managed.version = {1, 99};
  EXPECT_EQ(from_dlpack(&foreign.managed).data_ptr(), foreign.numbers.data());
  EXPECT_EQ(foreign.deleted, 1);

  // Only the fields up to the deleter can be read.
  foreign.managed.version = {2, 0};
  const auto* bytes = reinterpret_cast<const uint8_t*>(&foreign.managed);
  const Tensor start = fenced(Tensor::from_blob(bytes, offsetof(DLManagedTensorVersioned, flags)));
  EXPECT_THROW(from_dlpack(static_cast<DLManagedTensorVersioned*>(start.data_ptr())), InvalidArgument);
  EXPECT_EQ(foreign.deleted, 2);
}

}  // namespace
}  // namespace tenon::test
