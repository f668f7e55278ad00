#pragma once

#include "expect.hpp"

inline void run_example() {
  cv::Mat photo(4, 6, CV_8UC3, cv::Scalar(0, 0, 0));
  photo.at<cv::Vec3b>(2, 3) = {7, 8, 9};
  const tenon::Tensor region = from_mat(photo(cv::Rect(2, 1, 3, 2)));
  EXPECT(region.data_ptr() == photo.ptr(1, 2));
  EXPECT(photo.u->refcount == 2);
  photo.release();
  EXPECT(region.sizes() == tenon::Dims(2, 3, 3));
  EXPECT(region.at<std::uint8_t>({1, 1, 2}) == 9);

  const tenon::Tensor dense = region.contiguous();
  EXPECT(as_mat(dense).data == dense.data_ptr());
  EXPECT(as_mat(dense).at<cv::Vec3b>(1, 1) == cv::Vec3b(7, 8, 9));
}
