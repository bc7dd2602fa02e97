#!/bin/sh
# whale2-lab.sh DIRECTORY FUNCTION COMMAND...
#
# On a Whale2, as root. Its sinks are on chip and small, so this runs COMMAND twice, and keeps two
# snapshots that fit: DIRECTORY/inside has FUNCTION's own instructions, and DIRECTORY/before has
# what led to its first call.
set -eu

if [ $# -lt 3 ]; then
    echo "usage: $0 DIRECTORY FUNCTION COMMAND..." >&2
    exit 2
fi
directory=$1 function=$2
shift 2
mkdir -p "$directory"

# One CPU has the sink to itself.
cs-capture --board whale2 --cpu 4 --user --range "$function" -o "$directory/inside" -- "$@"
cs-capture --board whale2 --cpu 4 --user --stop-on "$function" -o "$directory/before" -- "$@"
echo "On the workstation: cs-decode annotate $directory/inside; cs-decode $directory/before --last 50"
