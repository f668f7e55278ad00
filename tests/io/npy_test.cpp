#include "tenon/io/npy.hpp"

#include <algorithm>

#include "files.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

std::string npy(const std::string& header, const std::string& data = "", char major = 1) {
  const std::string length = raw({static_cast<std::uint32_t>(header.size())}).substr(0, major == 1 ? 2 : 4);
  return "\x93NUMPY" + std::string{major, '\0'} + length + header + data;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran_order = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }";
}

using Npy = FileTest;

TEST_F(Npy, ReadsEachVersionAndSpelling) {
  for (const char major : {'\1', '\2', '\3'}) {
    for (const std::string& text : {
             header("'<i2'", "(3,)") + "    \n",
             header("'=i2'", "(3L,)"),
             header("u'i2'", "( 3 , )"),
             std::string(R"({"shape":(3,),"fortran_order":True,"descr":"<i2"})"),
             std::string(" {\n\t'fortran_order' : False,\r\n 'shape': (3,), 'descr': '<i2'\n}\r\n"),
         }) {
      const Tensor tensor = load_npy(file_of(npy(text, raw<int16_t>({1, -2, 3}), major)));
      EXPECT_TRUE(near(tensor, tensor_of({3}, {1, -2, 3}, DType::kInt16))) << text;
    }
  }
}

TEST_F(Npy, ReadsScalarsEmptyArraysAndTheFirstOfSeveral) {
  EXPECT_TRUE(near(load_npy(file_of(npy(header("'<f4'", "()"), raw({2.5F})))), tensor_of({}, {2.5})));
  EXPECT_TRUE(near(load_npy(file_of(npy(header("'>f4'", "(2, 0)", "True")))), tensor_of({2, 0}, {})));
  const std::string first = npy(header("'|b1'", "(2,)"), {1, 0});
  EXPECT_TRUE(near(load_npy(file_of(first + first)), tensor_of({2}, {1, 0}, DType::kBool)));
}

TEST_F(Npy, ShowsFortranOrderAsStrides) {
  const Tensor tensor = load_npy(file_of(npy(header("'|u1'", "(2, 3)", "True"), "\1\2\3\4\5\6")));
  EXPECT_EQ(tensor.strides(), Dims(1, 2));
  EXPECT_THAT(values_of(tensor), ElementsAre(1, 3, 5, 2, 4, 6));
}

TEST_F(Npy, SwapsBigEndianElementsAtEveryLength) {
  Random random(1);
  for (const size_t width : {1U, 2U, 4U, 8U}) {
    for (size_t count = 1; count <= 70; ++count) {
      const size_t elements = count == 70 ? 1'000'003 / width : count;  // several pieces, on several threads
      std::string little(elements * width, '\0');
      for (char& byte : little) byte = static_cast<char>(random());
      std::string big = little;
      for (size_t at = 0; at < big.size(); at += width) std::reverse(big.data() + at, big.data() + at + width);
      const std::string text = header("'>i" + std::to_string(width) + "'", "(" + std::to_string(elements) + ",)");
      const Tensor tensor = load_npy(file_of(npy(text, big)));
      ASSERT_EQ(tensor.nbytes(), little.size());
      EXPECT_TRUE(std::string_view(static_cast<const char*>(tensor.const_data_ptr()), little.size()) == little);
    }
  }
}

TEST_F(Npy, WritesVersionOnePaddedTo64Bytes) {
  const auto padded = [](const std::string& text) { return text + std::string(117 - text.size(), ' ') + "\n"; };
  const Tensor row = Tensor::of<int32_t>({1, 2, 3, 4, 5, 6});
  const std::string data = raw<int32_t>({1, 2, 3, 4, 5, 6});
  save_npy(path(), row);
  EXPECT_EQ(contents(path()), npy(padded(header("'<i4'", "(6,)")), data));
  save_npy(path(), row.reshape({2, 3}).permute({1, 0}));
  EXPECT_EQ(contents(path()), npy(padded(header("'<i4'", "(3, 2)", "True")), data));
  save_npy(path(), Tensor::of({true}).reshape({}));
  EXPECT_EQ(contents(path()), npy(padded(header("'|b1'", "()")), "\1"));
}

TEST_F(Npy, RoundTripsAnyTensor) {
  Random random(2);
  for (const DType dtype : values<DType>()) {
    for (int round = 0; round < 30 && dtype != DType::kBFloat16; ++round) {
      const Tensor tensor = any_tensor(random, dtype);
      save_npy(path(), tensor);
      EXPECT_TRUE(near(load_npy(path()), tensor));
    }
  }
}

TEST_F(Npy, RefusesEveryTruncation) {
  const Limit cap = memory_cap();
  for (const char major : {'\1', '\2', '\3'}) {
    const std::string whole = npy(header("'<f4'", "(2,)") + "\n", raw({1.0F, 2.0F}), major);
    for (size_t length = 0; length < whole.size(); ++length) {
      EXPECT_ERROR(load_npy(file_of(whole.substr(0, length))), FileError, path().string() + "\": it is cut short");
    }
  }
}

TEST_F(Npy, NamesTheFaultInADamagedFile) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {npy(header("'<f4'", "(1099511627776,)"), "1234"), "needs 4398046511104 bytes, but 4"},
      {npy(header("'<f4'", "(4294967296, 4294967296)")), "overflow"},
      {npy(header("'<f4'", "(0, 9223372036854775807)")), "overflow"},
      {npy(header("'<f4'", "(9223372036854775808,)")), "a size in"},
      {npy(header("'<f4'", "(-1,)")), "a size in"},
      {npy(header("'<f4'", "(010,)")), "a size in"},
      {npy(header("'<f4'", "(,)")), "a size in"},
      {npy(header("'<f4'", "(1)")), "a comma"},
      {npy(header("'<f4'", "(1, 2 3)")), "a comma"},
      {npy(header("'<f4'", "[1]")), "needs ( at"},
      {npy(header("'<f4'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)")), "more than 8 axes"},
      {npy(header("'<f4'", "()", "1")), "True or False"},
      {npy(header("'|O'", "()")), "object dtype"},
      {npy(header("[('a', '<f4')]", "()")), "record dtype"},
      {npy(header("'<c8'", "()")), R"(dtype "<c8", which tenon lacks)"},
      {npy(header("'<u2'", "()")), R"(dtype "<u2")"},
      {npy(header("''", "()")), R"(dtype "")"},
      {npy(header("'<f4'", "()") + "x"), "nothing but spaces"},
      {npy("{'descr': '<f4', 'shape': ()}"), "needs descr, fortran_order and shape"},
      {npy("{'shape': (), 'shape': ()}"), "unknown or repeated"},
      {npy("{'\x1b': 1}"), R"("\x1b" is unknown)"},
      {npy("{'descr"), "a quoted string"},
      {npy("{}", "", 4), "version 4.0"},
      {"\x93NUMPY\2" + std::string(1, '\0') + raw({UINT32_MAX}), "above the limit of 1048576"},
      {"PK\3\4", "zip archive"},
      {"1,2,3\n", "does not start like an npy file"},
  };
  const Limit cap = memory_cap();
  for (const auto& file : files) EXPECT_ERROR(load_npy(file_of(file.first)), FileError, file.second);
}

TEST_F(Npy, RefusesWhatNumPyCannotHold) {
  EXPECT_ERROR(save_npy(path(), Tensor()), InvalidArgument, "undefined");
  EXPECT_ERROR(save_npy(path(), Tensor::zeros(1, DType::kBFloat16)), InvalidArgument, "NumPy lacks");
  EXPECT_EQ(file_count(), 0);
}

}  // namespace
}  // namespace tenon::test
