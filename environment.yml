# All that the build needs, for a machine where you are not root. docs/install.md has the commands.
name: fairtrain
channels:
  - conda-forge
dependencies:
  - libtorch >=2.10
  - cxx-compiler
  - cmake >=3.22
  - make
  - ninja
  - pkg-config
  - cli11
  - eigen
  - ffmpeg
  - fmt
  - gmock
  - gtest
  - icu
  - libarchive
  - libcurl
  - libsentencepiece
  - libsndfile
  - libzip
  - mpg123
  - nlohmann_json
  - openssl
  - soxr
  - yaml-cpp
  - zlib
  # Fetches KenLM's sources, and runs the tests, whose torch 2.11 has no wheel for a newer Python.
  - python >=3.11,<3.15
  - pip
