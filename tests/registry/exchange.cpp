#include <bit>

#include "registry/registry.hpp"
#include "tenon/io/dlpack.hpp"
#include "tenon/io/npy.hpp"
#include "tenon/io/safetensors.hpp"

namespace tenon::registry {
namespace {

Tensor as_bytes(const std::string& text) {
  return Tensor::from_blob(static_cast<const void*>(text.data()), text.size(), {}, DType::kUInt8).clone();
}

/// The tensors, in the order of their names.
const Operator kLoadSafetensors("load_safetensors", [](const Tensors& /*inputs*/, const Options& options) -> Call {
  return [path = std::filesystem::path(options.text("path"))](Tensors& results) {
    for (auto& [name, tensor] : load_safetensors(path)) results.push_back(std::move(tensor));
  };
});

/// The bytes of the loaded names, the skipped names, and the metadata's keys and values; a null ends each text.
const Operator kSafetensorsTexts("safetensors_texts", [](const Tensors& /*inputs*/, const Options& options) -> Call {
  return [path = options.text("path")](Tensors& results) {
    SafetensorsInfo info;
    std::string loaded;
    std::string skipped;
    std::string metadata;
    for (const auto& [name, tensor] : load_safetensors(path, &info)) loaded.append(name).append(1, '\0');
    for (const auto& [name, dtype] : info.skipped) skipped.append(name).append(1, '\0');
    for (const auto& [key, text] : info.metadata) metadata.append(key).append(1, '\0').append(text).append(1, '\0');
    results.insert(results.end(), {as_bytes(loaded), as_bytes(skipped), as_bytes(metadata)});
  };
});

/// Both ways of saving give their first input, for a comparison with what a peer reads back.
const Operator kSaveSafetensors("save_safetensors", [](const Tensors& inputs, const Options& options) -> Call {
  StateDict tensors;
  for (const std::string& name : options.texts("names")) tensors.emplace(name, inputs.at(tensors.size()));
  Metadata metadata;
  const std::vector<std::string> texts = options.texts("metadata");  // keys and values in turn
  for (std::size_t i = 0; i < texts.size(); i += 2) metadata[texts[i]] = texts.at(i + 1);
  return [=, path = std::filesystem::path(options.text("path"))](Tensors& results) {
    save_safetensors(path, tensors, metadata);
    if (!inputs.empty()) results.push_back(inputs[0]);
  };
});

const Operator kLoadNpy("load_npy", [](const Tensors& /*inputs*/, const Options& options) -> Call {
  return [path = std::filesystem::path(options.text("path"))](Tensors& results) { results.push_back(load_npy(path)); };
});

const Operator kSaveNpy("save_npy", [](const Tensors& inputs, const Options& options) -> Call {
  return [=, path = std::filesystem::path(options.text("path"))](Tensors& results) {
    save_npy(path, inputs[0]);
    results.push_back(inputs[0]);
  };
});

/// Imports the DLManagedTensor at an address. Gives the address of its export, that of the data, and the values.
const Operator kDLPack("dlpack_round_trip", [](const Tensors& /*inputs*/, const Options& options) -> Call {
  return [managed = std::bit_cast<DLManagedTensor*>(options.integer("managed"))](Tensors& results) {
    const Tensor tensor = from_dlpack(managed);
    results.push_back(Tensor::of(
        {std::bit_cast<std::int64_t>(to_dlpack(tensor)), std::bit_cast<std::int64_t>(tensor.const_data_ptr())}));
    results.push_back(tensor.clone());
  };
});

}  // namespace
}  // namespace tenon::registry
