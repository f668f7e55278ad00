// Replays the cases in data/*.jsonl, which `scripts/conform --write-vectors` recorded from the real peers.
#include <nlohmann/json.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "registry/registry.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

/// The environment names it for a program that was built on another machine.
std::filesystem::path data_folder() {
  const char* moved = std::getenv("TENON_TEST_DATA");
  return moved != nullptr ? moved : TENON_TEST_DATA;
}

Tensor read_tensor(const nlohmann::json& json) {
  if (json.is_null()) return {};
  const auto dtype = valueOf<DType>(json.at("dtype").get<std::string>());
  const Dims sizes = json.at("sizes").get<std::vector<int64_t>>();
  std::vector<double> values;
  for (const nlohmann::json& value : json.at("values")) {
    values.push_back(value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>());
  }
  const auto bytes = Pointer<std::byte>::allocate(static_cast<int64_t>(values.size()) * element_size(dtype));
  Tensor tensor = Tensor::from_pointer(bytes, sizes, json.at("strides").get<std::vector<int64_t>>(), dtype);
  assign(tensor, values);
  return tensor;
}

std::vector<std::string> families() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(data_folder())) {
    if (entry.path().extension() == ".jsonl") names.push_back(entry.path().stem());
  }
  return names;
}

using PeerVectors = testing::TestWithParam<std::tuple<std::string, Device>>;

TEST_P(PeerVectors, Match) {
  const auto& [family, device] = GetParam();
  if (device != kCPU && !gpu::is_available()) GTEST_SKIP() << kNoGpu;
  std::ifstream file(data_folder() / (family + ".jsonl"));
  int line_number = 0;
  for (std::string line; std::getline(file, line);) {
    const auto record = nlohmann::json::parse(line);
    SCOPED_TRACE(testing::Message() << "line " << ++line_number << ": " << record.at("group") << record.at("options"));
    registry::Tensors inputs;
    for (const nlohmann::json& input : record.at("inputs")) inputs.push_back(mirrored(read_tensor(input), device));
    registry::Tensors results;
    registry::prepare(record.at("operator"), inputs, registry::Options(record.at("options")))(results);
    const nlohmann::json& expected = record.at("expected");
    ASSERT_GE(results.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      if (expected[i].is_null()) continue;
      EXPECT_TRUE(near(on_host(results[i]), read_tensor(expected[i]), record.at("bounds")[i])) << "result " << i;
    }
  }
  EXPECT_GT(line_number, 0);
}

INSTANTIATE_TEST_SUITE_P(Each, PeerVectors,
                         testing::Combine(testing::ValuesIn(families()), testing::Values(kCPU, kCUDA)),
                         [](const auto& test) {
                           return std::get<0>(test.param) + (std::get<1>(test.param) == kCPU ? "_cpu" : "_cuda");
                         });

}  // namespace
}  // namespace tenon::test
