#include "Divergence/RestartPoint.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

#include <cstdio>

namespace gradfuse {

void RestartPoint::moveTo(const std::string &checkpoint, std::int64_t steps) {
  if (!llvm::sys::fs::is_regular_file(checkpoint))
    return;
  read_ = [file = mapFile(checkpoint)] { return parseSafetensors(file); };
  steps_ = steps;
  age_ = 0;
}

void RestartPoint::advance(const Executable &executable, std::int64_t steps) {
  constexpr double leastSeconds = 30, secondsPerByte = 200e-9;
  age_ += stopwatch_.lap();
  if (age_ < leastSeconds)
    return;
  double bytes = 0;
  for (const Port &port : executable.ports)
    if (port.isWritten)
      bytes += static_cast<double>(deviceBytes(port.type));
  if (age_ < bytes * secondsPerByte)
    return;
  age_ = 0;

  // The room on the disk may be needed for a checkpoint. Without a new point the old one serves.
  llvm::SmallString<128> name;
  if (llvm::sys::fs::createTemporaryFile("gradfuse", "safetensors", name))
    return;
  const std::string path(name);
  const auto removal = llvm::make_scope_exit([&] { std::remove(path.c_str()); });
  if (const auto space = llvm::sys::fs::disk_space(path);
      !space || static_cast<double>(space->available) < 8 * bytes)
    return;
  LiteralMap written;
  for (std::size_t i = 0; i < executable.ports.size(); ++i)
    if (executable.ports[i].isWritten)
      written.emplace(executable.ports[i].name, hostView(executable.peek(i)));
  try {
    writeSafetensors(path, written, {}, Durability::Cached);
    moveTo(path, steps);
  } catch (const Error &) {
    return;
  }
}

} // namespace gradfuse
