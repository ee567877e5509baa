// What a model's file declares, read without importing it, and so also when that would fail.
#pragma once

#include "gradfuse/IR/Type.h"

#include <vector>

namespace gradfuse {

struct ModelOutline {
  struct Tensor {
    std::string name;
    /// "float32 [batch,3,?]".
    std::string type;
    /// Whether a dim or the rank is open.
    bool isOpen = false;
    /// If so, a flag that binds them to likely sizes.
    std::string flag{};
  };
  struct OpenDim {
    std::string name, flag;
  };
  struct Weight {
    std::string name;
    Type type;
    /// Why it is not trained by default. Empty if it is.
    std::string_view whyUntrained;
    /// Its other names, for people.
    std::string remark{};
  };
  struct OpCount {
    /// With its domain, unless that is the default one.
    std::string name;
    std::int64_t count = 0;
    std::string firstNode;
    bool supported = true;
  };

  std::string producer;
  std::int64_t opset = 0;
  std::vector<Tensor> inputs, outputs;
  /// The named dims of the inputs, without those that follow from others.
  std::vector<OpenDim> openDims;
  /// With the stored float tensors that become constants.
  std::vector<Weight> weights;
  /// Why there are no weights, if they could not be read.
  std::string weightsError;
  /// Sorted by name. Subgraphs and called functions count once each.
  std::vector<OpCount> ops;
};

} // namespace gradfuse
