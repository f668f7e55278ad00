#include <cuda_runtime_api.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "cuda/driver.hpp"

namespace tenon::test::driver {
namespace {

void check(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}

std::int64_t count_kernels(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) check(cudaGraphGetNodes(graph, nodes.data(), &count));
  std::int64_t kernels = 0;
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(node, &type));
    kernels += type == cudaGraphNodeTypeKernel ? 1 : 0;
  }
  return kernels;
}

}  // namespace

CUstream_st* create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void destroy_stream(CUstream_st* stream) { check(cudaStreamDestroy(stream)); }

void begin_capture(CUstream_st* stream) { check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); }

Graph end_capture(CUstream_st* stream) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  const std::int64_t kernels = count_kernels(graph);
  cudaGraphExec_t made = nullptr;
  check(cudaGraphInstantiate(&made, graph, 0));
  check(cudaGraphDestroy(graph));
  const std::shared_ptr<CUgraphExec_st> executable(made, cudaGraphExecDestroy);
  return {[executable, stream] { check(cudaGraphLaunch(executable.get(), stream)); }, kernels};
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device));
  return device;
}

}  // namespace tenon::test::driver
