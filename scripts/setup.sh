# Functions that install what the checkout needs. Sourced by the scripts beside it.
# Each is quick when there is nothing to do.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
python="$root/.venv/bin/python"
# For the tests and benchmarks that import the engine; the program sets it for itself.
export ORT_DISABLE_TELEMETRY=1

say() { echo "flatout: $*" >&2; }

# Runs a command, and shows what it printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    say "this failed: $*"
    return 1
  }
}

# Installs those of the Debian or Ubuntu packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu, so it is up to you to install these or their like: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || {
      say "there is no sudo; as root, run: apt-get install ${missing[*]}"
      return 1
    }
    as_root=(sudo)
  fi
  say "installing system packages${as_root:+ with sudo}: ${missing[*]}"
  # One broken source of the user's own needn't stop the installation.
  quietly "${as_root[@]}" apt-get update || true
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# Installs requirements/NAME.txt into .venv, unless this version of it is there.
need_wheels() {
  local wanted="$root/requirements/$1.txt" installed="$root/.venv/installed-$1.txt"
  cmp -s "$wanted" "$installed" && return
  say "installing requirements/$1.txt into .venv"
  # The system's Python is the one that python3-venv equips.
  [[ -x $root/.venv/bin/pip ]] || quietly env PATH="/usr/bin:$PATH" python3 -m venv "$root/.venv"
  # The lists are whole, but for OpenVINO's telemetry, which is left out on purpose.
  quietly "$python" -m pip install --no-deps --requirement "$wanted"
  quietly "$python" "$root/scripts/fetch.py" "$1" "$root/.venv"
  cp "$wanted" "$installed"
}

# Writes build/lint, which has a command for each source file alone, and the header that is generated.
need_compile_commands() {
  "$root/scripts/system-packages"
  need_wheels build
  (cd "$root" && quietly cmake --preset lint --fresh && quietly ninja -C build/lint generated/layout_generated.h)
}

# Those of build/lint. Without CUDA's headers, that leaves out the code that needs them.
compiled_sources() {
  sed -n 's|.*"file": "\(.*\.cpp\)".*|\1|p' "$root/build/lint/compile_commands.json" | grep -v /.venv/ | sort -u
}
