#include "tenon/io/safetensors.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <optional>
#include <vector>

#include "core/check.hpp"
#include "core/layout.hpp"
#include "io/input_file.hpp"
#include "io/output_file.hpp"
#include "io/safetensors_header.hpp"

namespace tenon {
namespace {

using detail::quote;
using io::FileErrors;
using io::SafetensorsEntry;

constexpr int64_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kLongestHeader = 100'000'000;

struct FileDType {
  std::string_view name;
  int bits;
  std::optional<DType> dtype = {};
};

// Those that tenon lacks are here so that their spans can be checked.
constexpr std::array<FileDType, 22> kFileDTypes = {{
    {"F32", 32, DType::kFloat32},
    {"F64", 64, DType::kFloat64},
    {"F16", 16, DType::kFloat16},
    {"BF16", 16, DType::kBFloat16},
    {"U8", 8, DType::kUInt8},
    {"I8", 8, DType::kInt8},
    {"I16", 16, DType::kInt16},
    {"I32", 32, DType::kInt32},
    {"I64", 64, DType::kInt64},
    {"BOOL", 8, DType::kBool},
    {"U16", 16},
    {"U32", 32},
    {"U64", 64},
    {"C64", 64},
    {"F8_E4M3", 8},
    {"F8_E4M3FNUZ", 8},
    {"F8_E5M2", 8},
    {"F8_E5M2FNUZ", 8},
    {"F8_E8M0", 8},
    {"F6_E2M3", 6},
    {"F6_E3M2", 6},
    {"F4", 4},
}};

/// With 0 bits for a name that is not known.
FileDType file_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kFileDTypes, name, &FileDType::name);
  return found != kFileDTypes.end() ? *found : FileDType{name, 0};
}

std::string_view name_in_file(DType dtype) { return std::ranges::find(kFileDTypes, dtype, &FileDType::dtype)->name; }

int64_t header_length(const FileErrors& errors, const io::InputFile& file) {
  if (file.size() < kLengthBytes) errors.refuse("it has {} bytes, too few for a header's length", file.size());
  const std::string start = file.read_text(0, kLengthBytes);
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  if (length > kLongestHeader) {
    errors.refuse("the header claims {} bytes, above the limit of {}{}", length, kLongestHeader,
                  io::mistaken_format(start));
  }
  if (std::cmp_greater(length, file.size() - kLengthBytes)) {
    errors.refuse("it is cut short: the header claims {} bytes, but {} follow", length, file.size() - kLengthBytes);
  }
  return static_cast<int64_t>(length);
}

io::SafetensorsHeader read_header(const FileErrors& errors, const io::InputFile& file, int64_t length) {
  try {
    return io::parse_safetensors_header(errors, file.read_text(kLengthBytes, length));
  } catch (const std::bad_alloc&) {
    errors.cannot("read the header", ENOMEM);
  }
}

void check_span(const FileErrors& errors, const SafetensorsEntry& entry) {
  const FileDType type = file_dtype(entry.dtype);
  const int64_t bytes = entry.offsets[1] - entry.offsets[0];
  if (bytes < 0) errors.refuse("the data_offsets {} of tensor {} run backwards", entry.offsets, quote(entry.name));
  if (type.bits == 0) return;
  __extension__ __int128 bits = type.bits;
  try {
    bits *= checked_numel("shape", entry.shape, type.dtype.value_or(DType::kUInt8));
  } catch (const InvalidArgument& error) {
    errors.refuse("tensor {}: {}", quote(entry.name), error.what());
  }
  if (bits % 8 != 0 || bits / 8 != bytes) {
    errors.refuse("tensor {} spans {} bytes, which is not shape {} of {}", quote(entry.name), bytes, entry.shape,
                  type.name);
  }
}

/// Each byte of the data belongs to exactly one tensor.
void check_tiling(const FileErrors& errors, const std::vector<SafetensorsEntry>& entries, int64_t data_bytes) {
  std::vector<std::tuple<int64_t, int64_t, const std::string*>> spans;
  spans.reserve(entries.size());
  for (const SafetensorsEntry& entry : entries) spans.emplace_back(entry.offsets[0], entry.offsets[1], &entry.name);
  std::ranges::sort(spans);
  int64_t covered = 0;
  for (const auto& [begin, end, name] : spans) {
    if (begin != covered) {
      errors.refuse("tensor {} starts at offset {}, not {}, and so {}", quote(*name), begin, covered,
                    begin < covered ? "overlaps another" : "leaves a gap");
    }
    covered = end;
  }
  if (covered != data_bytes) {
    errors.refuse("it is {}: the tensors claim {} bytes, but {} follow the header",
                  covered > data_bytes ? "cut short" : "too long", covered, data_bytes);
  }
}

/// Refuses repeated names, and gives the entries that tenon has no dtype for.
std::map<std::string, std::string> check_names(const FileErrors& errors, const std::vector<SafetensorsEntry>& entries) {
  std::vector<std::string_view> names;
  names.reserve(entries.size());
  std::map<std::string, std::string> lacking;
  for (const SafetensorsEntry& entry : entries) {
    names.emplace_back(entry.name);
    if (!file_dtype(entry.dtype).dtype) lacking.emplace(entry.name, entry.dtype);
  }
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    errors.refuse("tensor {} appears twice", quote(*twice));
  }
  return lacking;
}

void check_header_fits(std::uint64_t bytes) {
  if (bytes > kLongestHeader) {
    fail("save_safetensors", "the header needs at least {} bytes, above the limit of {}", bytes, kLongestHeader);
  }
}

}  // namespace

StateDict load_safetensors(const std::filesystem::path& path, SafetensorsInfo* info) {
  const FileErrors errors("load_safetensors", path);
  const io::InputFile file(errors, path);
  const int64_t length = header_length(errors, file);
  const int64_t data_start = kLengthBytes + length;
  auto [entries, metadata] = read_header(errors, file, length);

  auto skipped = check_names(errors, entries);
  for (const SafetensorsEntry& entry : entries) check_span(errors, entry);
  check_tiling(errors, entries, file.size() - data_start);
  if (info == nullptr && !skipped.empty()) {
    errors.refuse("tensor {} has dtype {}, which tenon lacks; pass a SafetensorsInfo to load the others",
                  quote(skipped.begin()->first), quote(skipped.begin()->second));
  }

  const Pointer<std::byte> mapping = file.map();
  StateDict tensors;
  for (SafetensorsEntry& entry : entries) {
    const std::optional<DType> dtype = file_dtype(entry.dtype).dtype;
    if (!dtype) continue;
    const int64_t offset = data_start + entry.offsets[0];
    tensors.emplace_hint(tensors.end(), std::move(entry.name),
                         offset % element_size(*dtype) == 0
                             ? Tensor::from_pointer(mapping.getPointer(offset), entry.shape, {}, *dtype)
                             : file.read_tensor(offset, entry.shape, *dtype));
  }
  if (info != nullptr) *info = {std::move(metadata), std::move(skipped)};
  return tensors;
}

void save_safetensors(const std::filesystem::path& path, const StateDict& tensors, const Metadata& metadata) {
  constexpr std::string_view kFunction = "save_safetensors";
  const FileErrors errors(kFunction, path);
  if (tensors.contains(io::kMetadataKey)) fail(kFunction, "the format reserves the name {}", io::kMetadataKey);

  // The text alone first, so that far too much of it is refused before it is copied.
  std::uint64_t text_bytes = 0;
  for (const auto& [key, value] : metadata) text_bytes += key.size() + value.size();
  for (const auto& [name, tensor] : tensors) text_bytes += name.size();
  check_header_fits(text_bytes);

  io::SafetensorsHeader header{{}, metadata};
  header.entries.reserve(tensors.size());
  std::vector<const Tensor*> ordered;
  int64_t end = 0;
  for (const int64_t width : {8, 4, 2, 1}) {  // widest first, which aligns them all
    for (const auto& [name, tensor] : tensors) {
      if (element_size(tensor.dtype()) != width) continue;
      if (!tensor.defined()) fail(kFunction, "{} is an undefined tensor", quote(name));
      const int64_t begin = end;
      if (__builtin_add_overflow(begin, tensor.nbytes(), &end)) errors.cannot("write", EFBIG);
      header.entries.push_back({name, std::string(name_in_file(tensor.dtype())), tensor.sizes(), {begin, end}});
      ordered.push_back(&tensor);
    }
  }

  std::string text = io::format_safetensors_header(header);
  text.resize(static_cast<size_t>(round_up(std::ssize(text), kLengthBytes)), ' ');
  const std::uint64_t length = text.size();
  check_header_fits(length);
  text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  io::replace_file(errors, path, text, ordered);
}

}  // namespace tenon
