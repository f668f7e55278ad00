#include "io/npy_header.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/math.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::io {
namespace {

using detail::quote;

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr std::array<TypeCode, 10> kTypeCodes = {{
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"f2", DType::kFloat16},
    {"u1", DType::kUInt8},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"b1", DType::kBool},
    {"?", DType::kBool},
}};

/// Reads as much of Python's literals as a header of plain numbers can hold.
class HeaderReader {
 public:
  HeaderReader(const FileErrors& errors, std::string_view text) : errors_(errors), text_(text), rest_(text) {}

  NpyHeader read() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Dims> shape;
    expect("{");
    while (!take("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !descr) {
        if (take("[")) errors_.refuse("it holds a record dtype, which a tensor cannot; save each field by itself");
        descr = string();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = boolean();
      } else if (key == "shape" && !shape) {
        shape = sizes();
      } else {
        errors_.refuse("the header's key {} is unknown or repeated", quote(key));
      }
      if (!take(",") && !next_is("}")) refuse("a comma or }");
    }
    skip_spaces();
    if (!rest_.empty()) refuse("nothing but spaces");
    if (!descr || !fortran_order || !shape) errors_.refuse("the header needs descr, fortran_order and shape");
    return {dtype_for(*descr), descr->starts_with('>') ? std::endian::big : std::endian::little, *fortran_order,
            *shape};
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    errors_.refuse("the header needs {} at its byte {}", wanted, text_.size() - rest_.size() + 1);
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\f"), rest_.size())); }

  bool next_is(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(token);
  }

  std::string_view string() {
    take("u");  // from Python 2
    const size_t end = next_is("'") || next_is("\"") ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) refuse("a quoted string");
    const std::string_view content = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return content;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) refuse("True or False");
    return false;
  }

  int64_t size() {
    skip_spaces();
    int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    const bool octal = number > 0 && rest_.front() == '0';
    if (error != std::errc() || number < 0 || octal) refuse("a size in [0, 2^63)");
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    take("L");  // from Python 2
    return number;
  }

  Dims sizes() {
    Dims shape;
    expect("(");
    while (!take(")")) {
      shape.push_back(size());
      if (shape.size() > Tensor::kMaxRank) errors_.refuse("the shape has more than {} axes", Tensor::kMaxRank);
      // To Python, "(3)" is a number and no tuple.
      if (!take(",") && (shape.size() == 1 || !next_is(")"))) refuse("a comma");
    }
    return shape;
  }

  DType dtype_for(std::string_view descr) const {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (found != kTypeCodes.end()) return found->dtype;
    if (code.starts_with('O')) errors_.refuse("it holds an object dtype: pickled Python, which tenon does not run");
    errors_.refuse("it holds dtype {}, which tenon lacks; convert it with astype before saving", quote(descr));
  }

  FileErrors errors_;
  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

NpyHeader parse_npy_header(const FileErrors& errors, std::string_view text) {
  return HeaderReader(errors, text).read();
}

std::string format_npy_header(const NpyHeader& header) {
  const char order = header.order == std::endian::big ? '>' : '<';
  return fmt::format(
      "{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", element_size(header.dtype) == 1 ? '|' : order,
      std::ranges::find(kTypeCodes, header.dtype, &TypeCode::dtype)->code, header.fortran_order ? "True" : "False",
      fmt::join(header.shape, ", "), header.shape.size() == 1 ? "," : "");
}

}  // namespace tenon::io
