#!/bin/bash
# Builds a release: an archive for each platform, and SHA256SUMS. It needs Go, git, GNU tar and, for Windows, zip.
#
#   release.sh VERSION [DIR]   DIR is dist/ by default
#
# PLATFORMS="linux/amd64 darwin/arm64" narrows the list.
set -euo pipefail

version=${1:-}
if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "usage: $0 VERSION [DIR], with a version such as v1.2.3" >&2
	exit 2
fi
root=$(realpath "$(dirname "$0")/..")
out=$(realpath -m "${2:-$root/dist}")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out" "$stage/common/completion"

# A fixed time, owner and order give the same archive for the same commit.
made=${SOURCE_DATE_EPOCH:-$(git -C "$root" log -1 --format=%ct)}

(cd "$root" && git ls-files -z 'README*' 'CHANGELOG*' 'LICENSE*' docs deploy internal/ops/console/openapi.yaml ':!*.go' | xargs -0 cp --parents --target-directory "$stage/common")
GOOS='' GOARCH='' "$root/deploy/build.sh" "$version" "$stage/host"
for shell in bash zsh fish powershell; do
	"$stage/host" completion $shell >"$stage/common/completion/fscd-adapter.$shell"
done

archives=()
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=fscd-adapter_${version#v}_${GOOS}_$GOARCH
	echo "building $name" >&2
	cp -r "$stage/common" "$stage/$name"
	if [ "$platform" = "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" ]; then
		cp "$stage/host" "$stage/$name/fscd-adapter"
	else
		"$root/deploy/build.sh" "$version" "$stage/$name/fscd-adapter$(go env GOEXE)"
	fi
	"$root/deploy/build.sh" "$version" "$stage/$name/fscd-lake$(go env GOEXE)" fscd-lake
	find "$stage/$name" -exec touch --date "@$made" {} +
	if [ "$GOOS" = windows ]; then
		archives+=("$name.zip")
		(cd "$stage" && find "$name" | LC_ALL=C sort | TZ=UTC zip -q -X - -@) >"$out/$name.zip"
	else
		archives+=("$name.tar.gz")
		tar --create --directory "$stage" --sort name --owner 0 --group 0 --numeric-owner --mode u=rwX,go=rX "$name" | gzip --no-name >"$out/$name.tar.gz"
	fi
done
cd "$out"
sha256sum "${archives[@]}" | tee SHA256SUMS
