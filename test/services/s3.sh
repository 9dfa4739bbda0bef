#!/bin/bash
# Runs SeaweedFS as the tests' S3 server, on loopback, with the bucket and key that internal/blob/blobtest uses.
#
#   s3.sh start [DIR [PORT]]   prints the URL for FSCD_TEST_S3; takes the eight ports from PORT
#   s3.sh stop  [DIR]
#
# It uses the weed on PATH, or installs one from conda-forge with micromamba.
set -euo pipefail

action=${1:-start}
dir=${2:-${TMPDIR:-/tmp}/fscd-test-s3}
port=${3:-18333}
url=http://127.0.0.1:$port

running() { [ -e "$dir/pid" ] && grep -qaF -- "-dir=$dir/data" "/proc/$(cat "$dir/pid")/cmdline" 2>/dev/null; }

put() {
	curl --silent --fail --max-time 10 --output /dev/null --noproxy '*' --request PUT --data-binary "$2" \
		--aws-sigv4 aws:amz:us-east-1:s3 --user test:test-secret --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$url/$1"
}

mkdir -p "$dir/data"
dir=$(realpath "$dir")

case $action in
start)
	weed=$(command -v weed || echo "$dir/env/bin/weed")
	if [ ! -x "$weed" ]; then
		micromamba create --yes --quiet --prefix "$dir/env" --channel conda-forge seaweedfs >&2
	fi
	if ! running; then
		cat >"$dir/identities.json" <<-JSON
			{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
			  "credentials": [{"accessKey": "test", "secretKey": "test-secret"}]}]}
		JSON
		cd "$dir"
		setsid "$weed" server -dir="$dir/data" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
			-s3 -s3.config="$dir/identities.json" -s3.port="$port" -s3.port.grpc=$((port + 1)) -s3.port.iceberg=0 \
			-master.port=$((port + 2)) -master.port.grpc=$((port + 3)) -master.peers=none -master.telemetry=false \
			-filer.port=$((port + 4)) -filer.port.grpc=$((port + 5)) \
			-volume.port=$((port + 6)) -volume.port.grpc=$((port + 7)) \
			-master.volumeSizeLimitMB=256 -volume.max=32 -volume.minFreeSpace=100MiB -volume.preStopSeconds=0 \
			>"$dir/log" 2>&1 </dev/null &
		echo $! >"$dir/pid"
	fi
	for _ in $(seq 240); do
		put fscd-test "" || true # it exists after a restart
		if put fscd-test/ready ready; then
			echo "$url"
			exit
		fi
		sleep 0.5
	done
	tail -20 "$dir/log" >&2
	exit 1
	;;
stop) if running; then kill "$(cat "$dir/pid")"; fi ;;
*)
	echo "usage: $0 start|stop [DIR [PORT]]" >&2
	exit 2
	;;
esac
