#pragma once

#include <sstream>
#include <string>

namespace tenon::test {

template <class T>
std::string streamed(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

}  // namespace tenon::test
