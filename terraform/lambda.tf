resource "aws_lambda_function" "worker" {
  count            = local.lambda
  function_name    = var.name
  role             = aws_iam_role.worker.arn
  runtime          = "provided.al2023"
  handler          = "bootstrap"
  architectures    = [var.architecture]
  filename         = var.lambda_zip
  source_code_hash = filebase64sha256(var.lambda_zip)
  memory_size      = local.memory_mib
  timeout          = local.lambda_seconds

  ephemeral_storage {
    size = local.disk_mib
  }

  environment {
    variables = local.environment
  }

  logging_config {
    log_format = "Text"
    log_group  = aws_cloudwatch_log_group.workers.name
  }
}

# Workers send each phase, and the renewed `advance` message, to their own queue. Lambda would take that for a runaway
# loop and drop the messages after about 16 rounds. The cap below and the job's end bound it instead.
resource "aws_lambda_function_recursion_config" "worker" {
  count          = local.lambda
  function_name  = aws_lambda_function.worker[0].function_name
  recursive_loop = "Allow"
}

resource "aws_lambda_event_source_mapping" "tasks" {
  count                   = local.lambda
  event_source_arn        = aws_sqs_queue.tasks.arn
  function_name           = aws_lambda_function.worker[0].arn
  function_response_types = ["ReportBatchItemFailures"]

  # Enough for downloads to overlap compute. More would leave the few tasks of a merge to fewer calls.
  batch_size = min(4 * local.threads, 10)

  # Unlike reserved concurrency, this throttles no call, so no message waits out its timeout.
  scaling_config {
    maximum_concurrency = var.max_workers
  }

  depends_on = [aws_iam_role_policy.worker, aws_iam_role_policy.logs, aws_lambda_function_recursion_config.worker]
}
