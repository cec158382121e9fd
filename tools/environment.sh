# Sourced by the other tools. Makes .venv and installs EGL and Mesa where they are missing.
# It installs the extras that $extras lists, such as "test,docs", and no others.
# Everything it prints goes to standard error, which leaves standard output to the command.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
python=${PYTHON:-python3}
bin=$venv/bin
case $OSTYPE in msys* | cygwin*) bin=$venv/Scripts python=${PYTHON:-python} ;; esac

# install_packages WHAT APT DNF PACMAN ZYPPER APK: installs as root or with sudo, or prints the command.
install_packages() {
    local command
    if command -v apt-get >/dev/null; then
        command="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $2"
    elif command -v dnf >/dev/null; then command="dnf install -y $3"
    elif command -v pacman >/dev/null; then command="pacman -S --needed --noconfirm $4"
    elif command -v zypper >/dev/null; then command="zypper install -y $5"
    elif command -v apk >/dev/null; then command="apk add $6"
    else
        echo "Missing: $1. Install that with your package manager."
        return 1
    fi
    echo "Missing: $1. Installing."
    if [ "$(id -u)" = 0 ]; then
        sh -c "$command" && return
    elif command -v sudo >/dev/null && { [ -t 0 ] || sudo -n true 2>/dev/null; }; then
        sudo sh -c "$command" && return
    fi
    echo "Could not install $1. Run this as root: $command"
    return 1
}

has_python() {
    "$python" -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 10))' 2>/dev/null
}

has_compiler() {
    command -v g++ >/dev/null && [ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ]
}

# The stamp holds the folder's name too, because a virtual environment does not survive a move.
make_venv() {
    local stamp
    stamp="$root $(cat "$root/setup.cfg" "$root/setup.py" | cksum)"
    [ -x "$bin/python" ] && [ "$(cat "$venv/stamp" 2>/dev/null)" = "$stamp" ] && return
    has_python || install_packages "Python with venv" \
        "python3 python3-venv ca-certificates" python3 python python3 python3 || true
    has_python || { echo "texpack needs Python 3.10 or later. Name one with PYTHON=..."; return 1; }
    # moderngl has no wheel for Linux on Arm, so pip compiles it.
    [ "$(uname -sm)" != "Linux aarch64" ] || has_compiler || install_packages "a C++ compiler and Python's headers" \
        "g++ python3-dev" "gcc-c++ python3-devel" gcc "gcc-c++ python3-devel" "g++ python3-dev" || return
    echo "Setting up $venv"
    "$python" -m venv --clear "$venv" &&
        "$bin/python" -m pip install --quiet --editable "$root" &&
        echo "$stamp" >"$venv/stamp"
}

# $venv/extras lists those that are installed, one a line.
add_extras() {
    local extra missing=
    for extra in $(tr , ' ' <<<"${extras:-}"); do
        grep -qsx "$extra" "$venv/extras" || missing=${missing:+$missing,}$extra
    done
    [ -n "$missing" ] || return 0
    echo "Installing texpack[$missing]"
    "$bin/python" -m pip install --quiet --editable "$root[$missing]" && tr , '\n' <<<"$missing" >>"$venv/extras"
}

# Without the user's variables: no package mends a wrong one, and `texpack doctor` will name it.
has_system_gl() {
    env -i "$bin/python" -c 'import texpack; texpack.Device()' 2>/dev/null
}

ensure_gl() {
    [ "$(uname)" != Linux ] && return
    "$bin/python" -c 'import texpack; texpack.Device()' 2>/dev/null || has_system_gl ||
        install_packages "EGL and Mesa" "libegl1 libgl1-mesa-dri" "libglvnd-egl mesa-libEGL mesa-dri-drivers" \
            "libglvnd mesa" "libglvnd Mesa-libEGL1 Mesa-dri" "mesa-egl mesa-dri-gallium"
}

{ make_venv && add_extras; } >&2 || exit 2
ensure_gl >&2 || true # Commands that need no GPU still work, and the others explain themselves.
