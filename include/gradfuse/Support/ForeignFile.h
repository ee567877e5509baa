// Files that are often given in place of a model or of tensors.
#pragma once

#include <string_view>

namespace gradfuse {

/// Refuses the small text file that stands for a large one in a checkout without Git LFS.
void refuseLfsPointer(std::string_view bytes);

/// Refuses a file that a download, an editor or an archiver left in place of any wanted one.
void refuseStandIn(std::string_view bytes);

/// What the file is, as in "a TFLite model", if its first bytes tell; otherwise empty.
std::string_view nameOfFormat(std::string_view bytes);

} // namespace gradfuse
