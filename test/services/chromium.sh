#!/bin/bash
# Provides the browser for the console's tests: the chromium on PATH, or else Debian's.
#
#   chromium.sh start   prints the program's path, for FSCD_TEST_CHROMIUM
#   chromium.sh stop    does nothing: the tests start and end the browser themselves
set -euo pipefail
tries=0

[ "${1:-start}" = start ] || exit 0
if ! command -v chromium >/dev/null; then
	# Another service may be installing at the same time.
	until apt-get update -qq >&2; do [ $((++tries)) -lt 10 ] && sleep 3 || exit 1; done
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -qq -y --no-install-recommends chromium fonts-inter >&2
fi
command -v chromium
