# shellcheck shell=bash disable=SC2034
# What ./dev and the other scripts share. They run from the top of the checkout.

# Debian's Python modules are installed for this interpreter, whatever comes first in PATH.
python=/usr/bin/python3

build_packages=(
  build-essential ccache cmake help2man libasio-dev libc-ares-dev libcli11-dev libgmock-dev
  libgnutls28-dev libgrpc++-dev libgtest-dev libidn2-dev libjemalloc-dev libmicrohttpd-dev libncurses-dev
  libpq-dev libprotobuf-dev libre2-dev libspdlog-dev libsqlite3-dev
  libarchive-dev libcsv-dev libssl-dev libsystemd-dev libtomlplusplus-dev libutfcpp-dev mold ninja-build nlohmann-json3-dev
  pkg-config prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc zlib1g-dev
)
test_packages=(
  curl e2fsprogs git iproute2 'libpython3.*-testsuite' mount nodejs openssl procps python3 python3-grpcio python3-pip
  python3-protobuf python3-pytest python3-pytest-timeout python3-pytest-xdist python3-setuptools python3-wheel
  chromium chromium-driver chromium-sandbox python3-selenium tmux tzdata zsh
)
bench_packages=(
  beanstalkd gearman-job-server libtbb-dev default-jdk-headless parallel python3 python3-celery
  python3-redis redis-server task-spooler
)

as_root() {
  if ((EUID == 0)); then command "$@"; else sudo "$@"; fi
}

install_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# PostgreSQL's server, for the tests. Installing it would make a cluster and start a service, so
# unless it is there already, its packages are only unpacked, into build/postgresql.
provide_postgres() {
  [[ ! -d build/postgresql ]] && ! compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || return 0
  echo "unpacking PostgreSQL into build/postgresql"
  as_root apt-get update -qq
  local draft=build/postgresql.new server libraries package
  server=$(dependencies postgresql | grep '^postgresql-[0-9]')
  # LLVM is large, and only compiles long queries.
  mapfile -t libraries < <(dependencies "$server" | grep ^lib | grep -v llvm)
  install_packages "${libraries[@]}" tzdata
  rm -rf "$draft"
  mkdir -p "$draft"
  (cd "$draft" && apt-get download -qq "$server" "${server/-/-client-}")
  for package in "$draft"/*.deb; do dpkg-deb --extract "$package" "$draft"; done
  rm -r "$draft"/*.deb "$draft"/usr/lib/postgresql/*/lib/{bitcode,llvmjit.so} "$draft"/usr/share/locale
  mv "$draft" build/postgresql
}

dependencies() {
  LC_ALL=C apt-cache depends "$1" | sed -n 's/^  Depends: //p'
}

# build_in FOLDER [CMAKE OPTION]... -- TARGET...
build_in() {
  local folder=$1 options=()
  shift
  while [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  shift
  install_packages "${build_packages[@]}"
  # Node.js from elsewhere brings its own npm, with which Debian's conflicts.
  command -v npm >/dev/null || install_packages ca-certificates nodejs npm
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_COMPILE_WARNING_AS_ERROR=ON "${options[@]}" >/dev/null
  ninja -C "$folder" -j "$(nproc)" "$@"
}

build() {
  build_in build -- all
}

build_package() {
  install_packages file
  build
  (cd build && cpack)
  scripts/python-deb.sh build
}

# Sets $scratch to a folder that is removed at exit, after `clean_up` if the script defines one.
make_scratch() {
  scratch=$(mktemp -d)
  trap '! declare -F clean_up >/dev/null || clean_up; rm -rf "$scratch" 2>/dev/null || as_root rm -rf "$scratch"' EXIT
}

# make_debian_root FOLDER PACKAGE,...: with this machine's own package sources, and the certificate
# authorities that it adds, which a mirror may need.
make_debian_root() {
  install_packages mmdebstrap
  local sources=() source
  for source in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
    [[ ! -s $source ]] || sources+=("$source")
  done
  local added=/usr/local/share/ca-certificates hooks=()
  [[ ! -d $added ]] || hooks=("--essential-hook=mkdir -p \"\$1\"$added" "--essential-hook=sync-in $added $added")
  as_root mmdebstrap --quiet --variant=apt --include="$2" "${hooks[@]}" bookworm "$1" "${sources[@]}"
}

# Runs a command until it succeeds, for up to half a minute.
eventually() {
  local try
  for ((try = 0; try < 600; try++)); do
    ! "$@" >/dev/null 2>&1 || return 0
    sleep 0.05
  done
  echo "gave up waiting for: $*" >&2
  return 1
}

# serves_console LINK: whether the daemon at that link of `poolctl console` sends the script.
serves_console() {
  [[ $(curl --silent --show-error --fail --compressed --noproxy '*' "${1%/*}/console.js") == *poold.token* ]]
}

step() {
  printf '\n== %s\n' "$*"
}
