// Memory, devices, streams and graphs.
#include <thread>

#include "cuda/driver.hpp"
#include "cuda/suite.hpp"
#include "reference/recurrent.hpp"
#include "tenon/io/dlpack.hpp"
#include "tenon/ops/embedding.hpp"
#include "tenon/ops/fake_quant.hpp"
#include "tenon/ops/linear.hpp"
#include "tenon/ops/preprocess.hpp"
#include "tenon/ops/recurrent.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon::test {
namespace {

/// A new stream, which is the thread's while this lives.
class OwnStream {
 public:
  OwnStream() = default;
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { driver::destroy_stream(stream_); }

  template <class Work>
  driver::Graph capture(const Work& work) const {
    driver::begin_capture(stream_);
    EXPECT_NO_THROW(work());
    return driver::end_capture(stream_);
  }

 private:
  CUstream_st* stream_ = driver::create_stream();
  gpu::StreamGuard guard_{stream_};
};

TEST_F(Cuda, DeviceMemoryIsCountedAndBudgeted) {
  const int64_t before = memory::totalBytes();
  const Tensor tensor = Tensor::empty(1000, DType::kFloat32, kCUDA);
  EXPECT_EQ(memory::totalBytes(), before + 4000);
  memory::maxBytes(before + 5000);
  EXPECT_ERROR(tensor.clone(), OutOfMemory, "maxBytes");
  memory::maxBytes(0);
  memory::deallocateReferences();
  EXPECT_EQ(memory::totalBytes(), before + 4000);
}

TEST_F(Cuda, RunningOutOfMemoryLeavesTheDeviceUsable) {
  EXPECT_ERROR(Tensor::empty(int64_t{1} << 42U, DType::kUInt8, kCUDA), OutOfMemory, "cuda:0 refused");
  EXPECT_EQ(Tensor::of({1, 2}).to(kCUDA).at<int>({1}), 2);
}

TEST_F(Cuda, MixingDevicesNamesTheArguments) {
  const Tensor table = Tensor::zeros({2, 2}, DType::kFloat32, kCUDA);
  EXPECT_ERROR(embedding(table, Tensor::of({0})), DeviceError, "weight is on cuda:0, but indices is on cpu");
  EXPECT_ERROR(embedding_out(Tensor::empty({1, 2}), table, Tensor::of({0}).to(kCUDA)), DeviceError, "out is on cpu");
  EXPECT_ERROR(Linear({{"weight", table}}).forward(table), DeviceError, "input is on cuda:0, but the layer is on cpu");
  EXPECT_ERROR(table.to(Device{DeviceType::kCUDA, 1000}), DeviceError, "cuda:1000");
}

TEST_F(Cuda, ASecondDeviceLeavesTheCurrentOneAlone) {
  if (gpu::device_count() < 2) GTEST_SKIP() << "there is one device";
  constexpr Device kSecond{DeviceType::kCUDA, 1};
  const Tensor image = random_tensor(random, {1, 2, 4, 4});
  const auto run = [&](Device device) {
    const Tensor large = interpolate(image.to(device), kBilinear, {.size = {4, 8}});
    return Linear({{"weight", image.reshape({4, 8})}}, {}, device).forward(large);
  };
  EXPECT_EQ(run(kSecond).device(), kSecond);
  for (const Device device : {kCUDA, kSecond}) EXPECT_TRUE(near(run(device).to(kCPU), run(kCPU), 1e-5));
  EXPECT_EQ(driver::current_device(), 0);
  EXPECT_ERROR(embedding(image.reshape({4, 8}).to(kSecond), Tensor::of({0}).to(kCUDA)), DeviceError, "cuda:1");
  embedding(image.reshape({4, 8}).to(kSecond), Tensor::of({4}).to(kSecond));
  EXPECT_ERROR(gpu::synchronize(), OutOfRange, "is 4");
}

TEST_F(Cuda, DlpackSharesDeviceMemory) {
  const Tensor host = random_tensor(random, {3, 5});
  const Tensor shared = from_dlpack(to_dlpack(host.to(kCUDA).permute({1, 0})));
  EXPECT_EQ(shared.device(), kCUDA);
  EXPECT_EQ(from_dlpack(to_dlpack(shared)).const_data_ptr(), shared.const_data_ptr());
  EXPECT_TRUE(near(shared.contiguous().to(kCPU), host.permute({1, 0})));
}

TEST_F(Cuda, ATensorMayOutliveItsStreamAndItsThread) {
  const Tensor host = random_tensor(random, 500);
  Tensors results;
  std::thread([&] {
    const OwnStream stream;
    const Tensor input = host.to(kCUDA);
    for (int i = 0; i < 100; ++i) results.push_back(input.to(DType::kFloat64));
  }).join();
  results.resize(1);  // while the work that writes them may be pending
  gpu::synchronize();
  EXPECT_TRUE(near(results[0].to(kCPU), host.to(DType::kFloat64)));
}

TEST_F(Cuda, GuardsNest) {
  const OwnStream outer;
  const Tensor tensor = Tensor::of({1.0F, 2.0F}).to(kCUDA);
  const driver::Graph graph = outer.capture([&] {
    {
      const gpu::StreamGuard inner(nullptr);
    }
    tensor.copy_(Tensor::of({5.0F}));
  });
  EXPECT_EQ(tensor.at<float>({1}), 2);
  graph.replay();
  EXPECT_EQ(tensor.at<float>({1}), 5);
}

TEST_F(Cuda, AGraphReplaysEveryFamilyOnNewData) {
  const StateDict weights = reference::random_parameters(random, {true, 4, 4, 0, 2, 2});
  const Tensor indices = random_tensor(random, {3, 4}, DType::kInt64, 0, 6);
  const auto pipeline = [&](Device device) {
    return
        [lstm = LSTM(weights, {.device = device}), bags = indices.to(device)](const Tensor& out, const Tensor& image) {
          const Tensor batch = preprocess({image, image.slice(0, 0, 5)}, {.size = 2}).reshape({6, 4});
          const Tensor table = fake_quant_with_min_max_args(batch, {});
          const auto pooled = embedding_bag(table, bags, {}, kMean);
          const Tensor rows = embedding_bag_backward(pooled.get0(), pooled, bags, 6, kMean);
          const PackedSequence packed = pack_sequence({rows.slice(0, 0, 2), rows.slice(0, 2, 6)});
          out.copy_(pad_packed_sequence(lstm.forward_with_packed_input(packed).get0()).get0());
        };
  };
  const OwnStream stream;
  const auto on_gpu = pipeline(kCUDA);
  const Tensor image = Tensor::zeros({7, 6, 3}, DType::kUInt8, kCUDA);
  const Tensor out = Tensor::empty({4, 2, 8}, DType::kFloat32, kCUDA);
  on_gpu(out, image);
  const driver::Graph graph = stream.capture([&] { on_gpu(out, image); });
  for (int round = 0; round < 3; ++round) {
    const Tensor pixels = random_tensor(random, image.sizes(), DType::kUInt8, 0, 256);
    const Tensor expected = Tensor::empty(out.sizes());
    pipeline(kCPU)(expected, pixels);
    image.copy_(pixels);
    graph.replay();
    EXPECT_TRUE(near(out.to(kCPU), expected, 1e-5));
  }
}

TEST_F(Cuda, ACapturedPlanSurvivesTheCache) {
  const OwnStream stream;
  const Tensor host = random_tensor(random, {1, 1, 3, 5});
  const Tensor input = host.to(kCUDA);
  const Tensor out = interpolate(input, kBicubic, {.size = 6});
  const driver::Graph graph = stream.capture([&] { interpolate_out(out, input, kBicubic, {.size = 6}); });
  for (int64_t width = 7; width < 400; ++width) interpolate(input, kBicubic, {.size = {1, width}});
  memory::deallocateReferences();
  out.copy_(Tensor::zeros({}));
  graph.replay();
  EXPECT_TRUE(near(out.to(kCPU), interpolate(host, kBicubic, {.size = 6}), 1e-5));
}

TEST_F(Cuda, AListIsOneLaunchAfterItsTable) {
  const OwnStream stream;
  Tensors images;
  for (int64_t size = 5; size < 15; ++size) images.push_back(Tensor::zeros({size, 9, 3}, DType::kUInt8, kCUDA));
  const Tensor out = preprocess(images, {.letterbox = 8});
  // In a graph the table of images travels as a kernel too.
  EXPECT_EQ(stream.capture([&] { preprocess_out(out, images, {.letterbox = 8}); }).kernels, 2);
  EXPECT_EQ(stream.capture([&] { preprocess_out(out.slice(0, 0, 1), images[0], {.letterbox = 8}); }).kernels, 1);
}

TEST_F(Cuda, WhatACaptureCannotHoldIsRefusedWithoutSpoilingIt) {
  const OwnStream stream;
  const Tensor tensor = Tensor::zeros({1, 1, 2, 2}, DType::kFloat32, kCUDA);
  Tensor dropped = tensor.clone();
  const driver::Graph graph = stream.capture([&] {
    EXPECT_ERROR(interpolate(tensor, kBilinear, {.size = {41, 43}}), DeviceError, "not warm");
    EXPECT_ERROR(tensor.to(kCPU), DeviceError, "cannot be captured");
    EXPECT_ERROR(tensor.copy_(Tensor::zeros({2, 2})), DeviceError, "cannot be captured");
    EXPECT_ERROR(gpu::synchronize(), DeviceError, "cannot be captured");
    dropped = {};
    memory::deallocateReferences();
    tensor.copy_(Tensor::of({3.0F}));
  });
  graph.replay();
  EXPECT_THAT(values_of(tensor.to(kCPU)), testing::Each(3));
}

TEST_F(Cuda, AReplayNotesFaultsToo) {
  const OwnStream stream;
  const Tensor table = Tensor::zeros({2, 2}, DType::kFloat32, kCUDA);
  const Tensor index = Tensor::of({1}).to(kCUDA);
  const Tensor out = embedding(table, index);
  const driver::Graph graph = stream.capture([&] { embedding_out(out, table, index); });
  index.copy_(Tensor::of({2}));
  graph.replay();
  EXPECT_ERROR(gpu::synchronize(), OutOfRange, "embedding_out: element 0 of indices is 2");
}

}  // namespace
}  // namespace tenon::test
