#include <tenon/containers/modes.hpp>
#include <tenon/containers/tuple.hpp>

int main() {
  const auto [mode, scale] = tenon::Tuple(tenon::UpsampleMode::parse("bicubic"), 2);
  return mode == tenon::kBicubic && scale == 2 ? 0 : 1;
}
