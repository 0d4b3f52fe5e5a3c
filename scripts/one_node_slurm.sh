#!/bin/sh
# Runs a command with a one-node SLURM on loopback, for tests:
#
#     sudo scripts/one_node_slurm.sh COMMAND [ARGUMENT ...]
#
# Installs Debian's packages if they are absent, and is meant for a disposable machine. The cluster has its own key,
# ports and state in a temporary folder, so another SLURM is left alone. Its three daemons are stopped at the end.
set -eu
PATH="$PATH:/usr/sbin"
[ $# -gt 0 ] || { echo "Usage: $0 COMMAND [ARGUMENT ...]" >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "$0 needs root, to install and start SLURM." >&2; exit 2; }

if ! { command -v slurmctld && command -v slurmd && command -v sbatch && command -v munged; } >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        munge slurm-client slurmctld slurmd >/dev/null
fi

state=$(mktemp -d)
daemons=""
export SLURM_CONF="$state/slurm.conf"

stop() {
    status=$?
    trap '' INT TERM
    if [ -n "${ready:-}" ]; then
        timeout 10 scancel --partition=test || true
        for _ in $(seq 40); do
            [ -n "$(timeout 5 squeue --noheader)" ] || break
            sleep 0.25
        done
    fi
    for pid in $daemons; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    [ -n "${ready:-}" ] || tail -n 20 "$state"/*.log >&2 || true
    rm -rf "$state"
    exit "$status"
}
trap stop EXIT
trap 'exit 130' INT TERM

start() {
    "$@" >"$state/$1.log" 2>&1 &
    daemons="$! $daemons"
}

wait_until() {
    for _ in $(seq 120); do
        if "$@" 2>/dev/null; then return; fi
        sleep 0.25
    done
    echo "SLURM did not start." >&2
    exit 1
}

node_is_idle() {
    [ "$(sinfo --noheader --format=%t)" = idle ]
}

ports=$(python3 -c '
import socket
print(*(server.getsockname()[1] for server in [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]))')

chmod 755 "$state"
mkdir "$state/controller" "$state/node"
# The daemons listen on the address of the machine's name, so they run under the name localhost.
cat >"$SLURM_CONF" <<CONFIG
ClusterName=survcore
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${ports% *}
SlurmdPort=${ports#* }
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
KillWait=2
MinJobAge=3600
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=16000
PartitionName=test Nodes=localhost Default=YES State=UP
CONFIG

mungekey --create --keyfile="$state/munge.key"
start munged --foreground --socket="$state/munge.socket" --key-file="$state/munge.key" \
    --pid-file="$state/munged.pid" --seed-file="$state/munged.seed"
wait_until test -S "$state/munge.socket"
as_localhost() {
    exec unshare --uts sh -c 'hostname localhost && exec "$@"' sh "$@"
}
start as_localhost slurmctld -D -c
start as_localhost slurmd -D -N localhost
wait_until node_is_idle
ready=yes

SURVCORE_TEST_SLURM=1 "$@"
