# shellcheck shell=bash
# Release 1.0, built from the history, for the checks that upgrade it. Source common.sh first.

release=$PWD/build/release-1.0

# Leaves a fresh copy of its source in $release/source, its programs in $release/bin, and its
# package as $release/poold.deb. The package appears last, and what was built is kept.
provide_release() {
  local commit=64c0dcf71b3c56c0f50584f3b3b78d297f08ed5b
  install_packages file git grpc-proto "${build_packages[@]:?}"
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "this clone lacks release 1.0, commit $commit; try: git fetch --unshallow" >&2
    exit 1
  fi
  rm -rf "$release/source"
  mkdir -p "$release/source"
  git archive "$commit" | tar -x -C "$release/source"
  [[ ! -f $release/poold.deb ]] || return 0

  step "building release 1.0"
  cmake -S "$release/source" -B "$release/objects" -G Ninja --log-level=WARNING -DPOOLD_TESTS=OFF >/dev/null
  ninja -C "$release/objects" -j "$(nproc)"
  (cd "$release/objects" && cpack)
  cp -r "$release/objects/bin" "$release"
  mv "$release"/objects/poold_*.deb "$release/poold.deb"
  rm -rf "$release/objects"
}
