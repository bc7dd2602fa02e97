#!/bin/sh
# juno-lab.sh ARCHIVE.tar COMMAND...
#
# On a Juno, as root: traces all of COMMAND's user code, however long it runs, and packs the
# snapshot to be taken to a workstation. It exits with 3 if any trace was lost.
set -eu

if [ $# -lt 2 ]; then
    echo "usage: $0 ARCHIVE.tar COMMAND..." >&2
    exit 2
fi
archive=$1
shift
snapshot=${archive%.tar}

report=$(cs-capture --check) || {
    echo "$report" >&2
    exit 1
}

# CPUs 1 and 2 are the big cores. The tool moves to the others, so it stays out of the trace.
status=0
cs-capture --cpu 1-2 --user --lossless -o "$snapshot" -- "$@" || status=$?
case $status in
0 | 3) ;;
*) exit $status ;;
esac

umask 077
tar -cf "$archive" -C "$(dirname "$snapshot")" "$(basename "$snapshot")"
echo "On the workstation: tar -xf $(basename "$archive") && cs-decode $(basename "$snapshot")"
exit $status
