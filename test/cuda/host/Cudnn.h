// The descriptors of cuDNN's backend API, as the stand-in keeps them.
#pragma once

#include "Host.h"

#include <cudnn.h>

#include <cstring>
#include <map>

namespace host {

using Numbers = std::vector<std::int64_t>;

struct Descriptor {
  cudnnBackendDescriptorType_t kind;
  bool isFinal = false;
  std::map<cudnnBackendAttributeName_t, std::vector<char>> attributes{};
  /// For an engine or its configuration, its position among those that the heuristic offers.
  int engine = 0;

  bool has(cudnnBackendAttributeName_t name) const { return attributes.contains(name); }

  /// Empty if the attribute is not set.
  template <class T> std::vector<T> list(cudnnBackendAttributeName_t name) const {
    if (!has(name))
      return {};
    const std::vector<char> &bytes = attributes.at(name);
    std::vector<T> values(bytes.size() / sizeof(T)); // NOLINT(bugprone-sizeof-expression)
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
  template <class T> T one(cudnnBackendAttributeName_t name) const { return list<T>(name).at(0); }
  const Descriptor &link(cudnnBackendAttributeName_t name) const {
    return *one<Descriptor *>(name);
  }
};

/// A tensor descriptor, with its memory if it has some.
struct TensorView {
  explicit TensorView(const Descriptor &tensor);

  std::int64_t elements() const;
  std::size_t bytes() const;
  /// The coordinates of the element with that number in row-major order, and its place in memory.
  std::vector<std::int64_t> coordinatesOf(std::int64_t number) const;
  std::int64_t placeOf(std::int64_t number) const;
  /// All elements, in row-major order.
  std::vector<double> read(const void *data) const;
  void write(void *data, const std::vector<double> &values) const;

  std::int64_t id;
  cudaDataType type;
  std::vector<std::int64_t> dims, strides;
};

/// The elements of each tensor of a graph, by its id.
using TensorValues = std::map<std::int64_t, std::vector<double>>;

/// The tensor descriptors that an operation reads, and then the one that it writes.
std::vector<const Descriptor *> tensorsOf(const Descriptor &operation);
/// Why cuDNN does not take the operation, or null.
const char *objectionTo(const Descriptor &operation);
std::vector<double> compute(const Descriptor &operation, const TensorValues &values);

/// The same three for convolutions. Any other descriptor gets no objection.
std::vector<const Descriptor *> tensorsOfConvolution(const Descriptor &operation);
const char *objectionToConvolution(const Descriptor &operation);
std::vector<double> convolve(const Descriptor &operation, const TensorValues &values);

} // namespace host
