#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tenon/containers/error.hpp"
#include "tenon/io/state_dict.hpp"

namespace tenon {

struct SafetensorsInfo {
  Metadata metadata;
  /// Name to dtype, as the file spells it, where tenon lacks the dtype.
  std::map<std::string, std::string> skipped;
};

/// Maps the file, which must not be changed in place while its tensors live. Writing to a tensor never changes the
/// file. A dtype that tenon lacks is a FileError, unless `info` is there to record what was skipped.
TENON_API StateDict load_safetensors(const std::filesystem::path& path, SafetensorsInfo* info = nullptr);

/// Takes any strides and device. If it throws, what was at `path` is untouched.
TENON_API void save_safetensors(const std::filesystem::path& path, const StateDict& tensors,
                                const Metadata& metadata = {});

}  // namespace tenon
