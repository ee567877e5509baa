// Replaces several files of a folder at one stroke, without replacing the folder, which may be a
// mount point or a working directory, and may hold other files.
//
// Each name first becomes a link to its old file, by way of one link that all share. Turning that
// one to the new files is the stroke, and then the new files take the places of their links. So
// wherever the process dies, the names give all the old files or all the new ones.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <string>
#include <string_view>
#include <vector>

namespace gradfuse {

/// Where below `staging` switchFiles() looks for the file `name`.
std::string stagedPath(std::string_view staging, std::string_view name);

/// Gives each of `names` its staged file, in that order, or removes it if it has none. Folders that
/// this empties go too. `staging` must be on the same mount as `folder`. After a failure the old
/// files are in place.
///
/// Where the file system has no links, all old files but the first are removed, from the last one
/// back, before any new one arrives. An interruption can then leave too few files, but no mixture.
void switchFiles(const std::string &folder, const std::string &staging,
                 llvm::ArrayRef<std::string> names);

/// Removes a folder with all that it holds. A link of that name is removed without being followed.
void removeTree(const std::string &path);

/// The lines of a file that are paths below a folder. A missing file has none.
std::vector<std::string> readFileList(const std::string &path);

} // namespace gradfuse
