#include "Commands.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <csignal>
#include <cstdio>

namespace gradfuse::tool {
namespace {

enum ExitStatus { Done = 0, BadInput = 1, Failure = 3 };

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

void dispatch(llvm::ArrayRef<char *> arguments) {
  if (arguments.empty())
    fail("no command was given\n{}", usage());
  const std::string_view name = arguments.front();
  if (name == "--help" || name == "-h" || name == "help")
    return print(usage() + "\n");
  if (name == "--version")
    return print("gradfuse " GRADFUSE_VERSION "\n");
  std::vector<std::string> known;
  for (const Command &command : commands) {
    if (command.name == name)
      return command.run(CommandLine(name, arguments.drop_front()));
    known.emplace_back(command.name);
  }
  fail("unknown command {}{}\n{}", quote(name), suggest(name, known), usage());
}

int complain(const char *kind, const char *message, ExitStatus status) {
  std::fprintf(stderr, "gradfuse: %s: %s\n", kind, message);
  return status;
}

} // namespace
} // namespace gradfuse::tool

int main(int argc, char **argv) {
  using namespace gradfuse;
  using namespace gradfuse::tool;
  // A closed pipe or a limit on file size is then a failed write, which is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    dispatch({argv + 1, argv + argc});
    return Done;
  } catch (const Error &error) {
    return complain(error.kind() == ErrorKind::Internal ? "internal error" : "error", error.what(),
                    error.kind() == ErrorKind::Input ? BadInput : Failure);
  } catch (const std::bad_alloc &) {
    return complain("error", "out of memory", Failure);
  } catch (const std::exception &error) {
    return complain("internal error", error.what(), Failure);
  }
}
