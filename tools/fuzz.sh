#!/usr/bin/env bash
# Runs libFuzzer on one parser under ASan and UBSan, for SECONDS of processor time. What it learns
# stays in build-fuzz/corpus for the next run, and an input that fails is left in build-fuzz/found.
#
#   tools/fuzz.sh TARGET [SECONDS [LIBFUZZER_OPTION]...]
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

target=${1:?name one of: $(cd tests/fuzz/corpus && echo *)}
seconds=${2:-600}
build="build-fuzz"

[[ -f $build/build.ninja ]] || CC=clang CXX=clang++ meson setup $build -Dfuzz=true \
    -Dbuildtype=debugoptimized -Db_sanitize=address,undefined -Db_lundef=false \
    -Dcuda=disabled -Dcudasim=disabled -Dmpi=disabled
ninja -C $build "tests/fuzz/fuzz-$target"
mkdir -p "$build/corpus/$target" $build/found

options=(-timeout=60 -max_len=16384 -print_final_stats=1 "-artifact_prefix=$build/found/$target-")
[[ ! -f tests/fuzz/$target.dict ]] || options+=("-dict=tests/fuzz/$target.dict")

# libFuzzer's own limit is on the clock, and so shorter on a busy machine. It stops cleanly on SIGUSR1.
HF_HUB_OFFLINE=1 CUDA_VISIBLE_DEVICES='' UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
    "$build/tests/fuzz/fuzz-$target" "${options[@]}" "${@:3}" \
    "$build/corpus/$target" "tests/fuzz/corpus/$target" &
fuzzer=$!
trap 'kill $fuzzer' INT TERM
used=0
while ((used < seconds)) && sleep 1 && now=$(ps -o times= -p $fuzzer); do used=$now; done
((used < seconds)) || kill -USR1 $fuzzer
status=0
wait $fuzzer || status=$?
echo "$target: $((used)) s of processor time, exit status $status"
exit $status
