// Preloaded into a program, this lets it stop just before main() and fork for each command that
// tests/programs/fork_server.py sends. Loading LibTorch takes longer than most tests' runs, and is
// then paid once.
//
// A request on stdin is three lists of strings: the folder with the files for stdout and stderr,
// the arguments, and the environment. Each list is its length and then its items, all ended by NUL.
// The answer on stdout is two lines: the child's process id, and then its wait status.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

using Main = int (*)(int, char**, char**);
using Strings = std::vector<std::string>;

Main program_main = nullptr;

/// Ends the server when the tests close its stdin.
std::string read_string() {
  std::string text;
  for (int byte = 0; (byte = std::getchar()) != '\0';) {
    if (byte == EOF) _exit(0);
    text += static_cast<char>(byte);
  }
  return text;
}

Strings read_list() {
  Strings list(std::stoul(read_string()));
  for (std::string& item : list) item = read_string();
  return list;
}

[[noreturn]] void run_command(const Strings& places, Strings& arguments, Strings& environment) {
  if (chdir(places[0].c_str()) != 0) std::abort();
  const Strings streams = {"/dev/null", places[1], places[2]};
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    close(descriptor);
    const int mode = descriptor == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_APPEND;
    if (open(streams[descriptor].c_str(), mode) != descriptor) std::abort();
  }
  clearenv();
  for (std::string& setting : environment) putenv(setting.data());
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  std::exit(program_main(static_cast<int>(arguments.size()), argv.data(), environ));
}

int serve(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  while (true) {
    const Strings places = read_list();
    Strings arguments = read_list();
    Strings environment = read_list();
    const pid_t child = fork();
    if (child == 0) run_command(places, arguments, environment);
    dprintf(STDOUT_FILENO, "%d\n", child);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) std::abort();
    dprintf(STDOUT_FILENO, "%d\n", status);
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): it replaces glibc's.
extern "C" int __libc_start_main(Main entry, int argc, char** argv, void* init, void* finish,
                                 void* finish_loader, void* stack_end) {
  program_main = entry;
  const auto start =
      reinterpret_cast<decltype(&__libc_start_main)>(dlsym(RTLD_NEXT, "__libc_start_main"));
  return start(serve, argc, argv, init, finish, finish_loader, stack_end);
}
