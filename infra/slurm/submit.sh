#!/usr/bin/env bash
# Submits a job to Slurm as a chain of arrays, one a phase, and prints the id of the last. The same command resumes it.
#
# The volume and the skeleton folder must be in a bucket, or on a file system that every node sees.
# Choose a partition, an account or a time limit with sbatch's own SBATCH_PARTITION, SBATCH_ACCOUNT, SBATCH_TIMELIMIT.
set -euo pipefail

if [ $# -lt 2 ] || ! [[ $1 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 PARTS VOLUME [job flags]" >&2
  exit 2
fi
parts=$1
shift

# The paths travel in the environment, so that no shell parses them.
SKELFLEET=$(realpath "$(command -v "${SKELFLEET:-skelfleet}")")
SKELFLEET_JOB=$("$SKELFLEET" prepare "$@")
export SKELFLEET SKELFLEET_JOB
export SKELFLEET_THREADS=${SKELFLEET_THREADS:-1}
export SKELFLEET_MEMORY_MIB=${SKELFLEET_MEMORY_MIB:-$((SKELFLEET_THREADS * 2048))}

id=
for phase in forge plan regroup collate merge spatial publish index finish; do
  case $phase in
    forge) count=$parts ;;
    # These have hundreds of tasks where the forge has a hundred thousand. A part with none ends at once.
    regroup | merge | spatial) count=$(((parts + 3) / 4)) ;;
    *) count=1 ;;
  esac
  id=$(sbatch --parsable --job-name "skelfleet-$phase" --output "skelfleet-%A-$phase-%a.log" --export ALL \
    --array "0-$((count - 1))" --cpus-per-task "$SKELFLEET_THREADS" --mem "${SKELFLEET_MEMORY_MIB}M" \
    --requeue --kill-on-invalid-dep=yes ${id:+"--dependency=afterok:$id"} \
    --wrap "exec \"\$SKELFLEET\" work --job \"\$SKELFLEET_JOB\" --phase $phase --part \$SLURM_ARRAY_TASK_ID/$count")
  # On a federation, the cluster's name follows.
  id=${id%%;*}
done
echo "Submitted. Watch it with: skelfleet status $(printf %q "$SKELFLEET_JOB") --watch" >&2
echo "$id"
