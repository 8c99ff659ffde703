#!/usr/bin/env bash
# time_model.sh OUTPUT LAYERSPAN translate FLAGS...
# Times one sentence and a batch at beam 4 and 32 tokens out, with random weights, after loading.
set -euo pipefail
output=$1
shift
batch=${KIT_SENTENCES:-512} tokens=32

: >"$output"
exec {input}> >(exec "$@" --random-weights --from eng_Latn --to fra_Latn --raw --json --beams 4 \
    --min-new-tokens $tokens --max-new-tokens $tokens >>"$output")
program=$!
sent=0

# Sends so many sentences and sets `microseconds` to the time until their last result.
translate() {
    local start=${EPOCHREALTIME//[.,]/}
    seq -f "the old dog sees %g red birds" $((sent + 1)) $((sent + $1)) >&"$input"
    sent=$((sent + $1))
    until (($(wc -l <"$output") == sent)); do
        kill -0 $program
        sleep 0.002
    done
    microseconds=$((${EPOCHREALTIME//[.,]/} - start))
}

translate 1
translate 1
single=$((tokens * 1000000 / microseconds))
translate "$batch"
exec {input}>&-
wait $program
echo "figure: $single tokens/s for one sentence, $((batch * tokens * 1000000 / microseconds)) for $batch"
