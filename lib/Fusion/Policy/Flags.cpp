// Reads MindSpore's graph-kernel flag string: words of the form --key or --key=value.
#include "Policy/Policy.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

namespace gradfuse::fusion {
namespace {

constexpr std::string_view honouredFlags[] = { // NOLINT(modernize-avoid-c-arrays)
    "opt_level",
    "fusion_ops_level",
    "enable_stitch_fusion",
    "enable_parallel_fusion",
    "enable_recompute_fusion",
    "enable_cluster_ops",
    "disable_cluster_ops",
    "enable_cluster_ops_only",
    "enable_expand_ops",
    "disable_expand_ops",
    "enable_expand_ops_only"};

/// MindSpore's flags that steer something which gradfuse does not have.
constexpr std::string_view ignoredFlags[] = { // NOLINT(modernize-avoid-c-arrays)
    "enable_low_precision", "enable_trans_op_optimize",   "dump_as_text",           "online_tuning",
    "repository_path",      "enable_simplify_exprs_only", "disable_simplify_exprs", "enable_pass",
    "disable_pass"};

/// The ops of MindSpore's own lists, of which gradfuse may have none by that name.
constexpr std::string_view foreignOps[] = { // NOLINT(modernize-avoid-c-arrays)
    "AssignAdd",
    "ClipByNormNoDivSum",
    "DropoutGrad",
    "EqualCount",
    "Erfc",
    "FusedAdam",
    "FusedAdamWeightDecay",
    "FusedMulAdd",
    "Identity",
    "LambApplyOptimizerAssign",
    "LambApplyWeightAssign",
    "MaximumGrad",
    "MinimumGrad",
    "OnesLike",
    "Slice",
    "SoftmaxGradExt",
    "SqrtGrad",
    "SquareSumAll",
    "SquaredDifference",
    "Squeeze",
    "StandardNormal",
    "UserDefined"};

class FlagString {
public:
  FlagString(llvm::StringRef text, const Diagnostics &diagnostics) : diagnostics_(diagnostics) {
    llvm::SmallVector<llvm::StringRef> words;
    llvm::SplitString(text, words);
    for (const llvm::StringRef word : words)
      add(word);
  }

  int number(const std::string &key, int otherwise, int most) const {
    const auto found = values_.find(key);
    if (found == values_.end())
      return otherwise;
    int value = 0;
    if (llvm::StringRef(found->second).getAsInteger(10, value) || value < 0 || value > most)
      fail("--{} takes a number from 0 to {}, not {}", key, most, quote(found->second));
    return value;
  }

  bool boolean(const std::string &key, bool otherwise) const {
    const auto found = values_.find(key);
    if (found == values_.end())
      return otherwise;
    const std::string value = llvm::StringRef(found->second).lower();
    if (value.empty() || value == "true" || value == "on" || value == "1")
      return true;
    if (value != "false" && value != "off" && value != "0")
      fail("--{} takes true, on, 1, false, off or 0, not {}", key, quote(found->second));
    return false;
  }

  /// An expand list holds composite ops, and a cluster list the others.
  std::optional<std::vector<Op>> ops(const std::string &key, bool composite) const {
    const auto found = values_.find(key);
    if (found == values_.end())
      return std::nullopt;
    llvm::SmallVector<llvm::StringRef> names;
    llvm::SplitString(found->second, names, ",");
    if (names.empty())
      fail("--{0} needs a list of ops, as in --{0}={1}", key, composite ? "GeLU,ReLU" : "Add,Mul");
    std::vector<Op> ops;
    for (const std::string_view name : names) {
      const std::optional<Op> op = parseOp(name);
      if (op && isComposite(*op) == composite)
        ops.push_back(*op);
      else if (op)
        warn(fmt::format("{} in --{} has no effect; it belongs in a list of {} ops", name, key,
                         composite ? "cluster" : "expand"));
      else if (llvm::is_contained(foreignOps, name))
        warn(fmt::format("{} in --{} has no effect; gradfuse has no such op", name, key));
      else
        refuseOp(key, name);
    }
    return ops;
  }

  /// Only `opt_level=0` agrees with -O0.
  void refuseUnderO0() const {
    for (const auto &[key, value] : values_)
      if (key != "opt_level" || number(key, 0, 3) != 0)
        fail("--{} cannot apply under -O0, which fuses nothing; use -O1 or above", key);
  }

  void warn(const std::string &message) const {
    diagnostics_.warn("--graph-kernel-flags: " + message);
  }

private:
  void add(llvm::StringRef word) {
    if (!word.consume_front("--"))
      fail("expected --key or --key=value, found {}", quote(word));
    const std::string key = word.split('=').first.str();
    if (llvm::is_contained(honouredFlags, key)) {
      values_[key] = word.split('=').second.str();
    } else if (llvm::is_contained(ignoredFlags, key)) {
      warn(fmt::format("--{} has no meaning in gradfuse, and is ignored", key));
    } else {
      std::vector<std::string> known(std::begin(honouredFlags), std::end(honouredFlags));
      known.insert(known.end(), std::begin(ignoredFlags), std::end(ignoredFlags));
      fail("unknown flag {}{}", quote(key), suggest(key, known));
    }
  }

  [[noreturn]] static void refuseOp(const std::string &key, std::string_view name) {
    std::vector<std::string> known;
    for (const Op op : allOps())
      known.emplace_back(opName(op));
    fail("unknown op {} in --{}{}", quote(name), key, suggest(name, known));
  }

  const Diagnostics &diagnostics_;
  std::map<std::string, std::string> values_;
};

/// `_only` replaces the list and overrides the other two; otherwise removals come last.
void editList(Policy &policy, const FlagString &flags, const std::string &list, bool composite) {
  const auto set = [&](const std::optional<std::vector<Op>> &ops, Listing listing) {
    for (const Op op : ops.value_or(std::vector<Op>()))
      policy.listings[static_cast<std::size_t>(op)] = listing;
  };
  set(flags.ops("enable_" + list, composite), Listing::UserOn);
  set(flags.ops("disable_" + list, composite), Listing::UserOff);
  if (const auto only = flags.ops("enable_" + list + "_only", composite)) {
    for (const Op op : allOps())
      if (isComposite(op) == composite)
        policy.listings[static_cast<std::size_t>(op)] = Listing::UserOff;
    set(only, Listing::UserOn);
  }
}

Policy readPolicy(const FusionOptions &options, const Diagnostics &diagnostics) {
  const FlagString flags(options.graphKernelFlags, diagnostics);
  const FusionRules &rules = options.backend->fusion;
  Policy policy{options.backend->facts, rules, options.backend->library,
                flags.number("opt_level", options.level, 3)};
  const bool full = policy.level >= 2;
  policy.stitch = flags.boolean("enable_stitch_fusion", full);
  policy.recompute = flags.boolean("enable_recompute_fusion", full);
  policy.parallel = flags.boolean("enable_parallel_fusion", full && rules.hasParallelFusion);
  policy.atomicAdd = full && rules.addsAtomically != nullptr;
  policy.joinProducts = full && rules.joinsProducts && options.callsTakeTiles;
  policy.explain = options.explain;
  if (policy.parallel && !rules.hasParallelFusion) {
    flags.warn(fmt::format("--enable_parallel_fusion is ignored; {} has no parallel fusion",
                           targetName(options.backend->kind)));
    policy.parallel = false;
  }

  const int opsLevel = flags.number("fusion_ops_level", policy.level - 1, 3);
  for (const Op op : allOps())
    policy.listings.push_back(isListedByDefault(op, rules, opsLevel) ? Listing::On : Listing::Off);
  editList(policy, flags, "cluster_ops", false);
  editList(policy, flags, "expand_ops", true);
  if (options.level == 0)
    flags.refuseUnderO0();
  return policy;
}

} // namespace

Policy makePolicy(const FusionOptions &options, const Diagnostics &diagnostics) {
  return withContext([] { return "--graph-kernel-flags"; },
                     [&] { return readPolicy(options, diagnostics); });
}

} // namespace gradfuse::fusion
