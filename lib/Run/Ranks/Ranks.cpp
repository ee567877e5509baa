#include "Ranks/Ranks.h"

#include "MODEL_launcher.h"
#include "Native/CCompiler.h"
#include "Native/SharedLibrary.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <fstream>
#include <unistd.h>

namespace gradfuse {
namespace {

/// MPI itself ends all ranks if one of these calls fails.
constexpr std::string_view bridgeToMpi = R"(#define _DEFAULT_SOURCE
#include <mpi.h>
#include <stdlib.h>

static MPI_Comm machine;
static int has_parted, has_disbanded;

/* A launcher may kill all ranks once one has exited, so none goes before rank 0 has had its say. */
void ranks_disband(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  has_disbanded = 1;
}

static void leave(int status, void *unused) {
  if (has_disbanded)
    return;
  if (!has_parted)
    MPI_Abort(MPI_COMM_WORLD, status);
  ranks_disband();
}

void ranks_join(int *facts) {
  int level;
  /* For a sum in place, Open MPI's default sends whole buckets up and down a tree. This is
   * Rabenseifner's algorithm, in which each rank sums a part. */
  setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "3", 0);
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
  on_exit(leave, NULL);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(MPI_COMM_WORLD, facts);
  MPI_Comm_size(MPI_COMM_WORLD, facts + 1);
  MPI_Comm_rank(machine, facts + 2);
  MPI_Comm_size(machine, facts + 3);
}

void ranks_gather(const void *own, int bytes, void *all, int is_on_machine) {
  MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, is_on_machine ? machine : MPI_COMM_WORLD);
}

void ranks_sum(void *data, int bytes, int is_wide) {
  MPI_Allreduce(MPI_IN_PLACE, data, bytes / (is_wide ? 8 : 4), is_wide ? MPI_DOUBLE : MPI_FLOAT,
                MPI_SUM, MPI_COMM_WORLD);
}

void ranks_broadcast(void *data, int bytes) { MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD); }

void ranks_part(void) { has_parted = 1; }
)";

std::optional<std::string> buildBridge(BuildCache &cache) {
  const std::optional<CCompiler> compiler = CCompiler::findForMpi(1);
  return compiler ? compiler->tryLibrary(bridgeToMpi, cache) : std::nullopt;
}

int asMpiCount(std::int64_t bytes) {
  if (bytes > INT32_MAX)
    fail("the ranks cannot exchange a tensor of more than 2 GiB");
  return static_cast<int>(bytes);
}

} // namespace

std::int64_t Ranks::launched() { return gf_launched_ranks(); }

bool Ranks::isLaunchersChild() {
  std::ifstream parents(fmt::format("/proc/{}/environ", ::getppid()));
  const std::string inherited = gf_launcher_variable() + std::string("=");
  for (std::string setting; std::getline(parents, setting, '\0');)
    if (setting.starts_with(inherited))
      return false;
  return parents.eof();
}

bool Ranks::canJoin() {
  BuildCache cache{Diagnostics()};
  return buildBridge(cache).has_value();
}

void Ranks::join(const Diagnostics &diagnostics) {
  BuildCache cache(diagnostics);
  const std::optional<std::string> path = buildBridge(cache);
  if (!path)
    failSystem("to run on several ranks, gradfuse needs an mpicc that works; {}", howToGetMpi);
  const SharedLibrary library(*path);
  const auto load = [&]<class Call>(Call *&call, const char *name) {
    call = library.find<Call>(name);
  };
  load(calls_.gather, "ranks_gather");
  load(calls_.sum, "ranks_sum");
  load(calls_.broadcast, "ranks_broadcast");
  load(calls_.part, "ranks_part");
  load(calls_.disband, "ranks_disband");
  library.find<void(Facts *)>("ranks_join")(&facts_);
}

void Ranks::part() {
  hasParted_ = true;
  if (calls_.part != nullptr)
    calls_.part();
}

void Ranks::disband() {
  if (calls_.disband != nullptr)
    calls_.disband();
  facts_ = {};
}

std::string Ranks::gather(std::string_view bytes, Scope scope) const {
  if (count() == 1)
    return std::string(bytes);
  const bool isOnMachine = scope == Scope::Machine;
  std::string all(bytes.size() * (isOnMachine ? facts_.countOnMachine : facts_.count), '\0');
  calls_.gather(bytes.data(), asMpiCount(std::ssize(bytes)), all.data(), isOnMachine ? 1 : 0);
  return all;
}

void Ranks::sum(void *data, std::int64_t bytes, DType dtype) const {
  constexpr std::int64_t piece = 1 << 30;
  for (std::int64_t done = 0; count() > 1 && done < bytes; done += piece)
    calls_.sum(static_cast<char *>(data) + done, asMpiCount(std::min(piece, bytes - done)),
               dtype == DType::Float64 ? 1 : 0);
}

void Ranks::sum(llvm::MutableArrayRef<double> values) const {
  sum(values.data(), static_cast<std::int64_t>(values.size() * sizeof(double)), DType::Float64);
}

void Ranks::broadcast(void *data, std::int64_t bytes) const {
  if (count() > 1)
    calls_.broadcast(data, asMpiCount(bytes));
}

void Ranks::together(llvm::function_ref<void()> work) {
  if (count() == 1)
    return work();
  struct Outcome {
    ErrorKind kind = ErrorKind::Input;
    std::size_t length = 0;
  };
  Outcome own;
  std::string message;
  try {
    work();
  } catch (const Error &error) {
    message = error.what();
    own = {error.kind(), message.size()};
  }
  const std::vector<Outcome> outcomes = gatherAll<Outcome>(own);
  const auto hasFailed = [](const Outcome &outcome) { return outcome.length > 0; };
  const auto first = llvm::find_if(outcomes, hasFailed);
  if (first == outcomes.end())
    return;
  const std::int64_t culprit = first - outcomes.begin();
  message.resize(first->length);
  message = gather(message).substr(culprit * first->length, first->length);
  if (!llvm::all_of(outcomes, hasFailed))
    message = fmt::format("rank {}: {}", culprit, message);
  part();
  throw Error(first->kind, rank() == 0 ? message : "");
}

} // namespace gradfuse
