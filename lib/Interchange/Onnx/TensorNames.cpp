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

static std::vector<std::string> wordsOf(llvm::StringRef name) {
  const std::string last = name.substr(name.find_last_of("./") + 1).lower();
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::SplitString(last, parts, "_-:0123456789");
  return {parts.begin(), parts.end()};
}

bool mentions(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> words) {
  return llvm::any_of(wordsOf(name),
                      [&](llvm::StringRef part) { return llvm::is_contained(words, part); });
}

bool endsIn(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> words) {
  constexpr std::array fillers{"buffer", "cache", "cached", "cis", "table", "tensor"};
  for (const std::vector<std::string> parts = wordsOf(name);
       const llvm::StringRef part : llvm::reverse(parts))
    if (llvm::is_contained(words, part) || !llvm::is_contained(fillers, part))
      return llvm::is_contained(words, part);
  return false;
}

} // namespace gradfuse::onnx
