// Calls any operator by name, with options from JSON. The peers' vectors, scripts/conform and scripts/compare all
// reach tenon this way.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tenon/core/tensor.hpp"

namespace tenon::registry {

class Options {
 public:
  explicit Options(const nlohmann::json& json) : json_(&json) {}

  /// Whether the key is there and not null.
  bool has(const std::string& key) const;
  bool flag(const std::string& key, bool fallback = false) const;
  std::int64_t integer(const std::string& key, std::int64_t fallback = 0) const;
  double number(const std::string& key, double fallback = 0) const;
  std::string text(const std::string& key, const std::string& fallback = "") const;
  // A missing list is empty.
  Dims integers(const std::string& key) const;
  List<double> numbers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;

 private:
  const nlohmann::json* json_;
};

using Tensors = std::vector<Tensor>;

/// One call, ready to be repeated and timed. It appends its results.
using Call = std::function<void(Tensors& results)>;

/// Does what a user would do once, such as reading options or building a layer.
using Prepare = Call (*)(const Tensors& inputs, const Options& options);

/// Define one at namespace scope for each operator.
struct Operator {
  Operator(const char* name, Prepare prepare) noexcept;
};

Call prepare(const std::string& name, const Tensors& inputs, const Options& options);

/// The allocating call; or, with the option "out", the `_out` form into a destination that is allocated once.
template <class Allocating, class Into>
Call allocating_or_out(const Options& options, const Allocating& allocating, const Into& into) {
  if (!options.flag("out")) return [=](Tensors& results) { results.push_back(allocating()); };
  return [into, out = allocating()](Tensors& results) {
    into(out);
    results.push_back(out);
  };
}

}  // namespace tenon::registry
