#include "Onnx/TensorNames.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::onnx {

bool isGeneratedName(llvm::StringRef name) {
  const std::string stem = name.rtrim("0123456789_").lower();
  return stem.empty() || stem == "val" || stem.starts_with("onnx::") || stem.starts_with("/") ||
         stem.starts_with("const") || stem.starts_with("scalar_tensor");
}

bool isModulePath(llvm::StringRef name) {
  const llvm::StringRef last = name.rsplit('.').second;
  return !isGeneratedName(name) && !last.empty() && !llvm::isDigit(last.front());
}

bool mentions(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> words) {
  const std::string last = name.substr(name.find_last_of("./") + 1).lower();
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::SplitString(last, parts, "_-:0123456789");
  return llvm::any_of(parts, [&](llvm::StringRef part) { return llvm::is_contained(words, part); });
}

} // namespace gradfuse::onnx
