// fairtrain-train and fairtrain-checkpoint in one program, with the toy family in its catalog.

#include <set>

#include "fairtrain/app/commands.h"
#include "tests/toy/family.h"
#include "tools/fast_exit.h"

int main(int argc, char** argv) {
  using namespace fairtrain;
  skip_library_teardown_at_exit();
  return run_main([&] {
    Catalog catalog = app::builtin_catalog();
    toy::register_family(catalog);
    const std::vector<std::string> words(argv, argv + argc);
    const std::set<std::string> subcommands = {"info", "average", "export"};
    if (argc > 1 && subcommands.contains(words[1])) return app::checkpoint_command(words, catalog);
    return app::train_command(words, catalog);
  });
}
