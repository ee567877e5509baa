// The zip archive that torch.export.save writes.
#pragma once

#include "Torch/Program.h"
#include "gradfuse/IR/Literal.h"
#include "gradfuse/Support/Zip.h"

namespace gradfuse::torch {

class Archive {
public:
  /// Refuses an archive of a release that pickled its weights.
  explicit Archive(const Bytes &file);

  const Program &program() const { return program_; }

  /// Where a stored input lies. Its `file` is a path in the archive.
  const Payload &payloadOf(const InputSpec &input) const;
  /// A row-major tensor points into the archive. Any other is copied into that order.
  Literal read(const Payload &payload) const;

private:
  ZipArchive zip_;
  Program program_;
  Payloads payloads_;
  /// Several tensors may lie in one member, which may have had to be decompressed.
  mutable std::map<std::string, Bytes> members_;
};

} // namespace gradfuse::torch
