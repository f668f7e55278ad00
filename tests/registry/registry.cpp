#include "registry/registry.hpp"

#include <nlohmann/json.hpp>

#include <map>

namespace tenon::registry {
namespace {

std::map<std::string, Prepare>& operators() {
  static std::map<std::string, Prepare> all;
  return all;
}

template <class T>
T read(const nlohmann::json& json, const std::string& key, const T& fallback = {}) {
  return Options(json).has(key) ? json.at(key).get<T>() : fallback;
}

}  // namespace

bool Options::has(const std::string& key) const { return json_->contains(key) && !json_->at(key).is_null(); }
bool Options::flag(const std::string& key, bool fallback) const { return read(*json_, key, fallback); }
std::int64_t Options::integer(const std::string& key, std::int64_t fallback) const {
  return read(*json_, key, fallback);
}
double Options::number(const std::string& key, double fallback) const { return read(*json_, key, fallback); }
std::string Options::text(const std::string& key, const std::string& fallback) const {
  return read(*json_, key, fallback);
}
Dims Options::integers(const std::string& key) const { return read<std::vector<std::int64_t>>(*json_, key); }
List<double> Options::numbers(const std::string& key) const { return read<std::vector<double>>(*json_, key); }
std::vector<std::string> Options::texts(const std::string& key) const {
  return read<std::vector<std::string>>(*json_, key);
}

Operator::Operator(const char* name, Prepare prepare) noexcept { operators().emplace(name, prepare); }

Call prepare(const std::string& name, const Tensors& inputs, const Options& options) {
  const auto found = operators().find(name);
  if (found == operators().end()) throw InvalidArgument("no operator is registered as " + name);
  return found->second(inputs, options);
}

}  // namespace tenon::registry
