"""Whole jobs under the policies, tags and settings that the Terraform module really gives."""

import contextlib
import json
import math
import subprocess
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from deployment import Calls, Gate, Resources, applied, create_queues, lambda_environment, scaled
from standins import DATA, ROOT, SECRETS, SKELFLEET, Endpoint, moto, proxy, skelfleet

# The places that terraform/tests/fleet.tftest.hcl allows.
VOLUME, USUAL_OUT = "s3://lab/volume", "s3://lab/volume/skeletons_mip_0"
# Six tasks, so that Lambda's second batch of four holds the `advance` message too.
JOB = ("--shape", "128,84,256")
SUBMIT = (VOLUME, *JOB, "--queue", "sqs://skelfleet")


@pytest.fixture(scope="module")
def runs() -> dict[str, Resources]:
    return applied()


@pytest.fixture(scope="module")
def aws() -> Iterator[Endpoint]:
    with moto() as endpoint:
        endpoint.upload(DATA / "fib25", bucket="lab")
        endpoint.client("s3").create_bucket(Bucket="results")
        ecs, container = endpoint.client("ecs"), {"name": "worker", "image": "skelfleet", "memory": 8192}
        ecs.create_cluster(clusterName="skelfleet")
        ecs.register_task_definition(family="skelfleet", containerDefinitions=[container])
        ecs.create_service(cluster="skelfleet", serviceName="skelfleet", taskDefinition="skelfleet", desiredCount=0)
        yield endpoint


@pytest.fixture(scope="module")
def expected(tmp_path_factory: pytest.TempPathFactory) -> dict[str, bytes]:
    out = tmp_path_factory.mktemp("run")
    skelfleet("run", DATA / "fib25", *JOB, "-o", out)
    files = result({str(file.relative_to(out)): file.read_bytes() for file in out.rglob("*") if file.is_file()})
    assert "info" in files and any(name.endswith(".shard") for name in files)
    return files


def result(files: dict[str, bytes]) -> dict[str, bytes]:
    records = ("job.json", "report.json", "state/")
    return {name: content for name, content in files.items() if not name.startswith(records)}


def refusal(*arguments: str, env: dict[str, str]) -> str:
    done = subprocess.run([SKELFLEET, *arguments], env=env, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 1, done
    assert not any(secret in done.stdout + done.stderr for secret in SECRETS.values())
    return done.stdout + done.stderr


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def workers_asked_for(aws: Endpoint) -> int:
    found = aws.client("ecs").describe_services(cluster="skelfleet", services=["skelfleet"])
    return int(found["services"][0]["desiredCount"])


def ask_for_workers(aws: Endpoint, count: int) -> None:
    aws.client("ecs").update_service(cluster="skelfleet", service="skelfleet", desiredCount=count)


def test_the_policies_allow_a_whole_job_and_no_more(
    aws: Endpoint, runs: dict[str, Resources], expected: dict[str, bytes]
) -> None:
    made = runs["fargate"]
    url = create_queues(aws, made)
    person, worker = Gate.of(made["aws_iam_policy.submitter"]), Gate.of(made["aws_iam_role_policy.worker"])
    (container,) = json.loads(made["aws_ecs_task_definition.worker[0]"]["container_definitions"])
    settings = {entry["name"]: entry["value"] for entry in container["environment"]} | {"SKELFLEET_QUEUE": url}
    with proxy(aws, person) as as_person, proxy(aws, worker) as as_worker:
        said = skelfleet("doctor", *SUBMIT, env=as_person.env)
        assert {line.split()[0] for line in said.splitlines()} == {"ok"}, said
        assert aws.download(USUAL_OUT) == {}

        skelfleet("enqueue", *SUBMIT, env=as_person.env)
        assert workers_asked_for(aws) >= 1
        skelfleet("cancel", USUAL_OUT, env=as_person.env)
        ask_for_workers(aws, 0)
        skelfleet("retry", USUAL_OUT, env=as_person.env)
        assert workers_asked_for(aws) >= 1

        aws.client("sqs").send_message(QueueUrl=url, MessageBody="not a task")
        skelfleet(*container["command"], "--exit-when-done", env=as_worker.env | settings)
        assert aws.counts("sqs://skelfleet-dead-letters") == (1, 0)
        assert result(aws.download(USUAL_OUT)) == expected
        assert json.loads(skelfleet("status", USUAL_OUT, "--json", env=as_person.env))["report"]["link"] == "set"
        skelfleet("clean", USUAL_OUT, "--results", env=as_person.env)
        assert aws.download(USUAL_OUT) == {}
        assert person.refused == worker.refused == []
        # That one is for an upload of a large index that fails.
        assert person.unused() == worker.unused() == {"s3:AbortMultipartUpload"}

        assert "403" in refusal("run", VOLUME, "-o", "s3://lab/elsewhere", env=as_worker.env)
        assert not worker.allows("s3:DeleteObject", "arn:aws:s3:::lab/volume/info")
        assert not worker.allows("s3:GetObject", "arn:aws:s3:::lab/volume2/info")


def test_waking_keeps_to_the_cap_and_never_shrinks_the_fleet(aws: Endpoint, runs: dict[str, Resources]) -> None:
    url = create_queues(aws, runs["fargate"])
    enqueue = ("enqueue", *SUBMIT, "-o", "s3://results/woken")
    ask_for_workers(aws, 6)
    assert "set to 6 workers" in skelfleet(*enqueue, env=aws.env)
    assert workers_asked_for(aws) == 6

    ask_for_workers(aws, 0)
    aws.client("sqs").tag_queue(QueueUrl=url, Tags={"skelfleet:max-workers": "1", "skelfleet:threads": "1"})
    skelfleet(*enqueue, env=aws.env)
    assert workers_asked_for(aws) == 1

    person = Gate.of(runs["lambda"]["aws_iam_policy.submitter"])
    with proxy(aws, person) as without_ecs:
        assert "up to 15 minutes late" in skelfleet(*enqueue, env=without_ecs.env)


def test_what_the_fleet_cannot_run_is_refused_before_anything_is_written(
    aws: Endpoint, runs: dict[str, Resources]
) -> None:
    url = create_queues(aws, runs["lambda"])
    assert "`outputs`" in refusal("enqueue", *SUBMIT, "-o", "s3://lab/elsewhere", env=aws.env)
    local = (str(DATA / "fib25"), "--queue", "sqs://skelfleet", "-o", "s3://results/refused")
    assert "on this machine" in refusal("enqueue", *local, env=aws.env)
    aws.client("sqs").tag_queue(QueueUrl=url, Tags={"skelfleet:memory-mib": "64"})
    assert "smaller --shape" in refusal("enqueue", *SUBMIT, "-o", "s3://results/refused", env=aws.env)
    assert aws.download("s3://results/refused") == aws.download("s3://lab/elsewhere") == {}
    assert aws.counts("sqs://skelfleet") == (0, 0)


def test_doctor_names_each_fault_and_its_mending(aws: Endpoint, runs: dict[str, Resources]) -> None:
    made = runs["fargate"]
    create_queues(aws, made)
    aws.client("s3").create_bucket(Bucket="far", CreateBucketConfiguration={"LocationConstraint": "eu-west-2"})
    person = Gate.of(made["aws_iam_policy.submitter"])
    person.quota = 6.0
    with proxy(aws, person) as gated:
        said = refusal("doctor", *SUBMIT, "-o", "s3://far/skeletons", env=gated.env)
        failed = [line.split()[1] for line in said.splitlines() if line.startswith("FAIL")]
        assert failed == ["output", "region", "workers", "quota"], said
        assert "apply the Terraform module in eu-west-2" in said and "L-36FBB829 --desired-value 24" in said

        person.statements = [s for s in person.statements if "s3:ListBucket" not in s["Action"]]
        assert "FAIL  input" in refusal("doctor", *SUBMIT, env=gated.env)
    assert "FAIL  queue" in refusal("doctor", VOLUME, "--queue", "sqs://absent", env=aws.env)
    nobody = {name: value for name, value in aws.env.items() if name not in SECRETS}
    assert "aws sso login" in refusal("doctor", *SUBMIT, env=nobody)


@contextlib.contextmanager
def function(folder: Path, env: dict[str, str]) -> Iterator[None]:
    """Runs the archive that the module would upload, as Lambda does."""
    subprocess.run([ROOT / "infra/lambda/package.sh", SKELFLEET, folder / "function.zip"], check=True)
    with zipfile.ZipFile(folder / "function.zip") as archive:
        for entry in archive.infolist():
            Path(archive.extract(entry, folder)).chmod(entry.external_attr >> 16)
    with subprocess.Popen([folder / "bootstrap"], env=env | {"LAMBDA_TASK_ROOT": str(folder)}) as process:
        try:
            yield
        finally:
            process.kill()


def test_lambda_completes_a_job_with_the_bytes_of_run(
    aws: Endpoint, runs: dict[str, Resources], expected: dict[str, bytes], tmp_path: Path
) -> None:
    made, out = runs["lambda"], "s3://results/lambda"
    url, settings = create_queues(aws, made), made["aws_lambda_function.worker[0]"]
    assert "Lambda runs up to 6" in skelfleet("enqueue", *SUBMIT, "-o", out, env=aws.env)
    aws.client("sqs").send_message(QueueUrl=url, MessageBody="not a task")

    batch_size = made["aws_lambda_event_source_mapping.tasks[0]"]["batch_size"]
    calls = Calls(aws.client("sqs"), url, batch_size, settings["timeout"])
    worker = Gate.of(made["aws_iam_role_policy.worker"])
    with (
        proxy(aws, worker) as as_worker,
        lambda_environment(aws, calls, settings) as variables,
        function(tmp_path, as_worker.env | variables | {"SKELFLEET_LOG_LEVEL": "warn"}),
    ):
        wait_for(lambda: calls.errors or aws.counts("sqs://skelfleet") == (0, 0))

    assert calls.errors == worker.refused == []
    # The first call is out of time, and must hand its tasks straight back.
    deleted, kept = calls.answers[0]
    assert deleted == [] and all("forge" in body for body in kept) and len(kept) == batch_size
    assert any(deleted and kept for deleted, kept in calls.answers), "no answer was partial"
    assert result(aws.download(out)) == expected
    assert aws.counts("sqs://skelfleet-dead-letters") == (1, 0)
    assert "only inside AWS Lambda" in refusal("work", "--lambda", "--queue", url, env=aws.env)


def test_the_alarms_and_steps_settle_on_a_fleet_that_suits_the_backlog(runs: dict[str, Resources]) -> None:
    def settled(workers: int, **backlog: int) -> int:
        size = scaled(runs["fargate"], workers, {"visible": 0, "in_flight": 0, "delayed": 0} | backlog)
        assert scaled(runs["fargate"], size, {"visible": 0, "in_flight": 0, "delayed": 0} | backlog) == size
        return size

    for workers in range(7):
        assert settled(workers) == 0
        assert all(settled(workers, **{kind: 1}) in (1, 2) for kind in ("visible", "in_flight", "delayed"))
        assert settled(workers, visible=100_000) == 6
        for messages in range(1, 49):
            assert messages / 8 <= settled(workers, visible=messages) <= 2 * math.ceil(messages / 8)
