// How the readers list a model's ops, and refuse the ones that they lack.
#pragma once

#include "gradfuse/Interchange/ModelOutline.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

#include <map>

namespace gradfuse {

template <class Key>
std::vector<ModelOutline::OpCount> sortedByName(std::map<Key, ModelOutline::OpCount> counts) {
  std::vector<ModelOutline::OpCount> sorted;
  sorted.reserve(counts.size());
  for (auto &entry : counts)
    sorted.push_back(std::move(entry.second));
  return sorted;
}

/// The name of an op as it stands, or quoted if it would not show.
inline std::string printable(std::string_view text) {
  return llvm::all_of(text, llvm::isPrint) && !text.empty() ? std::string(text) : quote(text);
}

/// "3 nodes, such as 'a'".
inline std::string describeNodesOf(const ModelOutline::OpCount &op) {
  return fmt::format("{}, {} {}", plural(op.count, "node"), op.count == 1 ? "named" : "such as",
                     quote(op.firstNode));
}

/// Each entry describes one op.
[[noreturn]] inline void failForUnsupportedOps(const std::vector<std::string> &entries) {
  fail("{}: {}; export the model without {} (`gradfuse inspect --ops` lists the supported ops)",
       plural(std::ssize(entries), "unsupported op"), llvm::join(entries, ", "),
       entries.size() == 1 ? "it" : "them");
}

} // namespace gradfuse
