#include "fuzzing.hpp"
#include "tenon/io/safetensors.hpp"

namespace tenon::fuzz {
namespace {

void load(std::string_view file) {
  SafetensorsInfo info;
  StateDict tensors;
  try {
    tensors = load_safetensors(file_of(file), &info);
  } catch (const FileError&) {
    return;
  }
  std::uint64_t covered = 0;
  std::memcpy(&covered, file.data(), sizeof covered);
  covered += sizeof covered;
  const std::string_view data = file.substr(covered);
  for (const auto& [name, tensor] : tensors) {
    require(data.contains(bytes_of(tensor)), "a tensor's bytes come from the data");
    require(!info.skipped.contains(name), "no tensor is both loaded and skipped");
    covered += static_cast<std::uint64_t>(tensor.nbytes());
  }
  require(info.skipped.empty() ? covered == file.size() : covered <= file.size(), "the tensors tile the file");
}

}  // namespace
}  // namespace tenon::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  std::string file(data, size);
  tenon::fuzz::load(file);

  // Most mutations of the JSON change its length, so try again with a length that ends at the last brace.
  std::uint64_t length = file.rfind('}') + 1;
  if (length > sizeof length) {
    length -= sizeof length;
    std::memcpy(file.data(), &length, sizeof length);
    tenon::fuzz::load(file);
  }
  return 0;
}
