#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>

#include "tenon/core/threads.hpp"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  const char* wanted = std::getenv("TENON_CPU_TARGET");
  if (wanted != nullptr && tenon::cpu_target() != wanted) {
    std::cout << "This machine or build has no " << wanted << ".\n";
    return kSkipped;
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
