#include "gradfuse/Backends/Source/Indexing.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::codegen {

void declareCounters(const loops::Nest &nest, llvm::ArrayRef<std::size_t> loops,
                     std::string_view type, std::string_view number, std::int64_t unit,
                     CodeText &code) {
  for (const std::size_t loop : llvm::reverse(loops)) {
    code.line("GF_UNUSED const {} i{} = {} / {}{};", type, loop, number, unit,
              loop == loops.front() ? "" : fmt::format(" % {}", nest.sizes[loop]));
    unit *= nest.sizes[loop];
  }
}

std::string positionText(const loops::Access &access) {
  std::string text;
  for (std::size_t loop = 0; loop < access.strides.size(); ++loop)
    if (const std::int64_t stride = access.strides[loop]; stride != 0)
      text += stride == 1 ? fmt::format("i{} + ", loop) : fmt::format("i{} * {} + ", loop, stride);
  return access.offset == 0 && !text.empty() ? text.substr(0, text.size() - 3)
                                             : text + std::to_string(access.offset);
}

std::string indexText(const loops::Nest &nest, const loops::Index &index, std::string_view value) {
  return fmt::format(" + gf_index_{}(context, {}, {}) * {}",
                     isUnsigned(nest.values[index.term].term.dtype) ? "unsigned" : "signed", value,
                     index.size, index.stride);
}

} // namespace gradfuse::codegen
