// Runs the bprop stage on a graph, and evaluates the result with tensors by name.
#pragma once

#include "gradfuse/Training/Training.h"

#include <map>

namespace gradfuse::test {

using Numbers = std::vector<double>;
using NamedNumbers = std::map<std::string, Numbers>;

struct Step {
  Graph graph;
  TrainingReport report;
  /// Notes and warnings, a line each.
  std::string messages;
};

/// The result is verified.
Step bprop(Graph graph, const TrainingOptions &options = {});
Step bprop(std::string_view text, const TrainingOptions &options = {});

TrainingOptions withRespectTo(std::vector<std::string> patterns);

/// Gives the outputs, and under a parameter's name what was written to it. A parameter that is not
/// given has its initial value, or zeros.
NamedNumbers run(const Graph &graph, const NamedNumbers &given = {});

/// Each number must be within `tolerance` of the expected one, relative to its magnitude plus
/// `floor`. Infinities and NaN must match.
void checkClose(const Numbers &actual, const Numbers &expected, double tolerance, double floor = 1);

} // namespace gradfuse::test
