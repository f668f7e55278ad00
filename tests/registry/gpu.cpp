#include "registry/registry.hpp"

namespace tenon::registry {
namespace {

/// Moves the inputs to the option "device" once, and then calls the option "operator". The results stay there, unless
/// "fetch" asks for them, and nothing waits for them.
const Operator kOnDevice("on_device", [](const Tensors& inputs, const Options& options) -> Call {
  const Device device{valueOf<DeviceType>(options.text("device"))};
  Tensors moved;
  for (const Tensor& input : inputs) moved.push_back(input.defined() ? input.to(device) : input);
  return [call = prepare(options.text("operator"), moved, options), fetch = options.flag("fetch")](Tensors& results) {
    call(results);
    for (Tensor& result : results) {
      if (fetch && result.defined()) result = result.to(kCPU);
    }
  };
});

}  // namespace
}  // namespace tenon::registry
