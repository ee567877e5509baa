// Before the first step, the ranks compare all that decides what they compute and exchange.
#pragma once

#include "Data/Checkpoint.h"
#include "FolderContents.h"
#include "Ranks/Ranks.h"

namespace gradfuse {

/// What one rank has been given. `validated` is null without --validate.
struct RankSetup {
  const RunOptions &options;
  const FolderContents &folder;
  const GivenTensors &given, *validated;
  const StartingState &start;
};

/// Stops all ranks if one has another folder, other data or other flags. Other weights to start
/// from only get a warning if the run trains, since its first step broadcasts those of rank 0.
void requireAgreement(const RankSetup &setup, bool trains, Ranks &ranks,
                      const Diagnostics &diagnostics);

/// Stops all ranks unless each has a data-parallel folder, or none has.
void requireOneKindOfFolder(bool isDataParallel, Ranks &ranks);

/// Stops all ranks if they have different engines, which exchange in different ways.
void requireOneEngine(Engine engine, Ranks &ranks);

} // namespace gradfuse
