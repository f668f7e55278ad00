#include "fuzzing.hpp"
#include "tenon/io/npy.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace tenon;
  try {
    const Tensor tensor = load_npy(fuzz::file_of({data, size}));
    fuzz::require(fuzz::bytes_of(tensor).size() < size, "the array is smaller than its file");
  } catch (const FileError&) {
    return 0;  // the one right way to refuse
  }
  return 0;
}
