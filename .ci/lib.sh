# shellcheck shell=bash
# Sourced by each topic, from the repository's root. Each `need_` function installs or builds what is missing.
set -euo pipefail

# The real data and the judge are not part of the repository.
export SHARED=${SKELFLEET_SHARED:-$PWD/../shared}
TOOLS=${SKELFLEET_TOOLS:-${TMPDIR:-/tmp}/skelfleet-tools}
export AWS_EC2_METADATA_DISABLED=true PYTHONDONTWRITEBYTECODE=1

# Sets SKELFLEET to the release binary, unless it already names one.
need_binary() {
  if [ -z "${SKELFLEET:-}" ]; then
    # With the Python module's features, so that its wheel finds every dependency built.
    cargo build --release --locked --package skelfleet --package skelfleet-python --bin skelfleet
    SKELFLEET=$(realpath "${CARGO_TARGET_DIR:-target}/release/skelfleet")
  fi
  export SKELFLEET
}

# Sets PEERS to the bin folder of Igneous, CloudVolume, TensorStore, moto, pytest and the writers of each format.
need_peers() {
  PEERS=$(sh "$SHARED/judge/setup.sh")
  "$PEERS/python" -c 'import pytest, h5py, hdf5plugin, nibabel, nrrd, PIL' 2>/dev/null ||
    "$PEERS/pip" install --quiet pytest h5py hdf5plugin nibabel pynrrd Pillow
}

# Sets VIEWERS to the bin folder of the tools that open results: Neuroglancer, navis and NEURON.
need_viewers() {
  VIEWERS=$TOOLS/viewers/bin
  if [ ! -e "$VIEWERS/nrnivmodl" ]; then
    python3 -m venv "$TOOLS/viewers"
    "$VIEWERS/pip" install --quiet --no-compile navis==1.12.0 neuroglancer==2.41.2 playwright==1.66.1 neuron==9.0.2 \
      boto3 pyarrow pytest
  fi
}

# Puts a program from conda-forge on PATH: need_program PROGRAM [PACKAGE].
need_program() {
  PATH=$PATH:$TOOLS/$1/bin
  command -v "$1" >/dev/null || micromamba create --quiet --yes --prefix "$TOOLS/$1" --channel conda-forge "${2:-$1}"
}

# Installs Debian's packages unless their programs are there: need_debian PROGRAM:PACKAGE...
need_debian() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  hash "${@%%:*}" 2>/dev/null && return
  [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install --no-install-recommends "${@##*:}" >/dev/null
}

# Puts a Python tool on PATH: need_python_tool PROGRAM VERSION.
need_python_tool() {
  local venv=$TOOLS/$1-$2
  [ -x "$venv/bin/$1" ] || { python3 -m venv "$venv" && "$venv/bin/pip" install --quiet "$1==$2"; }
  PATH=$venv/bin:$PATH
}

# Runs these files of tests/peers/ against the release binary.
run_pytest() {
  need_binary
  need_peers
  "$PEERS/pytest" -p no:cacheprovider --quiet --capture=no "$@"
}
