// From PyTorch's names and shapes to a layer, and back to PyTorch's description of it.
#include "ops/layers/recurrent_model.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/check.hpp"

namespace tenon::detail {
namespace {

struct ParameterName {
  std::string_view stem;
  std::optional<int> layer = {};  // a cell's names have none
  bool reverse = false;
};

std::optional<ParameterName> parse_name(std::string_view name) {
  constexpr std::array<std::string_view, 5> kStems = {"weight_ih", "weight_hh", "weight_hr", "bias_ih", "bias_hh"};
  const auto* stem = std::ranges::find_if(kStems, [&](std::string_view start) { return name.starts_with(start); });
  if (stem == kStems.end()) return {};
  name.remove_prefix(stem->size());
  if (name.empty()) return ParameterName{*stem};
  if (!name.starts_with("_l")) return {};
  int layer = 0;
  const char* end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + 2, end, layer);
  const std::string_view rest(parsed.ptr, end);
  if (parsed.ec != std::errc() || layer < 0 || !(rest.empty() || rest == "_reverse")) return {};
  return ParameterName{*stem, layer, !rest.empty()};
}

/// Any one parameter implies its layer, its direction and its kind, so a gap is an error and never a smaller model.
/// Gives whether there is a projection.
bool read_structure(const Parameters& parameters, RecurrentModel& model) {
  bool projects = false;
  for (auto entry = parameters.tensors.lower_bound(parameters.prefix);
       entry != parameters.tensors.end() && entry->first.starts_with(parameters.prefix); ++entry) {
    const auto name = parse_name(std::string_view(entry->first).substr(parameters.prefix.size()));
    if (!name || name->layer.has_value() == model.from_cell) continue;
    model.shape.layers = std::max(model.shape.layers, int64_t{name->layer.value_or(0)} + 1);
    if (name->reverse) model.shape.directions = 2;
    model.bias |= name->stem.starts_with("bias");
    projects |= name->stem == "weight_hr";
  }
  return projects;
}

void read_sizes(const Parameters& parameters, const std::string& suffix, bool projects, RecurrentShape& shape) {
  const auto quoted = [&](std::string_view stem) {
    return quote(fmt::format("{}{}{}", parameters.prefix, stem, suffix));
  };
  const Tensor& input = parameters.matrix("weight_ih" + suffix);
  const Tensor& recurrent = parameters.matrix("weight_hh" + suffix);
  shape.input_size = input.size(1);
  shape.hidden_size = recurrent.size(1);
  if (input.numel() == 0 || recurrent.numel() == 0) {
    fail(parameters.function, "{} has no elements", quoted(input.numel() == 0 ? "weight_ih" : "weight_hh"));
  }
  if (projects) {
    if (shape.cell == Cell::kGru) fail(parameters.function, "weight_hr is a projection, which only an LSTM has");
    const Tensor& projection = parameters.matrix("weight_hr" + suffix);
    if (projection.numel() == 0) fail(parameters.function, "{} has no elements", quoted("weight_hr"));
    shape.proj_size = projection.size(0);
    shape.hidden_size = projection.size(1);
  }
  if (recurrent.size(0) != shape.gates() * shape.hidden_size) {
    fail(parameters.function, "{} has sizes {}, but {} gates of {} hidden units need {} rows", quoted("weight_hh"),
         recurrent.sizes(), shape.gates(), shape.hidden_size, shape.gates() * shape.hidden_size);
  }
}

}  // namespace

RecurrentModel::RecurrentModel(Cell cell, const StateDict& tensors, const RNNOptions& options)
    : shape{cell}, batch_first(options.batch_first), device(options.device) {
  const Parameters parameters{name(), tensors, options.prefix};
  parameters.check_prefix({"weight_ih_l0", "weight_ih"});
  from_cell = parameters.find("weight_ih_l0") == nullptr;
  const auto suffix_of = [&](int64_t layer, int64_t direction) {
    return from_cell ? "" : fmt::format("_l{}{}", layer, direction == 0 ? "" : "_reverse");
  };
  const bool projects = read_structure(parameters, *this);
  read_sizes(parameters, suffix_of(0, 0), projects, shape);

  for (int64_t index = 0; index < shape.layers * shape.directions; ++index) {
    const int64_t layer = index / shape.directions;
    const std::string suffix = suffix_of(layer, index % shape.directions);
    const auto load = [&](const std::string& kind, int64_t gates, int64_t units, int64_t depth, bool with_bias) {
      const Tensor& weight = parameters.sized(fmt::format("weight_{}{}", kind, suffix), {gates * units, depth});
      const Tensor offsets =
          with_bias ? parameters.sized(fmt::format("bias_{}{}", kind, suffix), gates * units) : Tensor();
      return storage.emplace_back(name(), weight, offsets, gates, device, Layer::kRecurrent).affine();
    };
    const int64_t input_size = layer == 0 ? shape.input_size : shape.directions * shape.output_size();
    weights.push_back({load("ih", shape.gates(), shape.hidden_size, input_size, bias),
                       load("hh", shape.gates(), shape.hidden_size, shape.output_size(), bias),
                       projects ? load("hr", 1, shape.proj_size, shape.hidden_size, false) : Affine()});
  }
}

int64_t RecurrentLayer::input_size() const noexcept { return model_->shape.input_size; }
int64_t RecurrentLayer::hidden_size() const noexcept { return model_->shape.hidden_size; }
int64_t RecurrentLayer::proj_size() const noexcept { return model_->shape.proj_size; }
int64_t RecurrentLayer::num_layers() const noexcept { return model_->shape.layers; }
bool RecurrentLayer::bidirectional() const noexcept { return model_->shape.directions == 2; }
bool RecurrentLayer::bias() const noexcept { return model_->bias; }
bool RecurrentLayer::batch_first() const noexcept { return model_->batch_first; }
Device RecurrentLayer::device() const noexcept { return model_->device; }

std::ostream& operator<<(std::ostream& stream, const RecurrentLayer& layer) {
  const RecurrentModel& model = layer.model();
  std::string text =
      fmt::format("{}{}({}, {}", model.name(), model.from_cell ? "Cell" : "", layer.input_size(), layer.hidden_size());
  if (layer.proj_size() > 0) text += fmt::format(", proj_size={}", layer.proj_size());
  if (layer.num_layers() > 1) text += fmt::format(", num_layers={}", layer.num_layers());
  if (!layer.bias()) text += ", bias=False";
  if (layer.batch_first()) text += ", batch_first=True";
  if (layer.bidirectional()) text += ", bidirectional=True";
  return stream << text + ')';
}

}  // namespace tenon::detail
