#include "io/safetensors_header.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/math.hpp"

namespace tenon::io {
namespace {

using detail::quote;
using nlohmann::json;

constexpr int kDeepestNesting = 128;

[[noreturn]] void refuse_json(const FileErrors& errors, size_t position) {
  errors.refuse("the header is not valid JSON at its byte {}", position);
}

/// Takes the parser's events, so that no tree is built and a fault ends the reading at once.
class HeaderReader {
 public:
  explicit HeaderReader(const FileErrors& errors) : errors_(errors) {}

  SafetensorsHeader take() { return std::move(header_); }

  bool start_object(size_t /*size*/) {
    if (depth_ == 0 || next_ == Next::kEntry || next_ == Next::kMetadata) {
      in_metadata_ = next_ == Next::kMetadata;
      fields_seen_ = 0;
    } else {
      check_ignored();
    }
    return descend();
  }

  bool key(std::string& text) {
    if (depth_ == 1) {
      next_ = text == kMetadataKey ? Next::kMetadata : Next::kEntry;
      if (next_ == Next::kEntry) header_.entries.emplace_back().name = text;
      if (next_ == Next::kMetadata && std::exchange(has_metadata_, true)) errors_.refuse("{} appears twice", text);
    } else if (depth_ == 2 && in_metadata_) {
      next_ = Next::kMetadataValue;
      const auto [place, is_new] = header_.metadata.try_emplace(text);
      if (!is_new) errors_.refuse("metadata key {} appears twice", quote(text));
      metadata_entry_ = &*place;
    } else if (depth_ == 2) {
      next_ = field_named(text);
      if (next_ != Next::kIgnored && has_seen(next_)) errors_.refuse("tensor {} has {} twice", name(), text);
      fields_seen_ |= bit(next_);
    }
    return true;
  }

  bool end_object() {
    if (--depth_ == 1 && !in_metadata_) {
      if (!has_seen(Next::kDType) || !has_seen(Next::kShape) || !has_seen(Next::kOffsets)) refuse(Next::kEntry);
      if (entry().offsets.size() != 2) refuse(Next::kOffsets);
    }
    return true;
  }

  bool start_array(size_t /*size*/) {
    if (depth_ != 2 || (next_ != Next::kShape && next_ != Next::kOffsets)) check_ignored();
    return descend();
  }

  bool end_array() {
    --depth_;
    return true;
  }

  bool number_unsigned(std::uint64_t number) {
    if (depth_ != 3 || next_ == Next::kIgnored || !std::in_range<int64_t>(number)) return check_ignored();
    Dims& list = next_ == Next::kShape ? entry().shape : entry().offsets;
    if (list.size() == Tensor::kMaxRank) refuse(next_);
    list.push_back(static_cast<int64_t>(number));
    return true;
  }

  bool string(std::string& text) {
    if (next_ != Next::kDType && next_ != Next::kMetadataValue) return check_ignored();
    (next_ == Next::kDType ? entry().dtype : metadata_entry_->second) = text;
    return true;
  }

  bool null() { return next_ == Next::kMetadata || check_ignored(); }
  bool boolean(bool /*value*/) { return check_ignored(); }
  bool number_integer(int64_t /*negative*/) { return check_ignored(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return check_ignored(); }
  bool binary(json::binary_t& /*bytes*/) { return check_ignored(); }

  bool parse_error(size_t position, const std::string& /*token*/, const json::exception& /*error*/) {
    refuse_json(errors_, position);
  }

 private:
  /// What the next value is for.
  enum class Next { kHeader, kMetadata, kMetadataValue, kEntry, kDType, kShape, kOffsets, kIgnored };

  static Next field_named(std::string_view text) {
    if (text == "dtype") return Next::kDType;
    if (text == "shape") return Next::kShape;
    return text == "data_offsets" ? Next::kOffsets : Next::kIgnored;
  }
  static unsigned bit(Next field) { return 1U << static_cast<unsigned>(field); }
  bool has_seen(Next field) const { return (fields_seen_ & bit(field)) != 0; }

  SafetensorsEntry& entry() { return header_.entries.back(); }
  std::string name() { return quote(entry().name); }

  bool descend() {
    if (++depth_ > kDeepestNesting) errors_.refuse("the header nests deeper than {} levels", kDeepestNesting);
    return true;
  }

  /// For a value that no known field can have.
  bool check_ignored() {
    if (next_ != Next::kIgnored) refuse(next_);
    return true;
  }

  [[noreturn]] void refuse(Next wanted) {
    switch (wanted) {
      case Next::kMetadata:
        errors_.refuse("{} must be an object or null", kMetadataKey);
      case Next::kMetadataValue:
        errors_.refuse("the metadata for {} must be a string", quote(metadata_entry_->first));
      case Next::kEntry:
        errors_.refuse("tensor {} must be an object with dtype, shape and data_offsets", name());
      case Next::kDType:
        errors_.refuse("the dtype of tensor {} must be a string", name());
      case Next::kShape:
        errors_.refuse("the shape of tensor {} must list at most {} integers in [0, 2^63)", name(), Tensor::kMaxRank);
      case Next::kOffsets:
        errors_.refuse("the data_offsets of tensor {} must list two integers in [0, 2^63)", name());
      default:
        errors_.refuse("the header must be a JSON object");
    }
  }

  FileErrors errors_;
  SafetensorsHeader header_;
  Metadata::value_type* metadata_entry_ = nullptr;
  Next next_ = Next::kHeader;
  int depth_ = 0;
  unsigned fields_seen_ = 0;
  bool in_metadata_ = false;
  bool has_metadata_ = false;
};

std::string json_string(std::string_view role, const std::string& text) {
  try {
    return json(text).dump();
  } catch (const json::type_error&) {
    fail("save_safetensors", "{} {} is not valid UTF-8", role, quote(text));
  }
}

/// Spares the parser what it handles badly. It takes a null byte for the end, keeps a copy of the padding, and on an
/// error spells out each line break that it has skipped, at great cost.
void simplify_blanks(const FileErrors& errors, std::string& text) {
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\0') refuse_json(errors, at + 1);
    if (letter == '"') in_string = !in_string;
    if (letter == '\\' && in_string) ++at;
    if (!in_string && (letter == '\n' || letter == '\r' || letter == '\t')) text[at] = ' ';
  }
  text.resize(text.find_last_not_of(' ') + 1);
}

}  // namespace

SafetensorsHeader parse_safetensors_header(const FileErrors& errors, std::string text) {
  simplify_blanks(errors, text);
  HeaderReader reader(errors);
  json::sax_parse(text, &reader);
  return reader.take();
}

std::string format_safetensors_header(const SafetensorsHeader& header) {
  fmt::memory_buffer text;
  const auto out = fmt::appender(text);
  const auto separator = [&] { return text[text.size() - 1] == '{' ? "" : ","; };
  text.push_back('{');
  if (!header.metadata.empty()) {
    fmt::format_to(out, R"("{}":{{)", kMetadataKey);
    for (const auto& [key, value] : header.metadata) {
      fmt::format_to(out, "{}{}:{}", separator(), json_string("metadata key", key), json_string("metadata", value));
    }
    text.push_back('}');
  }
  for (const SafetensorsEntry& entry : header.entries) {
    fmt::format_to(out, R"({}{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", separator(),
                   json_string("tensor name", entry.name), entry.dtype, fmt::join(entry.shape, ","),
                   fmt::join(entry.offsets, ","));
  }
  text.push_back('}');
  return fmt::to_string(text);
}

}  // namespace tenon::io
