#include "fairtrain/base/error.h"
#include "fairtrain/prepare/command.h"

int main(int argc, char** argv) {
  return fairtrain::run_main(
      [&] { return fairtrain::prepare::prepare_command({argv, argv + argc}); });
}
