#!/bin/bash
# Runs Debian's PostgreSQL for tests: on loopback, with logical WAL and a data folder of its own.
#
#   postgres.sh start [DIR [PORT]]   prints the URL for FSCD_TEST_POSTGRES
#   postgres.sh stop  [DIR]
#   postgres.sh crash [DIR]          stops with no checkpoint, so the next start recovers from the WAL
set -euo pipefail

action=${1:-start}
dir=${2:-${TMPDIR:-/tmp}/fscd-test-postgres}
port=${3:-15432}

newest_bin() { find /usr/lib/postgresql -name pg_ctl -printf '%h\n' 2>/dev/null | sort -V | tail -1 || true; }

bin=$(newest_bin)
if [ -z "$bin" ]; then
	{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y postgresql; } >&2
	bin=$(newest_bin)
fi

# PostgreSQL refuses to run as root.
as_owner() {
	if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

pg_ctl() { as_owner "$bin/pg_ctl" --pgdata "$dir/data" --wait --timeout 120 "$@" >&2; }

case $action in
start)
	mkdir -p "$dir"
	dir=$(realpath "$dir")
	if [ "$(id -u)" = 0 ]; then chown postgres "$dir"; fi
	if [ ! -e "$dir/data/PG_VERSION" ]; then
		as_owner "$bin/initdb" --pgdata "$dir/data" --username postgres --auth trust --encoding UTF8 --locale C --no-sync >/dev/null
		cat >>"$dir/data/postgresql.conf" <<-CONF
			listen_addresses = '127.0.0.1'
			unix_socket_directories = ''
			wal_level = logical
			max_connections = 300
			max_replication_slots = 64
			max_wal_senders = 64
		CONF
	fi
	if ! pg_ctl status 2>/dev/null; then
		pg_ctl --log "$dir/log" --options "-p $port" --silent start
	fi
	echo "postgres://postgres@127.0.0.1:$(sed -n 4p "$dir/data/postmaster.pid")/postgres?sslmode=disable"
	;;
stop) pg_ctl --silent --mode fast stop ;;
crash) pg_ctl --silent --mode immediate stop ;;
*)
	echo "usage: $0 start|stop|crash [DIR [PORT]]" >&2
	exit 2
	;;
esac
