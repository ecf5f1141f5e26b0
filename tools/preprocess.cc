#include "fairtrain/base/error.h"
#include "fairtrain/preprocess/command.h"

int main(int argc, char** argv) {
  return fairtrain::run_main(
      [&] { return fairtrain::preprocess::preprocess_command({argv, argv + argc}); });
}
