#include "gradfuse/CodeGen/CodeGen.h"

namespace gradfuse {

std::map<std::string, std::string> generateC(const KernelBundle &, const CodeGenOptions &) {
  return {};
}

} // namespace gradfuse
