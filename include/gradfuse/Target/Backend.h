#pragma once

#include "gradfuse/IR/TargetKind.h"
#include "gradfuse/Target/DeviceFacts.h"

namespace gradfuse {

struct Backend {
  TargetKind kind;
  DeviceFacts facts;
};

} // namespace gradfuse
