// Which tensor of a checkpoint belongs to which weight. An exporter's numbered names differ from
// one export to the next, so a weight goes by its name in the user's model where that is known.
#pragma once

#include "Executable.h"

namespace gradfuse {

/// Stores a port's value under each name that loaders look for, and records its source name.
void addToCheckpoint(const Port &port, const Literal &value, LiteralMap &tensors,
                     Metadata &metadata);

class SavedTensors {
public:
  SavedTensors(const LiteralMap &tensors, const Metadata &metadata);

  /// The port's value, in the port's type. Ask for an optimizer's counter after its moments.
  std::optional<Literal> find(const Port &port);
  /// The tensors that find() has accounted for.
  const std::vector<std::string> &used() const { return used_; }
  /// Those that it could match only by an exporter's numbering.
  const std::vector<std::string> &unverified() const { return unverified_; }

private:
  struct Saved {
    std::string name;
    const Literal *value;
    OtherName source;
  };

  const Saved *match(const Port &port, const OtherName &source);

  std::map<std::string, Saved> byName_;
  std::map<std::string, const Saved *> bySource_;
  std::vector<std::string> used_, unverified_;
  bool hasMoments_ = false;
};

} // namespace gradfuse
