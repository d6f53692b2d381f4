#!/usr/bin/env bash
# Runs a command beside a single-node Slurm: cluster.sh COMMAND...
# The cluster has its own network (loopback alone), mounts and processes, which end with the command.
set -euo pipefail

refuse() {
    echo "cluster.sh: $1" >&2
    exit 1
}

if [[ $1 != --inside ]]; then
    for conf in "${SLURM_CONF:-}" /etc/slurm{,-llnl}/slurm.conf /run/slurm/conf/slurm.conf; do
        [[ ! -s $conf ]] || refuse "$conf configures Slurm on this machine. Use a machine without."
    done
    [[ $EUID == 0 ]] || refuse "Slurm's daemons need root."
    for program in slurmctld slurmd sbatch munged ip; do
        command -v $program >/dev/null ||
            refuse "$program is missing: apt-get install slurmctld slurmd slurm-client munge iproute2"
    done
    exec unshare --net --uts --mount --pid --mount-proc --kill-child "$0" --inside "$@"
fi
shift

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm's name lookup wants an address besides 127.0.0.1
mount -t tmpfs -o mode=755 none /etc/slurm # jobs look nowhere else
mount -t tmpfs -o mode=755 none /run
mkdir /run/{munge,slurmctld,slurmd}
export SLURM_CONF=/etc/slurm/slurm.conf

# Nothing enforces the memory, and the GPU is a stand-in.
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
SlurmctldLogFile=/run/slurmctld.log
SlurmdLogFile=/run/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=7200
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000 Gres=gpu:1
PartitionName=all Nodes=localhost Default=YES State=UP
PartitionName=gpu-1 Nodes=localhost State=UP
CONF
echo "Name=gpu File=/dev/null" >/etc/slurm/gres.conf

(umask 077 && head -c 128 /dev/urandom >/run/munge/key)
munged --force --key-file /run/munge/key --log-file /run/munged.log --seed-file /run/munge/seed
slurmctld
slurmd
for _ in {1..60}; do
    if [[ $(sinfo --noheader --partition all --format %t) == idle ]]; then
        RVFLOW_TEST_CLUSTER=1 "$@"
        exit
    fi
    sleep 0.5
done
tail /run/*.log >&2
refuse "the node did not come up."
