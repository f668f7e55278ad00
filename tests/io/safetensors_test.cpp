#include "tenon/io/safetensors.hpp"

#include <array>

#include "files.hpp"
#include "tenon/core/memory.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::Key;

std::string framed(const std::string& header, const std::string& data = "") {
  return raw<std::uint64_t>({header.size()}) + header + data;
}

std::string padded(const std::string& header) { return header + std::string((8 - header.size() % 8) % 8, ' '); }

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

std::string one_entry(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return "{" + entry("a", dtype, shape, offsets) + "}";
}

using Safetensors = FileTest;

TEST_F(Safetensors, ReadsFieldsInAnyOrderAndIgnoresUnknownOnes) {
  const std::string header = R"( { "b": {"shape": [], "note": [{"shape": [1.5, null, true, "x"]}], "dtype": "I16",
      "data_offsets": [8, 10]}, "__metadata__": null, "\u00e9": {"data_offsets": [8, 8], "dtype": "BOOL",
      "shape": [3, 0]}, "a": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8], "more": 7} })";
  const StateDict tensors = load_safetensors(file_of(framed(header + "\r\n", raw({1.5F, -2.0F}) + raw<int16_t>({-3}))));
  EXPECT_THAT(tensors, ElementsAre(Key("a"), Key("b"), Key("é")));
  EXPECT_TRUE(near(at(tensors, "a"), tensor_of({2, 1}, {1.5, -2})));
  EXPECT_TRUE(near(at(tensors, "b"), tensor_of({}, {-3}, DType::kInt16)));
  EXPECT_TRUE(near(at(tensors, "é"), tensor_of({3, 0}, {}, DType::kBool)));
}

TEST_F(Safetensors, WritesWidestFirstThenByNameAfterAPaddedHeader) {
  save_safetensors(path(), {{"a", Tensor::of<int8_t>({1})}, {"c", Tensor::of({2.0})}, {"b", Tensor::of<int64_t>({3})}},
                   {{"k", "v"}});
  const std::string header = R"({"__metadata__":{"k":"v"},)" + entry("b", "I64", "1", "0,8") + "," +
                             entry("c", "F64", "1", "8,16") + "," + entry("a", "I8", "1", "16,17") + "}";
  EXPECT_EQ(contents(path()), framed(padded(header), raw<int64_t>({3}) + raw({2.0}) + "\1"));
  save_safetensors(path(), {});
  EXPECT_EQ(contents(path()), framed("{}      "));
  EXPECT_TRUE(load_safetensors(path()).empty());
}

std::string any_text(Random& random) {
  const std::array<std::string, 12> pieces = {"a", ".", "\"", "\\", "\n", "é", "世", "😀", "}", "\x7f", "\\u", {'\0'}};
  std::string text;
  for (int64_t left = draw(random, 0, 6); left > 0; --left) text += pieces[random() % pieces.size()];
  return text;
}

TEST_F(Safetensors, RoundTripsAnyTensorsNamesAndMetadata) {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    StateDict saved;
    Metadata metadata;
    for (const DType dtype : values<DType>()) saved[any_text(random)] = any_tensor(random, dtype);
    for (int i = 0; i < round % 4; ++i) metadata[any_text(random)] = any_text(random);
    save_safetensors(path(), saved, metadata);
    SafetensorsInfo info{{{"stale", ""}}, {{"stale", ""}}};
    const StateDict loaded = load_safetensors(path(), &info);
    ASSERT_EQ(loaded.size(), saved.size());
    for (const auto& [name, tensor] : saved) EXPECT_TRUE(near(at(loaded, name), tensor));
    EXPECT_EQ(info.metadata, metadata);
    EXPECT_TRUE(info.skipped.empty());
  }
}

TEST_F(Safetensors, CopiesOnlyMisalignedTensors) {
  for (size_t spaces = 0; spaces < 8; ++spaces) {
    file_of(framed(padded(one_entry("F64", "2", "0,16")) + std::string(spaces, ' '), raw({0.25, 7.0})));
    const int64_t before = memory::totalBytes();
    const Tensor tensor = at(load_safetensors(path()), "a");
    EXPECT_EQ(memory::totalBytes() - before, spaces == 0 ? 0 : 16);
    EXPECT_THAT(tensor.span<double>(), ElementsAre(0.25, 7));
  }
}

TEST_F(Safetensors, ATensorAndItsFileAreIndependent) {
  save_safetensors(path(), {{"a", Tensor::of({1.0F, 2.0F})}});
  const Tensor written = at(load_safetensors(path()), "a");
  const Tensor untouched = at(load_safetensors(path()), "a");
  written.span<float>()[0] = 9;
  EXPECT_THAT(values_of(at(load_safetensors(path()), "a")), ElementsAre(1, 2));
  save_safetensors(path(), {{"another name", written}});
  EXPECT_THAT(values_of(at(load_safetensors(path()), "another name")), ElementsAre(9, 2));
  fs::remove(path());
  EXPECT_THAT(values_of(untouched), ElementsAre(1, 2));
}

TEST_F(Safetensors, UnmapsWithTheLastTensor) {
  save_safetensors(path(), {{"a", Tensor::of({1.0F})}, {"b", Tensor::of({2.0F})}});
  const auto mapped = [&] { return contents("/proc/self/maps").contains(folder().filename().native()); };
  Tensor kept = at(load_safetensors(path()), "b");
  EXPECT_TRUE(mapped());
  kept = {};
  EXPECT_FALSE(mapped());
}

TEST_F(Safetensors, OpensHugeFilesWithoutReadingThem) {
  for (const int64_t bytes : {2048 * kMiB, 256 * 1024 * kMiB}) {
    const std::string offsets = "0," + std::to_string(bytes);
    const std::string start = framed(padded(one_entry("F32", std::to_string(bytes / 256) + ",64", offsets)));
    fs::resize_file(file_of(start), start.size() + static_cast<size_t>(bytes) - sizeof(float));  // sparse
    std::ofstream(path(), std::ios::app) << raw({5.0F});
    const int64_t before = memory_use().resident;
    const Tensor table = at(load_safetensors(path()), "a");
    EXPECT_LT(memory_use().resident - before, 8 * kMiB);
    EXPECT_EQ(table.at<float>({-1, -1}), 5);
  }
}

TEST_F(Safetensors, SkipsOtherDTypesOnlyWhenItCanSaySo) {
  file_of(framed("{" + entry("a", "F4", "2,3", "0,3") + "," + entry("b", "U8", "1", "3,4") + "," +
                     entry("c", "FUTURE", "9", "4,6") + "}",
                 "abcdef"));
  EXPECT_ERROR(load_safetensors(path()), FileError, R"(tensor "a" has dtype "F4", which tenon lacks)");
  SafetensorsInfo info;
  const StateDict tensors = load_safetensors(path(), &info);
  EXPECT_THAT(tensors, ElementsAre(Key("b")));
  EXPECT_THAT(values_of(at(tensors, "b")), ElementsAre('d'));
  EXPECT_EQ(info.skipped, (Metadata{{"a", "F4"}, {"c", "FUTURE"}}));
}

TEST_F(Safetensors, RefusesEveryTruncation) {
  save_safetensors(path(), {{"a", Tensor::of({1.0F, 2.0F})}, {"b", Tensor::of<int8_t>({3})}}, {{"k", "v"}});
  const std::string whole = contents(path());
  const Limit cap = memory_cap();
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_ERROR(load_safetensors(file_of(whole.substr(0, length))), FileError, path().string()) << length;
  }
}

TEST_F(Safetensors, NamesTheFaultInADamagedFile) {
  const std::string byte = entry("a", "U8", "1", "0,1");
  const std::vector<std::pair<std::string, std::string>> files = {
      {raw<std::uint64_t>({std::uint64_t{5} << 40U}) + "{}", "claims 5497558138880 bytes, above the limit"},
      {raw<std::uint64_t>({UINT64_MAX}) + "{}", "above the limit"},
      {raw<std::uint64_t>({100'000'001}) + "{}", "above the limit of 100000000"},
      {raw<std::uint64_t>({100'000'000}) + "{}", "cut short"},
      {framed(one_entry("F32", "1099511627776", "0,4398046511104"), "1234"), "claim 4398046511104 bytes, but 4"},
      {framed(one_entry("F32", "1099511627776", "0,4"), "1234"), "spans 4 bytes"},
      {framed(one_entry("U8", "4294967296,4294967296", "0,0")), "overflow"},
      {framed(one_entry("U8", "0,9223372036854775807", "0,0")), "overflow"},
      {framed(one_entry("U64", "1152921504606846976", "0,0")), "spans 0 bytes"},
      {framed(one_entry("F4", "3", "0,1"), "1"), "spans 1 bytes"},
      {framed(one_entry("U8", "1", "1,0"), "1"), "backwards"},
      {framed(one_entry("U8", "1", "1,2"), "12"), "gap"},
      {framed(one_entry("U8", "1", "0,1"), "12"), "too long"},
      {framed("{" + byte + "," + entry("b", "U8", "1", "0,1") + "}", "1"), "overlaps"},
      {framed("{" + byte + "," + entry("\\u0061", "U16", "1", "1,3") + "}", "123"), R"("a" appears twice)"},
      {framed(one_entry("U8", "-1", "0,1"), "1"), "the shape of"},
      {framed(one_entry("U8", "1.0", "0,1"), "1"), "the shape of"},
      {framed(one_entry("U8", "[1]", "0,1"), "1"), "the shape of"},
      {framed(one_entry("U8", "1,1,1,1,1,1,1,1,1", "0,1"), "1"), "at most 8"},
      {framed(one_entry("U8", "1", "0"), "1"), "two integers"},
      {framed(one_entry("U8", "1", "0,1,1"), "1"), "two integers"},
      {framed(one_entry("U8", "1", "0,9223372036854775808"), "1"), "two integers"},
      {framed(R"({"a":{"dtype":"U8","data_offsets":[0,1]}})", "1"), "with dtype, shape and data_offsets"},
      {framed(R"({"a":{"shape":[],"shape":[]}})"), "has shape twice"},
      {framed(R"({"a":{"shape":3}})"), "the shape of"},
      {framed(R"({"a":{"dtype":["U8"]}})"), "the dtype of"},
      {framed(R"({"a\u001b":null})"), R"(tensor "a\x1b" must be an object)"},
      {framed(R"({"__metadata__":{"k":1}})"), R"(metadata for "k" must be a string)"},
      {framed(R"({"__metadata__":{"k":{}}})"), R"(metadata for "k" must be a string)"},
      {framed(R"({"__metadata__":{"k":"","k":""}})"), "twice"},
      {framed(R"({"__metadata__":null,"__metadata__":{}})"), "twice"},
      {framed(R"({"__metadata__":[]})"), "an object or null"},
      {framed(R"({"a":{"x":)" + std::string(1'000'000, '[')), "deeper than 128"},
      {framed("[]"), "must be a JSON object"},
      {framed(""), "not valid JSON"},
      {framed("{} x"), "not valid JSON at its byte 4"},
      {framed({'{', '}', '\0', 'x'}), "not valid JSON at its byte 3"},
      {framed("{\"a\\\"\n\":1}"), "not valid JSON at its byte 6"},
      {framed("{" + std::string(2'000'000, '\n') + "x"), "not valid JSON at its byte 2000002"},
      {framed("{\"\xff\":1}"), "not valid JSON"},
      {"version 1 of a pointer", "Git LFS"},
      {"PK\3\4 and so on", "zip archive"},
  };
  const Limit cap = memory_cap();
  SafetensorsInfo info{{{"kept", ""}}, {}};
  for (const auto& file : files) EXPECT_ERROR(load_safetensors(file_of(file.first), &info), FileError, file.second);
  EXPECT_THAT(info.metadata, ElementsAre(Key("kept")));
}

TEST_F(Safetensors, RefusesToWriteWhatCouldNotBeRead) {
  const Tensor one = Tensor::of({1.0F});
  EXPECT_ERROR(save_safetensors(path(), {{"a", Tensor()}}), InvalidArgument, R"("a" is an undefined tensor)");
  EXPECT_ERROR(save_safetensors(path(), {{"__metadata__", one}}), InvalidArgument, "reserves");
  EXPECT_ERROR(save_safetensors(path(), {{"\xff", one}}), InvalidArgument, "not valid UTF-8");
  EXPECT_ERROR(save_safetensors(path(), {}, {{"k", "\xc3"}}), InvalidArgument, "not valid UTF-8");
  Metadata too_long;
  too_long["k"].resize(100'000'000);
  EXPECT_ERROR(save_safetensors(path(), {}, too_long), InvalidArgument, "above the limit");
  EXPECT_EQ(file_count(), 0);
}

}  // namespace
}  // namespace tenon::test
