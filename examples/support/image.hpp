// Pictures for the examples. tenon itself decodes none.
#pragma once

#include <string>
#include <vector>

#include "tenon/core/tensor.hpp"

namespace examples {

/// A JPEG or PNG as (H, W, 3) uint8, in the decoder's own memory.
tenon::Tensor load_image(const std::string& path);

/// Colour bars over a zone plate, whose fine rings show every filter's aliasing.
tenon::Tensor test_card();

struct Panel {
  std::string caption;
  tenon::Tensor pixels;  // (H, W, 3) uint8, the same size in every panel
};

/// Writes the panels as a grid to a PNG.
void save_panels(const std::string& path, const std::vector<Panel>& panels, int columns);

}  // namespace examples
