# tests/peers/test_deploy.py runs real jobs under the policies and tags of the runs "fargate" and "lambda".

mock_provider "aws" {
  source = "./tests/aws"
}

variables {
  inputs         = ["s3://lab/volume/"]
  outputs        = ["s3://lab/volume/skeletons_mip_0", "s3://results"]
  linked_volumes = ["s3://lab/volume"]
  max_workers    = 6
}

run "fargate" {
  # Scaling
  assert {
    condition     = aws_ecs_service.workers[0].desired_count == 0 && aws_appautoscaling_target.workers[0].min_capacity == 0 && aws_appautoscaling_target.workers[0].max_capacity == 6
    error_message = "The fleet must start at zero, and stay within its cap."
  }
  assert {
    condition = toset([
      for step in aws_appautoscaling_policy.scaling["shrink"].step_scaling_policy_configuration[0].step_adjustment :
      "${step.metric_interval_lower_bound}..${coalesce(step.metric_interval_upper_bound, "up")}: ${step.scaling_adjustment}"
    ]) == toset(["0..1: 0", "1..2: 1", "2..3: 2", "3..5: 4", "5..up: 6"])
    error_message = "The steps must leave no gap, round up, and give zero only where zero is wanted."
  }
  assert {
    condition = alltrue([
      for alarm in aws_cloudwatch_metric_alarm.scaling :
      contains(alarm.metric_query[*].expression, "FILL(delayed + in_flight + visible, REPEAT)") && alarm.treat_missing_data == "notBreaching"
    ]) && length(aws_cloudwatch_metric_alarm.scaling) == 2
    error_message = "One message of any kind must want a worker, and a silent queue must not pass for an empty one."
  }
  assert {
    condition     = jsondecode(aws_ecs_task_definition.worker[0].container_definitions)[0].stopTimeout == 120
    error_message = "A worker must get all of Spot's two minutes."
  }

  # The queue
  assert {
    condition     = alltrue([for queue in [aws_sqs_queue.tasks, aws_sqs_queue.dead_letters] : queue.sqs_managed_sse_enabled && queue.message_retention_seconds == 1209600])
    error_message = "Both queues must be encrypted, and keep messages for 14 days."
  }
  assert {
    condition     = jsondecode(aws_sqs_queue.tasks.redrive_policy).maxReceiveCount >= 100
    error_message = "Redrive must not take a message that was only preempted, or the advance message."
  }
  assert {
    condition     = aws_cloudwatch_metric_alarm.dead_letters.dimensions.QueueName == "skelfleet-dead-letters" && aws_cloudwatch_metric_alarm.dead_letters.threshold == 0
    error_message = "One dead letter must raise the alarm."
  }

  # Access
  assert {
    condition = toset(flatten([
      for statement in jsondecode(aws_iam_role_policy.worker.policy).Statement : statement.Resource if contains(statement.Action, "s3:PutObject")
    ])) == toset(["arn:aws:s3:::lab/volume/skeletons_mip_0/*", "arn:aws:s3:::results/*", "arn:aws:s3:::lab/volume/info"])
    error_message = "Workers must write only the outputs and the linked info."
  }
  assert {
    condition = alltrue([
      for statement in concat(jsondecode(aws_iam_role_policy.worker.policy).Statement, jsondecode(aws_iam_policy.submitter.policy).Statement) :
      !strcontains(join(" ", statement.Action), "*") && !contains(statement.Resource, "*")
    ])
    error_message = "No action or resource may be a wildcard."
  }
  assert {
    condition     = !strcontains(aws_iam_role_policy.worker.policy, "iam:") && !strcontains(aws_iam_policy.submitter.policy, "sqs:ReceiveMessage")
    error_message = "Workers must not pass a role to the service that they size, nor submitters take tasks."
  }
  assert {
    condition     = length(aws_security_group.workers[0].ingress) == 0
    error_message = "No port may be open."
  }

  # Cost
  assert {
    condition     = one(aws_ecs_service.workers[0].capacity_provider_strategy).capacity_provider == "FARGATE_SPOT" && aws_ecs_task_definition.worker[0].runtime_platform[0].cpu_architecture == "ARM64"
    error_message = "Workers must run on Arm Spot."
  }
  assert {
    condition     = aws_ecs_task_definition.worker[0].memory == "8192" && aws_ecs_task_definition.worker[0].cpu == "4096" && length(aws_ecs_task_definition.worker[0].ephemeral_storage) == 0
    error_message = "A worker must have 2 GB a vCPU, and only the free disk."
  }
  assert {
    condition     = aws_vpc_endpoint.s3[0].vpc_endpoint_type == "Gateway" && aws_route.internet[0].gateway_id == aws_internet_gateway.workers[0].id
    error_message = "Traffic must take the free gateways."
  }
  assert {
    condition     = aws_ecs_service.workers[0].network_configuration[0].assign_public_ip && !anytrue([for name in fileset(".", "*.tf") : strcontains(file(name), "aws_nat_gateway")])
    error_message = "A NAT gateway bills while the fleet is idle."
  }
  assert {
    condition     = aws_cloudwatch_log_group.workers.retention_in_days == 14 && one(aws_ecs_cluster.workers[0].setting).value == "disabled"
    error_message = "Logs must expire, and Container Insights must be off."
  }

  assert {
    condition     = output.enqueue_command == "skelfleet enqueue s3://lab/volume -o s3://lab/volume/skeletons_mip_0 --queue https://sqs.us-east-1.amazonaws.com/123456789012/skelfleet"
    error_message = "The command must be ready to run."
  }
}

run "graphene" {
  variables {
    graphene = { host = "lab.example", secret_arn = "arn:aws:secretsmanager:us-east-1:123456789012:secret:cave-AbCdEf" }
  }
  assert {
    condition = alltrue([for container in jsondecode(aws_ecs_task_definition.worker[0].container_definitions) :
      container.secrets[0].name == "SKELFLEET_GRAPHENE_TOKEN" && container.secrets[0].valueFrom == var.graphene.secret_arn && contains(container.environment[*].value, "lab.example")
    ])
    error_message = "Workers must get the token as a secret, and the one host that it is for."
  }
  assert {
    condition     = jsondecode(aws_iam_role_policy.token[0].policy).Statement[0].Resource[0] == var.graphene.secret_arn
    error_message = "ECS must read only that secret."
  }
}

run "elsewhere" {
  variables {
    architecture    = "x86_64"
    worker_disk_gib = 200
    image           = "210987654321.dkr.ecr.eu-west-2.amazonaws.com/lab/skelfleet:1"
    environment     = { AZURE_STORAGE_ACCOUNT_NAME = "lab" }
    secrets         = { GOOGLE_SERVICE_ACCOUNT_KEY = "arn:aws:secretsmanager:us-east-1:123456789012:secret:google-AbCdEf" }
  }
  assert {
    condition     = jsondecode(aws_iam_role_policy.pull[0].policy).Statement[1].Resource[0] == "arn:aws:ecr:eu-west-2:210987654321:repository/lab/skelfleet"
    error_message = "ECS must be allowed to pull the image that is named."
  }
  assert {
    condition = alltrue([for container in jsondecode(aws_ecs_task_definition.worker[0].container_definitions) :
      container.secrets[0].name == "GOOGLE_SERVICE_ACCOUNT_KEY" && contains(container.environment[*].value, "lab")
    ]) && aws_sqs_queue.tasks.tags["skelfleet:keys"] == "s3 az gs"
    error_message = "Workers must get the variables and the secret, and the queue must say so."
  }
}

run "lambda" {
  variables {
    target = "lambda"
    # Any file does for a mock.
    lambda_zip = "versions.tf"
  }

  assert {
    condition     = aws_lambda_event_source_mapping.tasks[0].function_response_types == toset(["ReportBatchItemFailures"])
    error_message = "Without partial responses, Lambda would delete the advance message."
  }
  assert {
    condition     = aws_lambda_event_source_mapping.tasks[0].scaling_config[0].maximum_concurrency == 6
    error_message = "Calls must stay within the cap."
  }
  assert {
    condition     = aws_lambda_function_recursion_config.worker[0].recursive_loop == "Allow"
    error_message = "The function must be allowed to feed its own queue."
  }
  assert {
    condition     = aws_sqs_queue.tasks.visibility_timeout_seconds > aws_lambda_function.worker[0].timeout
    error_message = "A message must stay hidden for a whole call."
  }
  assert {
    condition     = length(aws_vpc.workers) + length(aws_ecs_service.workers) + length(aws_appautoscaling_policy.scaling) + length(aws_cloudwatch_metric_alarm.scaling) == 0
    error_message = "Lambda needs no network, service or scaling alarm."
  }
}

run "refusals" {
  command = plan

  variables {
    inputs             = ["s3://lab/*"]
    outputs            = ["gs://lab/skeletons"]
    log_retention_days = 0
  }

  expect_failures = [var.inputs, var.outputs, var.log_retention_days]
}
