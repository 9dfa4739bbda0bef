#!/bin/bash
# Installs zeep and openapi-core, which check the gateway's clients and simulator from outside.
#
#   validators.sh start [DIR]   prints the Python for FSCD_TEST_PYTHON
#   validators.sh stop  [DIR]   does nothing, as nothing keeps running
set -euo pipefail

dir=${2:-${TMPDIR:-/tmp}/fscd-test-validators}

case ${1:-start} in
start)
	if [ ! -e "$dir/installed" ]; then
		python3 -m venv "$dir/env" >&2
		"$dir/env/bin/pip" install --quiet --disable-pip-version-check zeep==4.3.3 openapi-core==0.23.1 >&2
		touch "$dir/installed"
	fi
	echo "$(realpath "$dir")/env/bin/python"
	;;
stop) ;;
*)
	echo "usage: $0 start|stop [DIR]" >&2
	exit 2
	;;
esac
