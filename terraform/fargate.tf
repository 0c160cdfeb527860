resource "aws_ecr_repository" "workers" {
  count        = local.fargate
  name         = var.name
  force_delete = true
}

resource "aws_ecr_lifecycle_policy" "workers" {
  count      = local.fargate
  repository = aws_ecr_repository.workers[0].name
  policy = jsonencode({
    rules = [{
      rulePriority = 1
      selection    = { tagStatus = "untagged", countType = "sinceImagePushed", countUnit = "days", countNumber = 14 }
      action       = { type = "expire" }
    }]
  })
}

resource "aws_ecs_cluster" "workers" {
  count = local.fargate
  name  = var.name

  # It bills by the metric, and an account's default may turn it on.
  setting {
    name  = "containerInsights"
    value = "disabled"
  }
}

resource "aws_ecs_cluster_capacity_providers" "workers" {
  count              = local.fargate
  cluster_name       = aws_ecs_cluster.workers[0].name
  capacity_providers = ["FARGATE_SPOT"]
}

resource "aws_ecs_task_definition" "worker" {
  count                    = local.fargate
  family                   = var.name
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = var.worker_vcpus * 1024
  memory                   = local.memory_mib
  task_role_arn            = aws_iam_role.worker.arn
  execution_role_arn       = aws_iam_role.launcher[0].arn

  runtime_platform {
    operating_system_family = "LINUX"
    cpu_architecture        = upper(var.architecture)
  }

  dynamic "ephemeral_storage" {
    for_each = var.worker_disk_gib > 20 ? [var.worker_disk_gib] : []
    content {
      size_in_gib = ephemeral_storage.value
    }
  }

  container_definitions = jsonencode([{
    name        = "worker"
    image       = local.image
    command     = ["work"]
    essential   = true
    stopTimeout = 120
    environment = concat(
      [for name, value in local.environment : { name = name, value = value }],
      [for server in var.graphene[*] : { name = "SKELFLEET_GRAPHENE_HOST", value = server.host }],
    )
    secrets = [for name, arn in local.secrets : { name = name, valueFrom = arn }]
    logConfiguration = {
      logDriver = "awslogs"
      options = {
        awslogs-group         = aws_cloudwatch_log_group.workers.name
        awslogs-region        = local.region
        awslogs-stream-prefix = "fargate"
      }
    }
  }])
}

resource "aws_ecs_service" "workers" {
  count           = local.fargate
  name            = var.name
  cluster         = aws_ecs_cluster.workers[0].id
  task_definition = aws_ecs_task_definition.worker[0].arn
  desired_count   = 0
  propagate_tags  = "SERVICE"

  # Moving a worker to even out the zones would only waste its tasks.
  availability_zone_rebalancing = "DISABLED"

  # A new image replaces workers within the cap, not beside it.
  deployment_minimum_healthy_percent = 0
  deployment_maximum_percent         = 100

  capacity_provider_strategy {
    capacity_provider = "FARGATE_SPOT"
    weight            = 1
  }

  network_configuration {
    subnets          = aws_subnet.workers[*].id
    security_groups  = [aws_security_group.workers[0].id]
    assign_public_ip = true
  }

  # `enqueue`, the workers and the alarms own the count.
  lifecycle {
    ignore_changes = [desired_count]
  }

  depends_on = [aws_ecs_cluster_capacity_providers.workers, aws_route.internet]
}
