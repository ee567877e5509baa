#pragma once

#include "Executable.h"

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Training/Adapter.h"

namespace gradfuse {

/// Writes the trained model for --save-model. It is made before the first step, so that a folder
/// without a model is refused before any work.
class ModelSaver {
public:
  explicit ModelSaver(const std::string &folder);

  void save(const Executable &executable, const std::string &path,
            const Diagnostics &diagnostics) const;

private:
  Bytes skeleton_;
  CompileOptions compiled_;
  std::vector<Adapter> adapters_;
};

} // namespace gradfuse
