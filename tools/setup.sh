#!/usr/bin/env bash
# Installs what one purpose needs and this machine lacks. Quick when nothing is missing.
#
#   tools/setup.sh VENV build|wheel|test|lint
#
# System packages come from apt, unless $APT is "no". Python packages go into VENV, LibTorch's wheel
# among them unless $LIBTORCH names another LibTorch. The sources of KenLM and lilcom, cuDNN's
# headers and Apache Arrow go into VENV/src, unless $KENLM, $LILCOM, $CUDNN_FRONTEND or $ARROW names
# others; $ARROW may also be "no". For the tests and the benchmark, fairseq goes into VENV/fairseq.
# FFmpeg's libraries are left out if $FFMPEG is "no".
set -euo pipefail

venv=$1
purpose=$2
requirements="$(dirname "$0")/requirements/$purpose.txt"

case $purpose in
  build)
    packages=(g++ cmake ninja-build ccache pkg-config python3-venv libcli11-dev libfmt-dev
      libgmock-dev libgtest-dev libsndfile1-dev libsoxr-dev libyaml-cpp-dev libzip-dev
      nlohmann-json3-dev libcurl4-openssl-dev libssl-dev libsentencepiece-dev libicu-dev mold
      zlib1g-dev libmpg123-dev libarchive-dev libeigen3-dev)
    [[ ${FFMPEG:-} == no ]] || packages+=(libavformat-dev)
    ;;
  test)
    packages=(espeak-ng openmpi-bin iproute2 nftables)
    # Ubuntu has Chromium only as a snap. The tests that need a browser skip without one.
    if grep -qsx ID=debian /etc/os-release; then packages+=(chromium-headless-shell); fi
    ;;
  wheel) packages=(python3-venv python3-dev) ;;
  lint) packages=(python3-venv python3-dev git) ;;
esac

install_system_packages() {
  [[ ${APT:-} == no ]] && return
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so see to the equivalents of: ${packages[*]}" >&2
    return
  fi
  local missing=() as_root=()
  for package in "${packages[@]}"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "error: installing needs root. Have this run: apt-get install ${missing[*]}" >&2
      echo "Or use conda, which needs none: see docs/install.md" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  [[ $purpose == build && -n ${LIBTORCH:-} ]] && return
  local stamp="$venv/$purpose.installed"
  cmp -s "$requirements" "$stamp" && return
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  echo "Installing $(xargs <"$requirements") into $venv"
  if ! "$venv/bin/pip" install --quiet --no-cache-dir --requirement "$requirements"; then
    echo "error: pip failed under $("$venv/bin/python" --version). These packages need Python 3.10" \
      "to 3.14. To change it, delete $venv and put another python3 first on PATH." >&2
    exit 1
  fi
  cp "$requirements" "$stamp"
}

# fetch_sources NAME GIVEN: unpacks the source archive that requirements/NAME.txt pins into
# VENV/src/NAME, unless GIVEN names other sources.
fetch_sources() {
  [[ $purpose == build && -z $2 ]] || return 0
  local pinned folder="$venv/src/$1"
  pinned="$(dirname "$0")/requirements/$1.txt"
  cmp -s "$pinned" "$folder/fetched" && return
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  echo "Fetching the sources of $1 into $folder"
  rm -rf "$folder"
  "$venv/bin/pip" download --quiet --no-cache-dir --no-deps --no-binary "$1" \
    --requirement "$pinned" --dest "$folder"
  tar --extract --file "$folder/$1"-*.tar.gz --directory "$folder" --strip-components 1 \
    --no-same-owner --touch
  cp "$pinned" "$folder/fetched"
}

# fetch_wheel NAME WITHOUT: unpacks the wheel that requirements/NAME.txt pins into VENV/src/NAME, for
# its headers and libraries. The build works without them, so a failure is no error.
fetch_wheel() {
  local pinned folder="$venv/src/$1"
  pinned="$(dirname "$0")/requirements/$1.txt"
  cmp -s "$pinned" "$folder/fetched" && return
  echo "Fetching $(xargs <"$pinned") into $folder"
  rm -rf "$folder"
  # Every Python's wheel has the same headers and libraries.
  if { [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"; } &&
    "$venv/bin/pip" install --quiet --no-cache-dir --no-deps --no-compile --retries 1 \
      --python-version 3.12 --target "$folder" --requirement "$pinned"; then
    cp "$pinned" "$folder/fetched"
  else
    echo "warning: building without $2" >&2
  fi
}

# Only a build with nvcc uses these headers.
fetch_cudnn_frontend() {
  [[ $purpose == build && -z ${CUDNN_FRONTEND:-} ]] || return 0
  command -v nvcc >/dev/null || [[ -x ${CUDA_PATH:-/usr/local/cuda}/bin/nvcc ]] || return 0
  fetch_wheel cudnn-frontend "cuDNN's attention; CUDNN_FRONTEND=DIR names its headers"
}

fetch_arrow() {
  [[ $purpose == build && -z ${ARROW:-} ]] || return 0
  fetch_wheel arrow "Parquet; ARROW=DIR names the folder of a pyarrow wheel"
}

# fairseq has no wheel for a current Python, so this takes the one for Python 3.8. The tests and the
# benchmark use none of its compiled modules. It needs an old Hydra, which must not replace anybody
# else's, hence a folder of its own. Only pip's legacy resolver accepts that OmegaConf's metadata.
fetch_fairseq() {
  [[ $purpose == test ]] || return 0
  local pinned folder="$venv/fairseq"
  pinned="$(dirname "$0")/requirements/fairseq.txt"
  cmp -s "$pinned" "$folder/fetched" && return
  echo "Installing $(xargs <"$pinned") into $folder"
  rm -rf "$folder"
  "$venv/bin/pip" install --quiet --no-cache-dir --no-deps --no-compile --target "$folder" \
    --python-version 3.8 --platform manylinux1_x86_64 --use-deprecated legacy-resolver \
    --requirement "$pinned"
  cp "$pinned" "$folder/fetched"
}

install_system_packages
install_python_packages
fetch_sources kenlm "${KENLM:-}"
fetch_sources lilcom "${LILCOM:-}"
fetch_cudnn_frontend
fetch_arrow
fetch_fairseq
