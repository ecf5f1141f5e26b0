#include "fairtrain/base/error.h"
#include "fairtrain/compare/command.h"

int main(int argc, char** argv) {
  return fairtrain::run_main(
      [&] { return fairtrain::compare::compare_command({argv, argv + argc}); });
}
