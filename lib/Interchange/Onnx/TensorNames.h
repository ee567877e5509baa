// What the name of a stored tensor tells about it.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

namespace gradfuse::onnx {

/// Made up by an exporter: "onnx::Mul_12", "val_7", "305".
bool isGeneratedName(llvm::StringRef name);

/// A path through modules to an attribute: "layer1.0.bn.weight".
bool isModulePath(llvm::StringRef name);

/// Whether the last part of the path holds one of the lower-case words: "attn.causal_mask" holds
/// "mask", but "mask_head.weight" does not.
bool mentions(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> words);

/// The same for the word that says what the tensor is: "causal_mask" and "cos_cached" end in "mask"
/// and "cos", but "mask_embedding" does not end in "mask".
bool endsIn(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> words);

} // namespace gradfuse::onnx
