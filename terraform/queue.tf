locals {
  fourteen_days = 14 * 24 * 60 * 60

  # Commands and workers learn all that they know of the fleet from these. fleet/src/tags.rs reads them.
  fleet_tags = merge(
    {
      "skelfleet:version"      = "1"
      "skelfleet:target"       = var.target
      "skelfleet:max-workers"  = tostring(var.max_workers)
      "skelfleet:architecture" = var.architecture
      "skelfleet:keys"         = join(" ", concat(["s3"], local.keys))
      "skelfleet:threads"      = tostring(local.threads)
      "skelfleet:memory-mib"   = tostring(local.memory_mib)
      "skelfleet:disk-mib"     = tostring(local.disk_mib)
    },
    local.on_fargate ? { "skelfleet:service" = local.service_arn, "skelfleet:image" = local.image } : { "skelfleet:seconds" = tostring(local.lambda_seconds) },
    { for i, url in local.inputs : "skelfleet:input:${i}" => url },
    { for i, url in local.outputs : "skelfleet:output:${i}" => url },
  )
}

resource "aws_sqs_queue" "tasks" {
  name                      = var.name
  message_retention_seconds = local.fourteen_days
  sqs_managed_sse_enabled   = true
  tags                      = local.fleet_tags

  # Workers set their own leases, but Lambda refuses a queue whose default is shorter than a call.
  visibility_timeout_seconds = local.on_fargate ? 60 : local.lambda_seconds + 60

  # Every preemption counts as a receive, so this is only a distant backstop.
  redrive_policy = jsonencode({
    deadLetterTargetArn = aws_sqs_queue.dead_letters.arn
    maxReceiveCount     = 200
  })
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = "${var.name}-dead-letters"
  message_retention_seconds = local.fourteen_days
  sqs_managed_sse_enabled   = true
}
