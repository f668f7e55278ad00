// What the operators need of the CUDA back end. Each call enqueues its work and returns, so a fault in data that lies
// on the device is thrown by a later call that waits.
#pragma once

#include <optional>
#include <span>

#include "cuda/site.hpp"

namespace tenon {

struct EmbeddingPlan;
struct EmbeddingBagPlan;
struct EmbeddingBagBackwardPlan;
struct FakeQuantPlan;
struct FakeQuantGradientPlan;
struct LinearPlan;
struct RecurrentPlan;
struct SequenceCopyPlan;

namespace resize {
struct Job;
struct Padding;
struct PlacedJob;
}  // namespace resize

namespace cuda {

void embedding(Site site, const EmbeddingPlan& plan);
void embedding_bag(Site site, const EmbeddingBagPlan& plan);
void embedding_bag_backward(Site site, const EmbeddingBagBackwardPlan& plan);

/// These give channel 0, and do nothing, if a range that lies on the host is not usable.
[[nodiscard]] std::optional<std::int64_t> fake_quant(Site site, const FakeQuantPlan& plan);
[[nodiscard]] std::optional<std::int64_t> fake_quant_gradient(Site site, const FakeQuantGradientPlan& plan);

void copy_sequences(Site site, const SequenceCopyPlan& plan);

/// Weights are row-major.
void linear(Site site, const LinearPlan& plan);
void recurrent(Site site, const RecurrentPlan& plan);

void resize(Site site, const resize::Job& job);
/// Fills `whole` in one launch: the jobs' images one after another, and the padding around each.
void preprocess(Site site, std::span<const resize::PlacedJob> jobs, const resize::Padding& whole);

}  // namespace cuda
}  // namespace tenon
