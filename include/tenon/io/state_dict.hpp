#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "tenon/containers/error.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {

/// A model's tensors by name, as from PyTorch's `state_dict()`.
using StateDict = std::map<std::string, Tensor, std::less<>>;
using Metadata = std::map<std::string, std::string>;

/// Throws OutOfRange, with the most similar names, if there is no such tensor.
TENON_API const Tensor& at(const StateDict& tensors, std::string_view name);
inline Tensor at(const StateDict&& tensors, std::string_view name) { return at(std::as_const(tensors), name); }

}  // namespace tenon
