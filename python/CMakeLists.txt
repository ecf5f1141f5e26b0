# The wheel, which pip builds through pyproject.toml. Its package is an installation of the ordinary
# build, less the copies of other libraries, with the binding beside it:
#
#   fairtrain/    the Python modules, bin/, lib/, include/ and share/
#   scripts       a launcher for each program
cmake_minimum_required(VERSION 3.22)
project(fairtrain_wheel LANGUAGES CXX)

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)
set(build "${root}/build")

# The ordinary build outlasts pip's temporary environment, and must not take its tools. It is given
# no LibTorch, so it uses the wheel that this one depends on.
string(REGEX REPLACE "[^:]*pip-build-env[^:]*:" "" path "$ENV{PATH}")
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env --unset=PYTHONPATH --unset=CC --unset=CXX "PATH=${path}"
    make wheel-inputs LIBTORCH=
  WORKING_DIRECTORY "${root}" COMMAND_ERROR_IS_FATAL ANY)
load_cache("${build}" READ_WITH_PREFIX "" ARROW)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_program(patchelf patchelf REQUIRED)

nanobind_add_module(_native binding.cc)
target_include_directories(_native PRIVATE "${root}")
target_link_libraries(_native PRIVATE "${build}/lib/libfairtrain.so")
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _native LIBRARY DESTINATION fairtrain)

file(STRINGS "${root}/tools/requirements/build.txt" torch_version REGEX "^torch==")
string(REPLACE "torch==" "" torch_version "${torch_version}")
file(CONFIGURE OUTPUT torch_version.txt CONTENT "${torch_version}\n")
install(FILES "${PROJECT_BINARY_DIR}/torch_version.txt" DESTINATION fairtrain)

set(python_version ${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
configure_file(launcher.sh.in launcher.sh @ONLY)
file(GLOB programs RELATIVE "${build}/bin" "${build}/bin/fairtrain-*" "${build}/bin/kenlm-*")
list(FILTER programs EXCLUDE REGEX "\\.py$")
foreach(program ${programs})
  install(PROGRAMS "${PROJECT_BINARY_DIR}/launcher.sh" DESTINATION "${SKBUILD_SCRIPTS_DIR}"
    RENAME ${program})
endforeach()
install(PROGRAMS "${root}/tools/fairtrain-train.py" DESTINATION "${SKBUILD_SCRIPTS_DIR}")
install(FILES "${root}/tools/completion.bash"
  DESTINATION "${SKBUILD_DATA_DIR}/share/bash-completion/completions" RENAME fairtrain-train)

configure_file(fill_package.cmake.in fill_package.cmake @ONLY)
install(SCRIPT "${PROJECT_BINARY_DIR}/fill_package.cmake")
