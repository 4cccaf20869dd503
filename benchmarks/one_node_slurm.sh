#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, runs the workflow's example on it, and stops it.
# Needs root, and Debian's slurm-wlm and munge. Further arguments go to snakemake.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
chmod 755 "$work"
daemons=()
trap 'kill "${daemons[@]}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT

export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=varclass
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES State=UP
CONF
mkdir "$work/state" "$work/spool" "$work/run" "$work/bin"
# snakemake clears SLURM_* variables, and without its config a Slurm client would look for a cluster in the DNS.
for client in srun sbatch squeue scancel scontrol sinfo sacct sacctmgr; do
    printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v $client)" >"$work/bin/$client"
done
chmod +x "$work"/bin/*
PATH=$work/bin:$PATH
mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" 2>"$work/munge.log" &
daemons+=($!)
sleep 1
slurmctld -D >"$work/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D -N localhost >"$work/slurmd.log" 2>&1 &
daemons+=($!)
timeout 60 bash -c 'until sinfo -h -o %t | grep -qx idle; do sleep 1; done' || { tail "$work"/*.log; exit 1; }

cd "$work/run"
# This Slurm keeps no accounts, so jobs are followed with squeue.
snakemake --snakefile "$root/Snakefile" --profile "$root/pipelines/profiles/slurm" --slurm-no-account \
    --slurm-status-command squeue --slurm-init-seconds-before-status-checks 5 --seconds-between-status-checks 3 "$@" ||
    { tail -n 60 .snakemake/slurm_logs/*/* results/logs/*.log "$work/slurmd.log"; exit 1; }
grep -q $'^simulated-1-1\tXFG.3\t' results/predictions.tsv
test -s results/report/report.html
echo "Slurm completed $(squeue -h -t COMPLETED | wc -l) jobs."
