#!/bin/sh
# Compiles the recorder into a temporary folder and runs it. Needs JDK 17 or later; README.md has the commands.
set -eu
classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT
javac -d "$classes" "$(dirname "$0")"/recorder/*.java
java -cp "$classes" recorder.Recorder "$@"
