#!/usr/bin/env bash
# Runs the tests that have the most threads under ThreadSanitizer, in build-tsan. Any report fails
# the run, also one from a process that a test has started. Arguments replace the list of tests.
#
#   tools/tsan.sh [MESON_TEST_NAME]...
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

build="build-tsan"
tests=(clients jobs losses embedding transport-cpu "agreement, CPU" "cli trace"
    "server "{life,limits,openai,soak,status})
(($# == 0)) || tests=("$@")

[[ -f $build/build.ninja ]] || meson setup $build -Dwerror=true -Db_sanitize=thread \
    -Doptimization=1 -Ddebug=false -Dc_args=-g1 -Dcpp_args=-g1 \
    -Dcuda=disabled -Dcudasim=disabled -Dmpi=disabled >/dev/null
reports=$PWD/$build/reports
rm -rf "$reports"
mkdir "$reports"

status=0
CUDA_VISIBLE_DEVICES='' TSAN_OPTIONS="log_path=$reports/report second_deadlock_stack=1" \
    meson test -C $build --print-errorlogs "${tests[@]}" || status=1
if [[ -n $(ls "$reports") ]]; then
    cat "$reports"/*
    status=1
fi
exit $status
