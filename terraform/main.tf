data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  # The image's tag. Unlike latest, it changes with the module, so workers of two releases never run side by side.
  release = "0.1.0-build1"

  # The characters that a tag's value may hold. None is special in a policy or a shell.
  s3_url = "^s3://[a-z0-9.-]+(/[A-Za-z0-9_.:=+@-]+)*/?$"

  inputs  = [for url in var.inputs : trimsuffix(url, "/")]
  outputs = [for url in var.outputs : trimsuffix(url, "/")]

  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region
  account   = data.aws_caller_identity.current.account_id

  on_fargate = var.target == "fargate"
  fargate    = local.on_fargate ? 1 : 0
  lambda     = 1 - local.fargate

  # Spelled out, since the service depends on the queue whose tags name it.
  service_arn = "arn:${local.partition}:ecs:${local.region}:${local.account}:service/${var.name}/${var.name}"

  threads    = local.on_fargate ? var.worker_vcpus : floor(var.lambda_memory_mib / 1769)
  memory_mib = local.on_fargate ? var.worker_vcpus * 2048 : var.lambda_memory_mib
  disk_mib   = local.on_fargate ? var.worker_disk_gib * 1024 : 10240

  lambda_seconds = 900

  # Inside a container, a process sees the host's cores and memory.
  environment = merge({ SKELFLEET_LOG_FORMAT = "json" }, var.environment, {
    SKELFLEET_QUEUE      = aws_sqs_queue.tasks.url
    SKELFLEET_THREADS    = tostring(local.threads)
    SKELFLEET_MEMORY_MIB = tostring(local.memory_mib)
  })
  secrets = merge(var.secrets, { for server in var.graphene[*] : "SKELFLEET_GRAPHENE_TOKEN" => server.secret_arn })

  # The other clouds for which workers have any variable, by the scheme of their URLs.
  keys = [
    for scheme, start in { gs = "GOOGLE_", az = "AZURE_" } : scheme
    if anytrue([for name in keys(merge(var.environment, var.secrets)) : startswith(name, start)])
  ]

  image = local.on_fargate ? coalesce(var.image, "${aws_ecr_repository.workers[0].repository_url}:${local.release}") : null

  # The repository in ECR that holds it, if one does.
  image_repositories = var.image == null ? aws_ecr_repository.workers[*].arn : [
    for found in regexall("^([0-9]{12})\\.dkr\\.ecr\\.([a-z0-9-]+)\\.[^/]+/([^:@]+)", var.image) :
    "arn:${local.partition}:ecr:${found[1]}:${found[0]}:repository/${found[2]}"
  ]
}

resource "aws_cloudwatch_log_group" "workers" {
  name              = "/skelfleet/${var.name}"
  retention_in_days = var.log_retention_days
}
