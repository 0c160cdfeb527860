"""Whole jobs under the policies, tags and settings that the Terraform module really gives."""

import contextlib
import copy
import itertools
import json
import statistics
import subprocess
import time
import tomllib
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest
from deployment import Calls, Gate, Resources, applied, create_queues, lambda_environment
from google_cloud import private_google
from scaling import WORKERS_STOP_SECONDS, Fleet
from standins import DATA, ROOT, SECRETS, SKELFLEET, Endpoint, moto, proxy, refusal, result, skelfleet

# The places that terraform/tests/fleet.tftest.hcl allows.
VOLUME, USUAL_OUT = "s3://lab/volume", "s3://lab/volume/skeletons_mip_0"
# Six tasks, so that Lambda's second batch of four holds the `advance` message too.
JOB = ("--shape", "128,84,256")
SUBMIT = (VOLUME, *JOB, "--queue", "sqs://skelfleet")


@pytest.fixture(scope="module")
def runs() -> dict[str, Resources]:
    return applied()


@pytest.fixture(scope="module")
def aws(runs: dict[str, Resources]) -> Iterator[Endpoint]:
    with moto() as endpoint:
        endpoint.upload(DATA / "fib25", bucket="lab")
        endpoint.client("s3").create_bucket(Bucket="results")
        ecs, container = endpoint.client("ecs"), {"name": "worker", "image": "skelfleet", "memory": 8192}
        ecs.create_cluster(clusterName="skelfleet")
        ecs.register_task_definition(family="skelfleet", containerDefinitions=[container])
        ecs.create_service(cluster="skelfleet", serviceName="skelfleet", taskDefinition="skelfleet", desiredCount=0)
        ecr, image = endpoint.client("ecr"), runs["fargate"]["aws_sqs_queue.tasks"]["tags"]["skelfleet:image"]
        manifest = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "layers": []}
        ecr.create_repository(repositoryName="skelfleet")
        ecr.put_image(repositoryName="skelfleet", imageManifest=json.dumps(manifest), imageTag=image.rpartition(":")[2])
        yield endpoint


@pytest.fixture(scope="module")
def expected(tmp_path_factory: pytest.TempPathFactory) -> dict[str, bytes]:
    out = tmp_path_factory.mktemp("run")
    skelfleet("run", DATA / "fib25", *JOB, "-o", out)
    return result(out)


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
        # As a worker leaves it that is killed while it uploads a large index.
        s3, upload = aws.client("s3"), {"Bucket": "lab", "Key": "volume/skeletons_mip_0/index.sqlite"}
        s3.create_multipart_upload(**upload)
        # The worker grows the fleet for tasks that seem to be running, is protected while it is busy, and stops the fleet.
        ask_for_workers(aws, 0)
        sqs = aws.client("sqs")
        while messages := sqs.receive_message(QueueUrl=url, VisibilityTimeout=5).get("Messages"):
            if '"task"' not in messages[0]["Body"] and "version" in messages[0]["Body"]:
                advance = messages[0]["ReceiptHandle"]
        sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=advance, VisibilityTimeout=0)
        settings["ECS_AGENT_URI"] = f"{as_worker.url}/agent"
        with subprocess.Popen([SKELFLEET, *container["command"]], env=as_worker.env | settings) as process:
            try:
                wait_for(lambda: workers_asked_for(aws) > 0)
                wait_for(lambda: workers_asked_for(aws) == 0)
            finally:
                process.terminate()
        assert worker.protections[0] == {"ProtectionEnabled": True, "ExpiresInMinutes": 10}
        assert worker.protections[-1] == {"ProtectionEnabled": False}
        assert "Uploads" not in s3.list_multipart_uploads(Bucket="lab")
        properties = json.loads(aws.download(VOLUME)["info"])["segment_properties"]
        assert f"{properties}/info" in aws.download(VOLUME)
        assert aws.counts("sqs://skelfleet-dead-letters") == (1, 0)
        assert result(aws.download(USUAL_OUT)) == expected
        assert json.loads(skelfleet("status", USUAL_OUT, "--json", env=as_person.env))["report"]["link"] == "set"
        s3.create_multipart_upload(**upload)
        skelfleet("clean", USUAL_OUT, "--results", env=as_person.env)
        assert "segment_properties" not in json.loads(aws.download(VOLUME)["info"])
        assert aws.download(USUAL_OUT) == {}
        assert person.refused == worker.refused == []
        assert person.unused() == worker.unused() == set()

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


def test_doctor_and_status_say_why_no_worker_would_start(aws: Endpoint, runs: dict[str, Resources]) -> None:
    url, sqs, out = create_queues(aws, runs["fargate"]), aws.client("sqs"), "s3://results/waiting"
    tasks = runs["fargate"]["aws_sqs_queue.tasks"]
    sqs.tag_queue(QueueUrl=url, Tags={"skelfleet:image": tasks["tags"]["skelfleet:image"] + "-unpushed"})
    policy = json.loads(tasks["redrive_policy"]) | {"maxReceiveCount": 10}
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"RedrivePolicy": json.dumps(policy)})
    with proxy(aws, Gate.of(runs["fargate"]["aws_iam_policy.submitter"])) as gated:
        doctor = refusal("doctor", *SUBMIT, env=gated.env)
        assert [line.split()[1] for line in doctor.splitlines() if line.startswith("FAIL")] == ["queue", "image"]
        skelfleet("enqueue", *SUBMIT, "-o", out, env=gated.env)
        status = skelfleet("status", out, env=gated.env)
        assert all("`push_command`" in said and "maxReceiveCount to 50" in said for said in (doctor, status))
        assert "No worker has reported yet" in status and "workers run, and their logs are in" in status
        ask_for_workers(aws, 0)
        assert "`skelfleet retry` wakes it" in skelfleet("status", out, env=gated.env)


def test_doctor_refuses_input_that_only_its_user_can_read(
    aws: Endpoint, runs: dict[str, Resources], tmp_path: Path
) -> None:
    url, flags = create_queues(aws, runs["fargate"]), ("--queue", "sqs://skelfleet", "-o", "s3://results/unread")
    s3, axes = aws.client("s3"), [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [40, 32, 32]}]}
    array = {"zarr_format": 2, "shape": [8] * 3, "chunks": [8] * 3, "dtype": "|u1", "order": "C", "fill_value": 0}
    for key, body in {
        ".zgroup": json.dumps({"zarr_format": 2}),
        ".zattrs": json.dumps({"multiscales": [{"version": "0.4", "axes": axes, "datasets": [level]}]}),
        "0/.zarray": json.dumps(array | {"compressor": None, "filters": None}),
        "0/0.0.0": np.ones(512, "u1").tobytes(),
    }.items():
        s3.put_object(Bucket="lab", Key=f"image.zarr/{key}", Body=body)
    aws.client("sqs").tag_queue(QueueUrl=url, Tags={"skelfleet:input:1": "s3://lab/image.zarr/0"})
    for command in ("doctor", "enqueue"):
        said = refusal(command, "s3://lab/image.zarr/0", *flags, env=aws.env)
        assert "may not read s3://lab/image.zarr/.z" in said and "`inputs`" in said
    for key in aws.download(VOLUME):
        s3.put_object_acl(Bucket="lab", Key=f"volume/{key}", ACL="public-read")
    assert "only port 443" in refusal("doctor", f"{aws.url}/lab/volume", *flags, env=aws.env)

    with private_google(aws, tmp_path) as env:
        assert "GOOGLE_SERVICE_ACCOUNT_KEY" in refusal("doctor", "gs://lab/volume", *flags, env=env)
        create_queues(aws, runs["elsewhere"])
        assert "ok    workers" in refusal("doctor", "gs://lab/volume", *flags, env=env)


def test_a_fleet_is_priced_as_it_is(aws: Endpoint, runs: dict[str, Resources]) -> None:
    def vcpu_hour(run: str, **tags: str) -> float:
        aws.client("sqs").tag_queue(QueueUrl=create_queues(aws, runs[run]), Tags={"skelfleet:version": "1"} | tags)
        skelfleet("enqueue", *SUBMIT, "-o", out := f"s3://results/priced-{run}", "--sample-tasks", 1, env=aws.env)
        (terms,) = (it for name, it in aws.download(out).items() if name.endswith("terms.json"))
        return float(json.loads(terms)["rates"]["vcpu_hour"])

    assert vcpu_hour("elsewhere") == pytest.approx(0.01289 + 2 * 0.001415 + 180 * 0.000111 / 4)
    assert vcpu_hour("lambda", **{"skelfleet:memory-mib": "3072"}) == pytest.approx(3 * 0.04788 + 9.5 * 0.000111)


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
        # A message that comes back between the two counts is in neither.
        wait_for(
            lambda: calls.errors or (aws.counts("sqs://skelfleet") == (0, 0) and "report.json" in aws.download(out))
        )

    assert calls.errors == worker.refused == []
    # The first call is out of time, and must hand its tasks straight back.
    deleted, kept = calls.answers[0]
    assert deleted == [] and all("forge" in body for body in kept) and len(kept) == batch_size
    assert any(deleted and kept for deleted, kept in calls.answers), "no answer was partial"
    assert result(aws.download(out)) == expected
    assert aws.counts("sqs://skelfleet-dead-letters") == (1, 0)
    assert "only inside AWS Lambda" in refusal("work", "--lambda", "--queue", url, env=aws.env)


def job_until(end: int, tail: int = 0) -> Callable[[int], int]:
    """The messages of a job that has many until some minutes before its end, and then one."""
    return lambda minute: 1000 if minute < end - tail else int(minute < end)


def fleets(resources: Resources, backlog: Callable[[int], int], woken: int, silent_until: int = 0) -> list[list[int]]:
    """A fleet's sizes over an hour, with its two metrics each 0 to 3 minutes late."""
    cases = itertools.product(itertools.product(range(4), repeat=2), (True, False))
    return [Fleet(resources, backlog, woken, late, silent_until, by_latest).sizes(60) for late, by_latest in cases]


@pytest.mark.parametrize(("end", "tail", "silent_until"), list(itertools.product((2, 7, 30), (0, 10), (0, 15))))
def test_the_alarms_alone_reach_zero_within_15_minutes(
    runs: dict[str, Resources], end: int, tail: int, silent_until: int
) -> None:
    for sizes in fleets(runs["fargate"], job_until(end, tail), 6, silent_until):
        assert not any(sizes[end + 15 :]), sizes
        assert all(sizes[:end]) and all(size == 6 for size in sizes[: max(end - tail, 0)]), sizes


def test_the_first_releases_alarm_never_does(runs: dict[str, Resources]) -> None:
    first = copy.deepcopy(runs["fargate"])
    del first["aws_cloudwatch_metric_alarm.idle[0]"]
    alarm = first['aws_cloudwatch_metric_alarm.scaling["shrink"]']
    alarm |= {"evaluation_periods": 2, "datapoints_to_alarm": 2}
    alarm["metric_query"] = [
        {"id": "action", "expression": "IF(FILL(running, 0) > 2 * messages, messages + 1, 0)"},
        {"id": "messages", "expression": "delayed + in_flight + visible"},
    ]
    assert Fleet(first, job_until(7), 6, late=(0, 0)).sizes(60)[-1] == 0
    assert Fleet(first, job_until(7), 6, late=(0, 1)).sizes(60)[-1] == 6


def test_the_alarms_start_a_fleet_that_nobody_woke(runs: dict[str, Resources]) -> None:
    for sizes in fleets(runs["fargate"], job_until(30), 0):
        assert all(1 <= size <= 2 for size in sizes[8:30]) and not any(sizes[45:]), sizes


def test_the_estimate_allows_for_the_time_that_a_fleet_takes_to_shrink(runs: dict[str, Resources]) -> None:
    minutes = [sizes.index(1) - 20 for sizes in fleets(runs["fargate"], job_until(50, 30), 6)]
    print(
        f"\nthe alarms shrink a fleet after {min(minutes)} to {max(minutes)} minutes, {statistics.mean(minutes)} on average"
    )
    for name, target in tomllib.loads((ROOT / "cost/prices.toml").read_text())["targets"].items():
        if name.startswith("fargate"):
            assert target["scale_in_seconds"] >= 60 * statistics.mean(minutes)
            assert target["stop_seconds"] >= WORKERS_STOP_SECONDS
