#include "MindIR/Ops/Windows.h"

namespace gradfuse::mindir {

std::int64_t spatialRankOf(const Call &call) {
  const std::size_t at = call.op().find_first_of("13");
  return at == std::string_view::npos ? 2 : call.op()[at] - '0';
}

std::string_view paddingMode(const Setting &setting) {
  const std::string_view mode = setting.choice({"pad", "same", "valid", "calculated"}, "valid");
  return mode == "calculated" ? "pad" : mode;
}

void applyPadding(Sliding &sliding, const Call &call, std::string_view mode, IntsRef inputSize) {
  // The file's own pad_list would do for "same" too, but not where dims are dynamic.
  if (mode == "same")
    sliding.padSame(inputSize, true);
  if (mode != "pad")
    return;
  const Ints pairs = call.attribute("pad_list", "pad").perAxis(2 * sliding.rank(), 0);
  for (std::size_t axis = 0; axis < sliding.rank(); ++axis) {
    sliding.padBefore[axis] = pairs[2 * axis];
    sliding.padAfter[axis] = pairs[2 * axis + 1];
  }
}

} // namespace gradfuse::mindir
