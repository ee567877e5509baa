#include "Writer/Packing.h"

#include "MODEL_internal.h"
#include "gradfuse/Backends/Source/Formulas.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace gradfuse::codegen {

/// The view and the prologue, with each pointer named by its position among `sources`.
static std::string formOfB(const StridedView &view, std::string_view prologueText,
                           llvm::ArrayRef<loops::BufferId> sources) {
  std::string form =
      fmt::format("{} {} {} ", toString(view.shape), toString(view.strides), view.offset);
  for (llvm::StringRef rest = prologueText; !rest.empty();) {
    const auto isOfName = [](char letter) { return llvm::isAlnum(letter) || letter == '_'; };
    const llvm::StringRef word =
        rest.take_front(std::max<std::size_t>(rest.take_while(isOfName).size(), 1));
    const auto *source =
        llvm::find_if(sources, [&](loops::BufferId id) { return pointerName(id) == word; });
    form += source == sources.end() ? word.str() : fmt::format("#{}", source - sources.begin());
    rest = rest.drop_front(word.size());
  }
  return form;
}

void offerToPackOnce(const loops::LoweredKernel &kernel, const loops::ProductCall &product,
                     const std::optional<loops::TileNest> &prologue, std::string_view prologueText,
                     KernelCode &code) {
  // With more rows, packing is too small a share of the product to be worth a copy of b. A b that
  // is stored as bfloat16 costs little more to pack than its copy would to read.
  const std::int64_t mostRows = prologue ? 512 : 32;
  const Shape &b = product.b.view.shape;
  if (b[0] > 1 || product.a.view.shape[1] > mostRows ||
      kernel.buffers[product.b.buffer].dtype != DType::BFloat16)
    return;
  llvm::SmallVector<loops::BufferId> sources;
  if (prologue) {
    for (const loops::NestValue &value : prologue->nest.values)
      if (value.term.readsBuffer())
        sources.push_back(value.term.buffer);
  } else {
    sources.push_back(product.b.buffer);
  }
  for (const loops::BufferId source : sources) {
    if (!kernel.buffers[source].argument)
      return;
    code.packedArguments.push_back(*kernel.buffers[source].argument);
  }
  code.packedBytes = gf_packed_bytes(b[1], b[2]);
  code.packedForm = formOfB(product.b.view, prologueText, sources);
}

} // namespace gradfuse::codegen
