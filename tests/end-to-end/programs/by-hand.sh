# shellcheck shell=sh
# Captures through sysfs alone, to test the virtual board's hardware without cs-capture.
devices=/sys/bus/coresight/devices

# On a traced CPU, this shell's own commands could overwrite the program's trace.
taskset -p -c 0 $$ > /dev/null

# put DEVICE FILE=VALUE...
put() {
    device=$1
    shift
    for write; do
        echo "${write#*=}" > "$devices/$device/${write%%=*}"
    done
}

# at SYMBOL [OFFSET]: an address in the program. A function's last byte is at SYMBOL.last.
at() {
    printf '0x%x' $(($(sed -n "s/^$1 //p" symbols) + ${2:-0}))
}

# configure CPU FILE=VALUE...: user code with context IDs, unless the writes say otherwise.
configure() {
    etm=etm$1
    shift
    put "$etm" reset=1 event_vinst=1 syncfreq=c bb_ctrl=0 mode=8000040 ns_exlevel_vinst=6 "$@"
}

# trace FOLDER SINK "CPU..." COMMAND...: the command runs on the first of the CPUs.
trace() {
    folder=$1 sink=$2 cpus=$3
    shift 3
    mkdir "$folder"
    put "$sink" enable_sink=1
    for cpu in $cpus; do put "etm$cpu" enable_source=1; done
    board-record "$folder/record" taskset -c "${cpus%% *}" "$@"
    (cd "$devices/etm${cpus%% *}" && grep . mgmt/trcconfig mgmt/trctraceid trcidr/*) \
        > "$folder/registers"
    cat "$devices/$sink/mgmt/sts" > "$folder/status"
    for cpu in $cpus; do put "etm$cpu" enable_source=0; done
    put "$sink" enable_sink=0
    cat "/dev/$sink" > "$folder/trace.bin"
}
