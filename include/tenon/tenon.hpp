// All of tenon but its fmt formatters, which are in <tenon/fmt.hpp>.
#pragma once

#include "tenon/containers/enum.hpp"
#include "tenon/containers/error.hpp"
#include "tenon/containers/list.hpp"
#include "tenon/containers/modes.hpp"
#include "tenon/containers/tuple.hpp"
#include "tenon/containers/uff_input_order.hpp"
#include "tenon/containers/variant.hpp"
#include "tenon/core/device.hpp"
#include "tenon/core/dtype.hpp"
#include "tenon/core/gpu.hpp"
#include "tenon/core/memory.hpp"
#include "tenon/core/pointer.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/core/threads.hpp"
#include "tenon/io/state_dict.hpp"
#include "tenon/ops/reorder.hpp"
