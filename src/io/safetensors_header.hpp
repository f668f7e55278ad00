// The JSON of a safetensors file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.hpp"
#include "tenon/containers/list.hpp"
#include "tenon/io/state_dict.hpp"

namespace tenon::io {

inline constexpr std::string_view kMetadataKey = "__metadata__";

struct SafetensorsEntry {
  std::string name;
  std::string dtype;
  Dims shape;
  Dims offsets;  // the begin and the end, in bytes from the end of the header
};

struct SafetensorsHeader {
  std::vector<SafetensorsEntry> entries;
  Metadata metadata;
};

/// Checks the form alone: each entry has a dtype, at most Tensor::kMaxRank sizes and two offsets, and none is negative.
SafetensorsHeader parse_safetensors_header(const FileErrors& errors, std::string text);

/// Throws InvalidArgument if some text is not UTF-8.
std::string format_safetensors_header(const SafetensorsHeader& header);

}  // namespace tenon::io
