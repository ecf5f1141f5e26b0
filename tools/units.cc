#include "fairtrain/app/commands.h"
#include "fairtrain/base/error.h"

int main(int argc, char** argv) {
  return fairtrain::run_main([&] { return fairtrain::app::units_command({argv, argv + argc}); });
}
