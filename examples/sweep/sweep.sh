#!/bin/sh
# Solves one problem for each k, one on each core, and prints the large-deviation curve as CSV.
# The solutions stay in the current folder. Arguments go to `socc solve`, as in: sweep.sh --set quartic=1
set -eu
here=$(dirname "$0")
results=$(LC_ALL=C seq -4 0.1 0.8 |
    parallel --quote --halt now,fail=1 socc solve "$here/ornstein_uhlenbeck.soc" --set k={} --threads 1 --json "$@")
printf '%s\n' "$results" | python3 "$here/curve.py"
