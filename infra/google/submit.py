#!/usr/bin/env python3
"""Runs a job on Spot machines of Google Batch. The same command resumes it. It needs skelfleet and gcloud on PATH."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import uuid

# cost/prices.toml prices this machine as google-batch-spot.
MACHINE, VCPUS, MEMORY_MIB, DISK_GB = "n2d-standard-4", 4, 14_000, 50
# Batch's codes for a machine that was preempted, fell silent, rebooted or was recreated, and a worker's own for SIGTERM
# and SIGKILL.
LOST_MACHINE = [50001, 50002, 50003, 50006, 143, 137]


def batch_job(out: str, machines: int, image: str, service_account: str | None) -> dict[str, object]:
    """Each machine runs its part of every phase, and is deleted when it has no more to do."""
    variables = {"SKELFLEET_THREADS": str(VCPUS), "SKELFLEET_MEMORY_MIB": str(MEMORY_MIB)}
    task = {
        "runnables": [{"container": {"imageUri": image, "commands": ["work", "--job", out]}}],
        "environment": {"variables": variables | {"SKELFLEET_LOG_FORMAT": "json"}},
        "computeResource": {"cpuMilli": VCPUS * 1000, "memoryMib": MEMORY_MIB},
        "maxRetryCount": 10,
        "lifecyclePolicies": [{"action": "RETRY_TASK", "actionCondition": {"exitCodes": LOST_MACHINE}}],
        "maxRunDuration": "86400s",
    }
    machine = {"machineType": MACHINE, "provisioningModel": "SPOT", "bootDisk": {"sizeGb": DISK_GB}}
    account = {"serviceAccount": {"email": service_account}} if service_account else {}
    return {
        "taskGroups": [{"taskSpec": task, "taskCount": machines, "parallelism": machines, "taskCountPerNode": 1}],
        "allocationPolicy": {"instances": [{"policy": machine}], **account},
        "logsPolicy": {"destination": "CLOUD_LOGGING"},
    }


def run(*command: str, stdin: str | None = None) -> str:
    try:
        done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=False)
    except FileNotFoundError:
        sys.exit(f"error: {command[0]} is not on PATH")
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout.removesuffix("\n")


def main() -> None:
    usage = "%(prog)s --region R --image I [options] -- VOLUME -o gs://OUT [job flags]"
    parser = argparse.ArgumentParser(description=__doc__, usage=usage)
    parser.add_argument("--region", required=True, help="where the volume's bucket is, such as us-central1")
    parser.add_argument("--image", required=True, help="the workers' image, for x86")
    parser.add_argument("--service-account", help="the workers' identity [default: Compute Engine's]")
    parser.add_argument("--max-machines", type=int, default=64, help="a cap on the estimate's fleet [default: 64]")
    parser.add_argument("job", nargs="+", help="what `skelfleet prepare` takes")
    given = parser.parse_args()
    if not 1 <= given.max_machines <= 1000:
        parser.error("--max-machines must be from 1 to 1000")

    skelfleet = os.environ.get("SKELFLEET", "skelfleet")
    if "://" not in given.job[0] or given.job[0].startswith("file://"):
        parser.error(f"the workers cannot read {given.job[0]}; give the volume's URL first")
    out = run(skelfleet, "prepare", *given.job, "--target", "google-batch-spot")
    if not out.startswith("gs://"):
        sys.exit(f"error: the workers cannot write {out}; `skelfleet clean` it, and give -o gs://BUCKET/FOLDER")
    status = json.loads(run(skelfleet, "status", out, "--json"))
    if status["outcome"] == "done":
        print(f"The job in {out} is done already.")
        return
    estimate = (status["cost"] or {}).get("estimate")
    machines = min(-(-estimate["vcpus"] // VCPUS) if estimate else status["tasks"], given.max_machines)
    name = f"skelfleet-{status['id']}-{uuid.uuid4().hex[:8]}"
    config = json.dumps(batch_job(out, machines, given.image, given.service_account))
    run("gcloud", "batch", "jobs", "submit", name, f"--location={given.region}", "--config=-", stdin=config)
    print(f"Submitted {name} with {machines} machines. `skelfleet status` shows the job in {out}")


if __name__ == "__main__":
    main()
