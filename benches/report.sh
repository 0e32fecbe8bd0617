# shellcheck shell=bash
# Collects the samples of $row, prints them, and keeps them in $out/results.tsv.

declare -A samples=() medians=()
metrics=()

calculate() { awk -v OFMT=%.4f "BEGIN { print ($1) }"; }

# write_result FIELD...
write_result() {
    local IFS=$'\t'
    echo "$*" >>"${out:?}/results.tsv"
}

start_results() {
    mkdir -p "$out"
    rm -f "$out/results.tsv" "$out/losers.svg"
    write_result row subject metric median least most target verdict
}

forget_samples() { samples=() medians=() metrics=(); }

# record METRIC VALUE
record() {
    [[ " ${metrics[*]} " == *" $1 "* ]] || metrics+=("$1")
    samples[${label:?} $1]+=$2$'\n'
}

# print_samples TITLE LABEL...: each cell is a median and its range.
print_samples() {
    local label metric median least most cell digits
    printf '\n%s\n\n  %-32s' "$1" ''
    printf '%28s' "${metrics[@]}"
    for label in "${@:2}"; do
        printf '\n  %-32s' "$label"
        for metric in "${metrics[@]}"; do
            cell=
            if [[ ${samples[$label $metric]:-} ]]; then
                read -r median least most < <(printf %s "${samples[$label $metric]}" | median_and_range)
                medians[$label $metric]=$median
                write_result "${row:?}" "$label" "$metric" "$median" "$least" "$most" '' ''
                digits=$(calculate "$median < 10 ? 2 : $median < 1000")
                printf -v cell "%.${digits}f (%.${digits}f to %.${digits}f)" "$median" "$least" "$most"
            fi
            printf '%28s' "$cell"
        done
    done
    printf '\n\n'
}

# judge SUBJECT METRIC VALUE [at_most|at_least N]
judge() {
    local target='' verdict='' operator='>='
    if (($# > 3)); then
        [[ $4 == at_least ]] || operator='<='
        target="${4/_/ } $5" verdict=MISSED
        (($(calculate "$3 $operator $5") == 0)) || verdict=met
    fi
    write_result "$row" "$1" "$2" "$3" '' '' "$target" "$verdict"
    printf '  %-70s %7.2f  %-14s %s\n' "$2: $1" "$3" "$target" "$verdict"
}

ratio() { judge "$2 / $3" "$1" "$(calculate "${medians[$2 $1]} / ${medians[$3 $1]}")" "${@:4}"; }

bound() { judge "$2" "$1" "${medians[$2 $1]}" "${@:3}"; }

# A bar for each loser's cost that was measured.
draw_chart() {
    local costs
    costs=$(awk -F '\t' '$1 ~ /^(loser|nginx|edge)$/ && $3 == "cpu_us" && $5 != "" { print $4 "\t" $2 }' "$out/results.tsv")
    [[ -z $costs ]] || sort -g <<<"$costs" | awk -F '\t' -f benches/chart.awk >"$out/losers.svg"
}
