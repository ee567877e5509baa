#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <string_view>

namespace gradfuse::codegen {

/// A file that is the same for every model, except that the word MODEL stands for its name.
struct RuntimeFile {
  std::string_view name, content;
};

llvm::ArrayRef<RuntimeFile> runtimeFiles();

} // namespace gradfuse::codegen
