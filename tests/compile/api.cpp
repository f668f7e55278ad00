// A program that uses the public names as the docs promise them. It is compiled, and never run.
#include <sstream>
#include <unordered_set>

#include "tenon/fmt.hpp"
#include "tenon/tenon.hpp"

using namespace tenon;
using std::int64_t;

template <class T, class Given>
void is(Given&& /*value*/)
  requires std::same_as<std::remove_cvref_t<Given>, T>
{}

template <class... Es>
constexpr bool kErrors = (std::derived_from<Es, Error> && ...) && (std::constructible_from<Es, const char*> && ...);
static_assert(kErrors<InvalidArgument, OutOfRange, BadAlternative, OutOfMemory, FileError, DeviceError>);
static_assert(std::derived_from<Error, std::runtime_error>);

void variants() {
  constexpr UpsampleMode kMode = kBicubic;
  static_assert(kMode.index() == 3 && kMode.holds<enumtype::kBicubic>() && UpsampleMode() == kNearest);
  InterpolateMode mode = kMode;
  mode.put(kLinear).put(kBilinear).put(kTrilinear).put(kArea).put(kNearestExact).put(kLanczos).put(mode);
  is<enumtype::kNearest>(InterpolateMode::get0(mode));
  is<enumtype::kLanczos>(mode.get7());
  is<enumtype::kLanczos>(InterpolateMode::get7(mode));
  is<enumtype::kLinear>(mode.get<1>());
  is<int>(mode.visit([](auto) { return 0; }));
  is<std::string_view>(EmbeddingBagMode::parse("sum").name());
  is<bool>(std::unordered_set<EmbeddingBagMode>{kSum, kMean, kMax}.empty());
  is<std::string>(Variant<int, std::string>(std::string()).get1());
  std::ostringstream() << mode << Tuple<int, float>() << UffInputOrder::kNC << Dims(1, 2) << fmt::format("{}", mode);
}

void tuples() {
  Tuple<int, float> pair(1, 2.F);
  pair.put(Tuple<int, float>()).get0() = Tuple<int, float>::get0(pair);
  pair.get1() = pair.get<1>();
  const std::tuple<int, float> standard = pair;
  pair = standard;
  auto [first, second] = pair;
  is<bool>(pair == Tuple<int, float>(first, second));
  is<std::size_t>(std::hash<Tuple<int, float>>()(pair));
}

template <class... Enums>
void enums() {
  (is<std::span<const Enums>>(values<Enums>()), ...);
  (is<Enums>(valueOf<Enums>(toString(Enums()))), ...);
  (is<Enums>(intern<Enums>(value(Enums()))), ...);
  (is<std::size_t>(ordinal(Enums())), ...);
  (is<std::string_view>(name(Enums())), ...);
}
template void enums<UffInputOrder, DType, DeviceType, Convention, CropRounding>();

void pointers(float* data) {
  Pointer<float> p = Pointer<float>::allocate(2);
  p = Pointer<float>::of({1.F, 2.F});
  p = Pointer<float>::borrow(data, 2);
  p = Pointer<float>::withDeallocator(data, 2, Deallocator([](void*) {}));
  is<void*>(Pointer<void>(p).address());
  is<bool>(Pointer<float>(Pointer<void>()).isNull());
  p.position(p.position()).limit(p.limit()).put(p.getPointer()).put(1).fill(2.0).getPointer(p.capacity());
  *p = p[1];
  is<float*>(p.operator->());
  is<std::span<float>>(p.asBuffer());
  is<int64_t>(p.referenceCount());
  p.close();
  memory::maxBytes(memory::maxBytes() + memory::totalBytes() + memory::totalCount());
  is<std::string>(memory::formatBytes(memory::parseBytes("1k") + memory::parseBytes("1%", 100)));
}

void tensors(void* data, const float* floats, std::size_t step) {
  const Dims sizes = {step, 3, 1};
  is<bool>(Dims(std::array{1, 2}) == Dims(std::vector<int64_t>(sizes.begin(), sizes.end())));
  is<int64_t>(sizes[sizes.size() - 1] + *sizes.data());
  static_assert(!std::constructible_from<Dims, float> && kCUDA == Device{DeviceType::kCUDA, 0});
  Tensor x = Tensor::empty(224);
  x = Tensor::zeros({1, 2}, DType::kBFloat16, kCPU);
  x = Tensor::of({1.F, 2.F});
  x = Tensor::from_blob(data, sizes, {}, DType::kInt8, kCPU, [](void*) {});
  x = Tensor::from_blob(static_cast<const void*>(data), sizes, {3, 1, 1}, DType::kBool, kCPU);
  x = Tensor::from_blob(floats, sizes);
  x = Tensor::from_blob(x.data_ptr(), x.sizes(), x.strides(), x.dtype(), x.device());
  is<bool>(x.defined() && x.is_contiguous() && x.size(-1) + x.dim() == x.numel());
  is<const void*>(x.const_data_ptr());
  is<std::span<const float>>(x.span<const float>());
  is<float>(x.at<float>({0, 1}));
  x.copy_(x.permute({1, 0}).reshape(-1).unsqueeze(0).select(0, 0).slice(0, 0, 1).slice(0, 0, 4, 2).contiguous());
  is<bool>(allclose(x.clone(), x.to(DType::kFloat16).to(kCUDA)) && allclose(x, x, 1e-3, 1e-4));
}

void exchange(const std::filesystem::path& path) {
  SafetensorsInfo info{Metadata(), {{"name", "F8"}}};
  const StateDict tensors = load_safetensors(path, &info);
  save_safetensors(path, load_safetensors(path));
  save_safetensors(path, tensors, info.metadata);
  save_npy(path, at(tensors, "name"));
  is<Tensor>(from_dlpack(to_dlpack(load_npy(path))));
}

void places(CUstream_st* stream) {
  set_num_threads(get_num_threads());
  is<std::string_view>(cpu_target());
  const ExecutorGuard executor(2, [](int, const std::function<void(int)>&) {});
  const gpu::StreamGuard guard(stream);
  if (gpu::is_available()) gpu::synchronize();
}

void images(const Tensor& x, const std::vector<Tensor>& list) {
  const InterpolateOptions resize{{2, 3}, 0.5, false, false, true, Convention::kTensorFlowV1};
  interpolate_out(interpolate(x, kArea, {.size = 224}), x, kBicubic, {.scale_factor = {2, 0.5}, .antialias = true});
  interpolate_backward_out(interpolate_backward(x, x.sizes(), kLinear, resize), x, {1, 2, 3}, kLinear, resize);
  const Upsample upsample(kNearest, {.scale_factor = 2, .align_corners = false, .recompute_scale_factor = true});
  upsample.forward_out(upsample.forward(x), interpolate(x, upsample.mode(), resize));
  reorder_out(reorder(x, UffInputOrder::kNCHW, UffInputOrder::kNHWC), x, UffInputOrder::kNC, UffInputOrder::kNC);
  const PreprocessOptions options{.input_order = UffInputOrder::kNHWC,
                                  .output_order = UffInputOrder::kNCHW,
                                  .size = 1,
                                  .shortest_edge = 2,
                                  .letterbox = {3, 4},
                                  .crop = 5,
                                  .crop_rounding = CropRounding::kDown,
                                  .pad_multiple = 6,
                                  .pad_centered = false,
                                  .pad_value = 7,
                                  .mode = kBicubic,
                                  .antialias = true,
                                  .convention = Convention::kPillow,
                                  .swap_red_blue = true,
                                  .scale = 8,
                                  .mean = {0.485, 0.456, 0.406},
                                  .stddev = 0.5,
                                  .dtype = DType::kFloat16};
  preprocess_out(preprocess(x, options), x, {});
  preprocess_out(preprocess(list, options), list, options);
  preprocess_out(preprocess({x, x}, options), {x, x}, options);
  is<Tensor>(preprocess({x}, options));
  const auto [top, left, height, width, out_height, out_width] = placement({480, 640}, options);
  is<Placement>(Placement{top, left, height, width, out_height, out_width});
}

template <class Op>
typename Op::Attrs attrs() {
  static_assert(!std::constructible_from<typename Op::Attrs, int>);
  const typename Op::Attrs built = Op::NumBits(4).NarrowRange(true);
  return Op::NarrowRange(built.narrow_range_).NumBits(built.num_bits_);
}

void fake_quant(const Tensor& x) {
  const auto range = FakeQuantWithMinMaxArgs::Min(-1).Max(1);
  const auto gradient_range = FakeQuantWithMinMaxArgsGradient::Max(range.max_).Min(range.min_);
  fake_quant_with_min_max_args_out(fake_quant_with_min_max_args(x), fake_quant_with_min_max_args(x, range),
                                   attrs<FakeQuantWithMinMaxArgs>());
  fake_quant_with_min_max_args_gradient_out(fake_quant_with_min_max_args_gradient(x, x), x,
                                            fake_quant_with_min_max_args_gradient(x, x, gradient_range));
  fake_quant_with_min_max_vars_out(fake_quant_with_min_max_vars(x, x, x), x, x,
                                   fake_quant_with_min_max_vars(x, x, x, attrs<FakeQuantWithMinMaxVars>()));
  fake_quant_with_min_max_vars_per_channel_out(
      fake_quant_with_min_max_vars_per_channel(x, x, x), x, x,
      fake_quant_with_min_max_vars_per_channel(x, x, x, attrs<FakeQuantWithMinMaxVarsPerChannel>()));
  T_TensorTensorTensor_T gradients = fake_quant_with_min_max_vars_gradient(x, x, x, x);
  gradients = fake_quant_with_min_max_vars_gradient(x, x, x, x, attrs<FakeQuantWithMinMaxVarsGradient>());
  gradients = fake_quant_with_min_max_vars_per_channel_gradient(x, x, x, x);
  gradients =
      fake_quant_with_min_max_vars_per_channel_gradient(x, x, x, x, attrs<FakeQuantWithMinMaxVarsPerChannelGradient>());
}

void embeddings(const Tensor& x) {
  embedding_out(embedding(x, x), x, x);
  const EmbeddingBagOptions options{
      .per_sample_weights = x, .include_last_offset = true, .padding_idx = 0, .scale_grad_by_freq = true};
  const T_TensorTensorTensorTensor_T forward = embedding_bag(x, x, {}, kSum);
  embedding_bag_out(embedding_bag(x, x, x, kMean, options).get3(), x, x, x, kMax);
  embedding_bag_backward_out(embedding_bag_backward(x, forward, x, 9, kSum), x, forward, x, 9, kSum, options);
}

void sequences(const Tensor& x, const std::vector<Tensor>& list, const StateDict& weights) {
  PackedSequence packed(x, x);
  packed = PackedSequence(packed.data(), packed.batch_sizes(), packed.sorted_indices(), packed.unsorted_indices());
  packed = pack_padded_sequence(pad_sequence(list), x, {.batch_first = true, .enforce_sorted = true});
  packed = pack_sequence(unpack_sequence(pack_sequence({x, pad_sequence({x, x})})));
  is<T_TensorTensor_T>(pad_packed_sequence(packed, {.batch_first = true, .padding_value = 1, .total_length = 9}));

  const LSTM lstm(weights, {.prefix = "lstm.", .batch_first = true, .device = kCPU});
  is<T_PackedSequenceT_TensorTensor_T_T>(lstm.forward_with_packed_input(PackedSequence(), {x, x}));
  is<T_TensorT_TensorTensor_T_T>(lstm.forward(x, lstm.zero_state(2)));
  static_assert(std::same_as<decltype(lstm.forward(x).get1().get0()), Tensor>);  // so that it cannot dangle
  lstm.step_out(x, x, lstm.zero_state());
  is<bool>(lstm.input_size() + lstm.hidden_size() + lstm.proj_size() + lstm.num_layers() > 0 && lstm.bidirectional());
  const GRU gru(weights);
  is<T_PackedSequenceTensor_T>(gru.forward_with_packed_input(packed));
  gru.step_out(gru.forward(x, x).get1(), x, gru.zero_state());
  Linear(weights, "head.", kCPU).forward_out(Linear(weights).forward(x), x);
}
