#!/bin/bash
#SBATCH --job-name=rdd
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#
# Runs a program on every node of the allocation:  sbatch slurm.sh PROGRAM ARGS...
# Submit it from a folder that all nodes share. Rank and size come from Slurm.
set -euo pipefail

# mktemp makes a file that only its owner can read.
RDD_SECRET_FILE=$(mktemp "$PWD/.rdd-secret.XXXXXX")
trap 'rm -f "$RDD_SECRET_FILE"' EXIT
od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n' >"$RDD_SECRET_FILE"

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export RDD_SECRET_FILE
export RDD_LEADER=$first_node:$((20000 + SLURM_JOB_ID % 10000))
# A requeued job keeps its id, and so finds its checkpoints.
export RDD_LAUNCH=slurm-$SLURM_JOB_ID
export RDD_RESUME=$((${SLURM_RESTART_COUNT:-0} > 0))

srun --label --kill-on-bad-exit=1 "$@"
