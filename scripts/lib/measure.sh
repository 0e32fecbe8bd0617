# shellcheck shell=bash
# Reads what the running servers have used, over all of their processes. Needs servers.sh.

# process_tree PID...
process_tree() {
    local pid child
    for pid; do
        echo "$pid"
        for child in $(pgrep -P "$pid"); do process_tree "$child"; done
    done
}

# server_files NAME: that file of every server process in /proc, one after another.
server_files() {
    local pid
    for pid in $(process_tree "${server_pids[@]:?}"); do cat "/proc/$pid/$1"; done
}

# User and system time together. Fields count from the end of the name, which may hold spaces.
cpu_microseconds() {
    server_files stat |
        awk -v hz="$(getconf CLK_TCK)" '{ sub(/.*\) /, ""); ticks += $12 + $13 } END { printf "%.0f", ticks * 1e6 / hz }'
}

# peak_rss_megabytes PID
peak_rss_megabytes() {
    awk '/^VmHWM:/ { print $2 * 1024 / 1e6 }' "/proc/$1/status"
}

# Prints the cores that this script may use, one a line.
allowed_cores() {
    awk '/^Cpus_allowed_list:/ {
        count = split($2, ranges, ",")
        for (i = 1; i <= count; i++) {
            ends = split(ranges[i], range, "-")
            for (core = range[1]; core <= range[ends]; core++) print core
        }
    }' /proc/self/status
}

# Reads numbers, one a line, and prints their median, least and greatest.
median_and_range() {
    sort -g | awk -v OFMT=%.4f '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'
}
