#pragma once

#include "MindIR/Block.h"

namespace gradfuse::mindir {

/// Imports one arm into a block of its own, and returns its result.
using ImportArm = llvm::function_ref<Value(Block &arm, bool condition)>;

/// Adds an If to `block`. What either arm writes to a variable is stored after the If.
Value importBranch(Block &block, Expr condition, ImportArm importArm);

} // namespace gradfuse::mindir
