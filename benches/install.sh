# shellcheck shell=bash
# Sourced by the benchmark, the external test suite and CI. Everything is installed
# into one cache outside the checkout, and what is already there is skipped.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache="${XDG_CACHE_HOME:-$HOME/.cache}/wharf"
venv="$cache/venv"
mkdir -p "$cache"

export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$cache/target}"
# Cargo runs from the repository's root, which need not be the caller's directory.
[[ $CARGO_TARGET_DIR == /* ]] || CARGO_TARGET_DIR="$PWD/$CARGO_TARGET_DIR"
export PYTHONPATH="$repository/benches"
export PYTHONDONTWRITEBYTECODE=1

fail() {
    echo "error: $*" >&2
    exit 1
}

# install_python_packages REQUIREMENTS_FILE...
install_python_packages() {
    if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
            fail "python3 must be Python 3.11 or later"
        python3 -m venv --clear "$venv"
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        "${@/#/--requirement=}" >&2
}

# install_conda_package NAME SPECIFICATION creates the environment $cache/NAME.
install_conda_package() {
    local prefix=$cache/$1 package=$2
    [[ -e $prefix/.installed ]] && return
    command -v micromamba >/dev/null ||
        fail "micromamba is needed to install $package from conda-forge." \
            "Install micromamba, put it on PATH and run this again."
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" \
        --override-channels --channel conda-forge "$package" >&2
    touch "$prefix/.installed"
}

# install_debian_package PACKAGE PROOF, where PROOF is a command or a file that it provides.
install_debian_package() {
    if command -v "$2" >/dev/null || [[ $2 == /* && -e $2 ]]; then
        return
    fi
    if [[ $EUID -ne 0 ]] || ! command -v apt-get >/dev/null; then
        fail "$2 is missing. On Debian: sudo apt-get install $1"
    fi
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" >&2
}

# The core package holds the programs alone, and starts no service.
install_mariadb_server() {
    install_debian_package mariadb-server-core /usr/sbin/mariadbd
    install_debian_package mariadb-client mariadb
}
