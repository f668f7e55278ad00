#pragma once

#include <array>

#include "expect.hpp"

inline void run_example() {
  std::array<float, 6> numbers = {0, 1, 2, 3, 4, 5};
  int freed = 0;
  const auto count = [&](void* /*data*/) { ++freed; };
  at::Tensor back;
  {
    const tenon::Tensor ours = from_torch(at::from_blob(numbers.data(), {2, 3}, count, at::kFloat).t());
    EXPECT(ours.data_ptr() == numbers.data());
    EXPECT(ours.at<float>({2, 0}) == 2);
    back = at::fromDLPackVersioned(tenon::to_dlpack_versioned(from_torch(to_torch(ours))));
  }
  EXPECT(back.data_ptr() == numbers.data());
  EXPECT(back[1][1].item<float>() == 4);
  EXPECT(freed == 0);
  back.reset();
  EXPECT(freed == 1);

  for (const tenon::DType dtype : tenon::values<tenon::DType>()) {
    const at::Tensor theirs = to_torch(tenon::Tensor::of({1.0F, 0.0F, 1.0F}).to(dtype));
    EXPECT(theirs.sum().item<double>() == 2);
    EXPECT(from_torch(theirs).dtype() == dtype);
  }
}
