#include "Commands.h"
#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/StringSaver.h>

#include <csignal>

namespace gradfuse::tool {
namespace {

struct Command {
  std::string_view name, summary;
  void (*run)(const CommandLine &line);
};

constexpr std::array commands{
    Command{"compile", "compiles a model to a kernel graph in a folder", compileCommand},
    Command{"run", "runs a compiled folder, a model or a kernel", runCommand},
    Command{"opt", "runs passes on a file and prints the IR", optCommand},
    Command{"inspect", "describes a model, a kernel or a compiled folder", inspectCommand},
};

std::string usage() {
  std::string text = "usage: gradfuse COMMAND [ARGUMENT...]\n\n";
  for (const Command &command : commands)
    text += fmt::format("  {:9}{}\n", command.name, command.summary);
  return text + "\n`gradfuse COMMAND --help` lists a command's flags.";
}

/// Replaces each `@FILE` by the words in that file.
llvm::SmallVector<const char *> expandResponseFiles(llvm::ArrayRef<char *> arguments,
                                                    llvm::StringSaver &saver) {
  llvm::SmallVector<const char *> words(arguments.begin(), arguments.end());
  cl::ExpandResponseFiles(saver, cl::TokenizeGNUCommandLine, words);
  for (const llvm::StringRef word : words)
    if (word.size() > 1 && word.front() == '@' && !llvm::isDigit(word[1])) // `--wrt @0` is no file.
      fail("cannot read the response file {}; check the path", quote(word.drop_front()));
  return words;
}

/// `line` outlives a failure, because it says how to report that.
void dispatch(llvm::ArrayRef<const char *> arguments, std::optional<CommandLine> &line) {
  if (arguments.empty())
    fail("no command was given\n{}", usage());
  const std::string_view name = arguments.front();
  if (name == "--help" || name == "-h" || name == "help")
    return print(usage() + "\n");
  if (llvm::is_contained(arguments, std::string_view("--version")))
    return print("gradfuse " GRADFUSE_VERSION "\n");
  std::vector<std::string> known;
  for (const Command &command : commands) {
    if (command.name == name) {
      removeForeignFlags();
      return command.run(line.emplace(name, arguments.drop_front()));
    }
    known.emplace_back(command.name);
  }
  fail("unknown command {}{}\n{}", quote(name), suggest(name, known), usage());
}

} // namespace
} // namespace gradfuse::tool

int main(int argc, char **argv) {
  using namespace gradfuse;
  using namespace gradfuse::tool;
  // A closed pipe or a limit on file size is then a failed write, which is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // LLVM's containers would abort.
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { throw std::bad_alloc(); });
  std::optional<CommandLine> line;
  try {
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    dispatch(expandResponseFiles({argv + 1, argv + argc}, saver), line);
    return 0;
  } catch (const std::exception &error) {
    const auto *own = dynamic_cast<const Error *>(&error);
    const bool outOfMemory = dynamic_cast<const std::bad_alloc *>(&error) != nullptr;
    const bool internal = own ? own->kind() == ErrorKind::Internal : !outOfMemory;
    (line ? line->terminal() : Terminal())
        .report(internal ? "internal error" : "error",
                outOfMemory ? "out of memory" : error.what());
    return exitStatusOf(error);
  }
}
