// The Python dictionary at the start of an npy file.
#pragma once

#include <bit>
#include <string>
#include <string_view>

#include "io/file.hpp"
#include "tenon/containers/list.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon::io {

struct NpyHeader {
  DType dtype = DType::kFloat32;
  std::endian order = std::endian::little;
  bool fortran_order = false;
  Dims shape;
};

/// The shape has at most Tensor::kMaxRank sizes, and none is negative.
NpyHeader parse_npy_header(const FileErrors& errors, std::string_view text);

/// Without padding. The dtype is not kBFloat16.
std::string format_npy_header(const NpyHeader& header);

}  // namespace tenon::io
