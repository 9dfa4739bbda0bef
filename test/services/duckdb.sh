#!/bin/bash
# Installs DuckDB's Python package, with which a test runs the documented queries on the lake.
#
#   duckdb.sh start [DIR]   prints the interpreter for FSCD_TEST_DUCKDB
#   duckdb.sh stop  [DIR]   does nothing, since there is no server
set -euo pipefail

dir=${2:-${TMPDIR:-/tmp}/fscd-test-duckdb}

case ${1:-start} in
start)
	if ! "$dir/env/bin/python" -c 'import duckdb' 2>/dev/null; then
		python3 -m venv "$dir/env"
		"$dir/env/bin/pip" install --quiet --disable-pip-version-check 'duckdb>=1.2,<2' pytz >&2
	fi
	echo "$(realpath "$dir")/env/bin/python"
	;;
stop) ;;
*)
	echo "usage: $0 start|stop [DIR]" >&2
	exit 2
	;;
esac
