#!/bin/bash
# Installs what checks the files in deploy/: helm and docker-compose from conda-forge, and Debian's promtool.
#
#   deploy-tools.sh start [DIR]   prints the folder of the programs, for FSCD_TEST_DEPLOY_TOOLS
#   deploy-tools.sh stop          does nothing
set -euo pipefail
tries=0

[ "${1:-start}" = start ] || exit 0
dir=$(realpath -m "${2:-${XDG_CACHE_HOME:-$HOME/.cache}/fscd-adapter-test/deploy-tools}")

if [ ! -x "$dir/bin/helm" ]; then
	micromamba create --yes --quiet --prefix "$dir" --channel conda-forge kubernetes-helm docker-compose >&2
fi
if [ ! -x "$dir/bin/promtool" ]; then
	# Only unpacked: installing the package would start a Prometheus server.
	cd "$dir"
	until apt-get download -qq prometheus >&2; do [ $((++tries)) -lt 10 ] || exit 1; apt-get update -qq >&2 || sleep 3; done
	dpkg-deb --fsys-tarfile prometheus_*.deb | tar --extract --directory bin --strip-components 3 ./usr/bin/promtool
	rm prometheus_*.deb
fi
echo "$dir/bin"
