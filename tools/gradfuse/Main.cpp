#include "Commands.h"
#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/StringSaver.h>

#include <array>
#include <csignal>

namespace gradfuse::tool {
namespace {

struct Command {
  std::string_view name, summary;
  void (*run)(CommandLine &line);
};

constexpr std::array commands{
    Command{"compile", "compiles a model to a training step: a kernel graph in a folder",
            compileCommand},
    Command{"run", "runs a compiled folder, a model or a kernel", runCommand},
    Command{"opt", "runs passes on a file and prints the IR", optCommand},
    Command{"inspect", "describes a model, a kernel or a compiled folder", inspectCommand},
};

std::string usage() {
  std::string text = "usage: gradfuse COMMAND [ARGUMENT...]\n\n";
  for (const Command &command : commands)
    text += fmt::format("  {:9}{}\n", command.name, command.summary);
  return text + "\nExample: gradfuse compile model.onnx -o out --loss=softmax-ce --optimizer=adam\n"
                "`gradfuse COMMAND --help` lists a command's flags, and `gradfuse --version` the "
                "release.";
}

/// Replaces each `@FILE` by the words in that file.
llvm::SmallVector<const char *> expandResponseFiles(llvm::ArrayRef<char *> arguments,
                                                    llvm::StringSaver &saver) {
  llvm::SmallVector<const char *> words(arguments.begin(), arguments.end());
  llvm::cl::ExpandResponseFiles(saver, llvm::cl::TokenizeGNUCommandLine, words);
  for (const llvm::StringRef word : words)
    if (word.size() > 1 && word.front() == '@' && !llvm::isDigit(word[1])) // `--wrt @0` is no file.
      fail("cannot read the response file {}; check the path", quote(word.drop_front()));
  return words;
}

const Command *findCommand(std::string_view name) {
  const auto *found =
      llvm::find_if(commands, [&](const Command &command) { return command.name == name; });
  return found == commands.end() ? nullptr : found;
}

[[noreturn]] void refuseCommand(std::string_view name) {
  std::vector<std::string> known;
  known.reserve(commands.size());
  for (const Command &command : commands)
    known.emplace_back(command.name);
  fail("unknown command {}{}\n{}", quote(name), suggest(name, known), usage());
}

/// The caller owns `line`, because it needs --diagnostics to report a failure.
void dispatch(llvm::SmallVector<const char *> arguments, std::optional<CommandLine> &line) {
  if (arguments.empty())
    fail("no command was given\n{}", usage());
  if (llvm::is_contained(arguments, std::string_view("--version")))
    return print("gradfuse " GRADFUSE_VERSION "\n");
  if (arguments.front() == std::string_view("help"))
    arguments.front() = "--help";

  // Flags may also stand before the command.
  const std::string_view first = arguments.front();
  const auto *name =
      first.starts_with('-') ? llvm::find_if(arguments, findCommand) : arguments.begin();
  const Command *command = name == arguments.end() ? nullptr : findCommand(*name);
  if (!command && (first == "--help" || first == "-h"))
    return print(usage() + "\n");
  if (!command)
    refuseCommand(first);
  arguments.erase(name);
  command->run(line.emplace(command->name, arguments));
}

/// Where to report a failure that comes before any flag was parsed.
Terminal earlyTerminal(llvm::ArrayRef<char *> arguments) {
  const bool wantsJson = llvm::is_contained(arguments, std::string_view("--diagnostics=json"));
  return {wantsJson ? MessageFormat::Json : MessageFormat::Text};
}

} // namespace
} // namespace gradfuse::tool

int main(int argc, char **argv) {
  using namespace gradfuse;
  using namespace gradfuse::tool;
  // A closed pipe or a limit on file size is then a failed write, which is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Without this, LLVM's containers abort when memory runs out.
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { throw std::bad_alloc(); });
  const llvm::ArrayRef<char *> arguments(argv + 1, argv + argc);
  std::optional<CommandLine> line;
  try {
    llvm::BumpPtrAllocator memory;
    llvm::StringSaver saver(memory);
    dispatch(expandResponseFiles(arguments, saver), line);
    return 0;
  } catch (const std::exception &error) {
    const auto *own = dynamic_cast<const Error *>(&error);
    const bool outOfMemory = dynamic_cast<const std::bad_alloc *>(&error) != nullptr;
    const bool internal = own ? own->kind() == ErrorKind::Internal : !outOfMemory;
    // Without a message, it is an error that rank 0 reports.
    if (*error.what() != '\0')
      (line ? line->terminal() : earlyTerminal(arguments))
          .report(internal ? "internal error" : "error",
                  outOfMemory ? "out of memory" : error.what());
    return exitStatusOf(error);
  }
}
