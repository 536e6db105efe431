#!/usr/bin/env bash
# python-deb.sh FOLDER: writes python3-poold_VERSION_all.deb there. It is apart from poold's, as a caller needs no daemon.
set -euo pipefail
source scripts/common.sh

umask 022
make_scratch
root=$scratch/root
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' client/python/pyproject.toml)
(cd client/python && find poold -type f ! -name '*.pyc' -exec install -D -m 644 {} "$root/usr/lib/python3/dist-packages/{}" \;)
install -D -m 644 -t "$root/usr/share/doc/python3-poold" config/copyright docs/python.md

mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<END
Package: python3-poold
Version: $version
Architecture: all
Section: python
Maintainer: The poold project
Depends: python3 (>= 3.10), python3-grpcio (>= 1.51), python3-protobuf (>= 3.21)
Description: Runs commands and Python functions on poold's pools
END
printf '#!/bin/sh\npy3compile -p python3-poold\n' >"$root/DEBIAN/postinst"
printf '#!/bin/sh\npy3clean -p python3-poold\n' >"$root/DEBIAN/prerm"
chmod 755 "$root"/DEBIAN/{postinst,prerm}
dpkg-deb --root-owner-group --build "$root" "$1"
