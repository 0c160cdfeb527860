locals {
  job_arguments = "${try(local.inputs[0], "VOLUME")} -o ${local.outputs[0]} --queue ${aws_sqs_queue.tasks.url}"
  repository    = one(aws_ecr_repository.workers[*].repository_url)
}

output "enqueue_command" {
  description = "Submits the first input. Add --mip and any other job flags."
  value       = "skelfleet enqueue ${local.job_arguments}"
}

output "doctor_command" {
  description = "Checks that the same job can run."
  value       = "skelfleet doctor ${local.job_arguments}"
}

output "push_command" {
  description = "Builds the workers' image and pushes it. Run it in skelfleet's checkout."
  value = local.on_fargate && var.image == null ? join(" ", [
    "aws ecr get-login-password --region ${local.region} |",
    "docker login --username AWS --password-stdin ${split("/", local.repository)[0]} &&",
    "docker buildx build --platform linux/${var.architecture == "arm64" ? "arm64" : "amd64"}",
    "--file infra/Dockerfile --tag ${local.repository}:${local.release} --push .",
  ]) : null
}

output "queue_url" {
  description = "The value for --queue."
  value       = aws_sqs_queue.tasks.url
}

output "submitter_policy_arn" {
  description = "Attach this to whoever submits jobs."
  value       = aws_iam_policy.submitter.arn
}

output "worker_role_arn" {
  description = "The principal to name in the policy of another account's bucket."
  value       = aws_iam_role.worker.arn
}

output "dashboard_url" {
  description = "Backlog, rate, workers and dead letters."
  value       = "https://${local.region}.console.aws.amazon.com/cloudwatch/home?region=${local.region}#dashboards/dashboard/${aws_cloudwatch_dashboard.fleet.dashboard_name}"
}
