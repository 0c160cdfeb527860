"""What the Terraform module would make, on the stand-ins: its queues and service, its IAM policies, and Lambda."""

import contextlib
import fnmatch
import json
import os
import re
import subprocess
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from standins import ROOT, SECRETS, Endpoint, Forward, Reply, proxy

Resources = dict[str, Any]
ACCOUNT = "us-east-1:123456789012"


def applied() -> dict[str, Resources]:
    """Each resource's values after each run of `terraform test`, whose provider is a mock."""
    module = os.environ.get("TERRAFORM_MODULE", ROOT / "terraform")
    lines = subprocess.check_output(["terraform", "test", "-json", "-verbose"], cwd=module).splitlines()
    states = [event for event in map(json.loads, lines) if event["type"] == "test_state"]
    return {
        state["@testrun"]: {
            entry["address"]: entry["values"] for entry in state["test_state"]["root_module"]["resources"]
        }
        for state in states
    }


def create_queues(aws: Endpoint, resources: Resources) -> str:
    """Replaces the module's queues, and returns the URL of the one for tasks."""
    sqs, tasks = aws.client("sqs"), resources["aws_sqs_queue.tasks"]
    for url in sqs.list_queues().get("QueueUrls", []):
        sqs.delete_queue(QueueUrl=url)
    sqs.create_queue(QueueName=resources["aws_sqs_queue.dead_letters"]["name"])
    attributes = {
        "RedrivePolicy": tasks["redrive_policy"],
        "VisibilityTimeout": str(tasks["visibility_timeout_seconds"]),
    }
    return str(sqs.create_queue(QueueName=tasks["name"], Attributes=attributes, tags=tasks["tags"])["QueueUrl"])


def rights_for(what: str, body: bytes) -> list[tuple[str, str]]:
    """The actions and resources that AWS's Service Authorization Reference asks of a request."""
    if " " not in what:
        (service, action), fields = what.split("."), json.loads(body)
        if service == "AmazonSQS":
            name = fields.get("QueueName") or fields["QueueUrl"].rpartition("/")[2]
            return [(f"sqs:{action.removesuffix('Batch')}", f"arn:aws:sqs:{ACCOUNT}:{name}")]
        if service == "AmazonEC2ContainerServiceV20141113":
            names = fields.get("services") or [fields["service"]]
            return [(f"ecs:{action}", f"arn:aws:ecs:{ACCOUNT}:service/{fields['cluster']}/{name}") for name in names]
        if service == "AmazonEC2ContainerRegistry_V20150921":
            return [(f"ecr:{action}", f"arn:aws:ecr:{ACCOUNT}:repository/{fields['repositoryName']}")]
        assert service == "ServiceQuotasV20190624", what
        quota = f"{fields['ServiceCode']}/{fields['QuotaCode']}"
        return [(f"servicequotas:{action}", f"arn:aws:servicequotas:{ACCOUNT}:{quota}")]
    method, target = what.split()
    url = urlsplit(target)
    bucket, _, key = unquote(url.path).strip("/").partition("/")
    arn = f"arn:aws:s3:::{bucket}"
    if not key and method == "POST" and url.query.startswith("delete"):
        return [("s3:DeleteObject", f"{arn}/{key}") for key in re.findall("<Key>(.*?)</Key>", body.decode())]
    if not key and "uploads" in url.query.split("&"):
        return [("s3:ListBucketMultipartUploads", arn)]
    if not key:
        # A HEAD of a bucket is sent unsigned, for the region that even a refusal names.
        return {"GET": [("s3:ListBucket", arn)], "HEAD": []}[method]
    if url.query == "acl":
        return [("s3:GetObjectAcl", f"{arn}/{key}")]
    deletion = "AbortMultipartUpload" if "uploadId" in url.query else "DeleteObject"
    actions = {"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject", "POST": "PutObject", "DELETE": deletion}
    return [(f"s3:{actions[method]}", f"{arn}/{key}")]


def is_well_signed(request: Any, service: str, body: bytes) -> bool:
    """Whether botocore gives the same signature. moto checks none."""
    fields = dict(re.findall(r"(\w+)=([^,]+)", request.headers["Authorization"]))
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    copy = AWSRequest("POST", f"http://{headers['host']}{request.path}", headers, body)
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*SECRETS.values()), service, "us-east-1")
    signature = signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
    return bool(signature == fields["Signature"]) and "x-amz-security-token" in headers


@dataclass
class Gate:
    """Lets through only what one IAM policy allows, and answers for Service Quotas."""

    statements: list[dict[str, Any]]
    quota: float = 4000.0
    used: set[str] = field(default_factory=set)
    refused: list[tuple[str, str]] = field(default_factory=list)
    protections: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, resource: dict[str, Any]) -> "Gate":
        statements = json.loads(resource["policy"])["Statement"]
        assert all(set(s) == {"Sid", "Effect", "Action", "Resource"} and s["Effect"] == "Allow" for s in statements)
        return cls(statements)

    def unused(self) -> set[str]:
        return {action for statement in self.statements for action in statement["Action"]} - self.used

    def allows(self, action: str, arn: str) -> bool:
        patterns = [p for statement in self.statements if action in statement["Action"] for p in statement["Resource"]]
        if any(fnmatch.fnmatchcase(arn, pattern) for pattern in patterns):
            self.used.add(action)
            return True
        self.refused.append((action, arn))
        return False

    def protect(self, body: bytes) -> Reply:
        """The ECS agent, which calls ECS with its task's rights."""
        assert self.allows("ecs:UpdateTaskProtection", f"arn:aws:ecs:{ACCOUNT}:task/skelfleet/1")
        self.protections.append(json.loads(body))
        return 200, {}, json.dumps({"protection": json.loads(body)}).encode()

    def __call__(self, what: str, body: bytes, forward: Forward) -> Reply:
        if what == "PUT /agent/task-protection/v1/state":
            return self.protect(body)
        denial = b"<Error><Code>AccessDenied</Code></Error>" if " " in what else b'{"__type":"AccessDeniedException"}'
        rights = rights_for(what, body)
        if not all(self.allows(*right) for right in rights):
            return 403, {}, denial
        service = rights[0][0].partition(":")[0] if rights else ""
        if service in ("ecr", "ecs", "servicequotas") and not is_well_signed(forward.__self__, service, body):  # type: ignore[attr-defined]
            return 403, {}, b'{"__type":"InvalidSignatureException"}'
        if service == "servicequotas":
            return 200, {}, json.dumps({"Quota": {"Value": self.quota}}).encode()
        reply = forward(body)
        # S3 admits that a key is absent only to those who may list its bucket.
        if service == "s3" and reply[0] == 404 and not self.allows("s3:ListBucket", rights[0][1].partition("/")[0]):
            return 403, {}, denial
        return reply


@dataclass
class Calls:
    """Lambda's runtime API and its poller of one queue. The first call has no time, and each later one has `seconds`."""

    sqs: Any
    queue_url: str
    batch_size: int
    seconds: float
    is_over: bool = False
    batches: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    # For each answer, the bodies that it had deleted and those that it kept.
    answers: list[tuple[list[str], list[str]]] = field(default_factory=list)
    errors: list[bytes] = field(default_factory=list)

    def next_call(self) -> Reply:
        asked = {"MaxNumberOfMessages": self.batch_size, "MessageSystemAttributeNames": ["All"]}
        while not (messages := self.sqs.receive_message(QueueUrl=self.queue_url, **asked).get("Messages")):
            if self.is_over:
                return 500, {}, b""
            time.sleep(0.1)
        call = str(uuid.uuid4())
        self.batches[call] = messages
        keys = ["MessageId", "ReceiptHandle", "Body", "Attributes"]
        records = [{key[0].lower() + key[1:]: m[key] for key in keys} | {"eventSource": "aws:sqs"} for m in messages]
        headers = {
            "lambda-runtime-aws-request-id": call,
            "lambda-runtime-deadline-ms": str(int((time.time() + (self.seconds if self.answers else 0)) * 1000)),
            "lambda-runtime-invoked-function-arn": f"arn:aws:lambda:{ACCOUNT}:function:skelfleet",
        }
        return 200, headers, json.dumps({"Records": records}).encode()

    def __call__(self, what: str, body: bytes, forward: Forward) -> Reply:
        if what == "GET /2018-06-01/runtime/invocation/next":
            return self.next_call()
        *_, call, kind = what.split("/")
        if kind != "response":
            self.errors.append(body)
            return 202, {}, b""
        failures = {failure["itemIdentifier"] for failure in json.loads(body)["batchItemFailures"]}
        messages = self.batches.pop(call)
        kept = [message for message in messages if message["MessageId"] in failures]
        done = [message for message in messages if message not in kept]
        if len(kept) != len(failures):
            self.errors.append(body)
        for message in done:
            self.sqs.delete_message(QueueUrl=self.queue_url, ReceiptHandle=message["ReceiptHandle"])
        self.answers.append(([message["Body"] for message in done], [message["Body"] for message in kept]))
        return 202, {}, b""


@contextlib.contextmanager
def lambda_environment(aws: Endpoint, calls: Calls, function: dict[str, Any]) -> Iterator[dict[str, str]]:
    """Serves `calls`, and gives the variables by which a runtime finds them."""
    with proxy(aws, calls) as api:
        try:
            yield function["environment"][0]["variables"] | {
                "SKELFLEET_QUEUE": calls.queue_url,
                "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{api.port}",
                "AWS_LAMBDA_FUNCTION_NAME": function["function_name"],
                "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(function["memory_size"]),
            }
        finally:
            calls.is_over = True
