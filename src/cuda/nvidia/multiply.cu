// Products, by cuBLASLt, which adds the bias as it stores.
#include <algorithm>
#include <cstdint>

#include "cuda/nvidia/status.hpp"

namespace tenon::cuda::runtime {
namespace {

constinit OnePerDevice<cublasLtHandle_t> handles{};

Status create_handle(int /*device*/, cublasLtHandle_t& handle) {
  TENON_TRY(cublasLtCreate, &handle);
  return {};
}

template <class T>
cublasStatus_t describe(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute, T value) {
  return cublasLtMatmulDescSetAttribute(product, attribute, &value, sizeof(value));
}

template <class T>
cublasStatus_t prefer(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute, T value) {
  return cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof(value));
}

/// In bytes, up to the widest access.
std::uint32_t alignment_of(const float* data) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(data) | 16U;
  return static_cast<std::uint32_t>(bits & (~bits + 1));
}

}  // namespace

Status multiply(Stream stream, const Product& product, void* workspace) {
  cublasLtHandle_t handle = nullptr;
  TENON_TRY(shared_handle, handles, create_handle, cublasLtDestroy, handle);

  // cuBLAS is column-major, so it is asked for out^T = weights input^T. Pedantic is true f32, whatever the environment
  // asks for.
  cublasLtMatmulDescOpaque_t operation;
  TENON_TRY(cublasLtMatmulDescInit, &operation, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F);
  TENON_TRY(describe, &operation, CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  if (product.bias != nullptr) {
    TENON_TRY(describe, &operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    TENON_TRY(describe, &operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
  }
  cublasLtMatrixLayoutOpaque_t weights;
  cublasLtMatrixLayoutOpaque_t input;
  cublasLtMatrixLayoutOpaque_t out;
  TENON_TRY(cublasLtMatrixLayoutInit, &weights, CUDA_R_32F, product.depth, product.columns, product.depth);
  TENON_TRY(cublasLtMatrixLayoutInit, &input, CUDA_R_32F, product.depth, product.rows, product.input_stride);
  TENON_TRY(cublasLtMatrixLayoutInit, &out, CUDA_R_32F, product.columns, product.rows, product.columns);

  cublasLtMatmulPreferenceOpaque_t preference;
  const std::uint32_t out_alignment = std::min(alignment_of(product.out), alignment_of(product.bias));
  TENON_TRY(cublasLtMatmulPreferenceInit, &preference);
  TENON_TRY(prefer, &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kProductWorkspaceBytes);
  TENON_TRY(prefer, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(product.weights));
  TENON_TRY(prefer, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(product.input));
  TENON_TRY(prefer, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, out_alignment);
  TENON_TRY(prefer, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, out_alignment);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  TENON_TRY(cublasLtMatmulAlgoGetHeuristic, handle, &operation, &weights, &input, &out, &out, &preference, 1, &best,
            &found);
  if (found == 0) return {"cublasLtMatmulAlgoGetHeuristic", "no kernel takes these sizes"};

  const float one = 1;
  const float zero = 0;
  TENON_TRY(cublasLtMatmul, handle, &operation, &one, product.weights, &weights, product.input, &input, &zero,
            product.out, &out, product.out, &out, &best.algo, workspace, kProductWorkspaceBytes, stream);
  return {};
}

}  // namespace tenon::cuda::runtime
