#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/tensors.hpp"

namespace tenon::test {

/// A call that is large enough to be split among threads.
struct Workload {
  std::string name;
  std::function<Tensor()> run;
};

/// A few from each family of operators, with what each gives on one thread in the default floating-point mode.
class Workloads {
 public:
  Workloads();

  const std::vector<Workload>& all() const { return workloads_; }

  /// Runs them all, and compares every bit.
  testing::AssertionResult repeat() const;

 private:
  std::vector<Workload> workloads_;
  std::vector<Tensor> expected_;
};

}  // namespace tenon::test
