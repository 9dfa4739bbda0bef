#!/usr/bin/env bash
# Has Spring Kafka write the dead letters that the tests of `dlq import` read. Needs Java 17 and Maven.
# Usage: test/spring/generate.sh BROKER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mvn -q -B -f "$here/pom.xml" dependency:build-classpath -Dmdep.outputFile="$work/classpath"
javac -cp "$(cat "$work/classpath")" -d "$work" "$here/DeadLetters.java"
timeout 180 java -cp "$work:$(cat "$work/classpath")" DeadLetters "$1" "$here"
