locals {
  trust = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = local.on_fargate ? "ecs-tasks.amazonaws.com" : "lambda.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role" "worker" {
  name_prefix        = "${var.name}-work-"
  assume_role_policy = local.trust
}

resource "aws_iam_role_policy" "worker" {
  name   = "work"
  role   = aws_iam_role.worker.name
  policy = local.policies.worker
}

# What ECS itself uses to start a worker.
resource "aws_iam_role" "launcher" {
  count              = local.fargate
  name_prefix        = "${var.name}-ecs-"
  assume_role_policy = local.trust
}

resource "aws_iam_role_policy" "pull" {
  count = local.fargate * length(local.image_repositories)
  name  = "pull"
  role  = aws_iam_role.launcher[0].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      # This action has no resource to narrow it to.
      { Effect = "Allow", Action = ["ecr:GetAuthorizationToken"], Resource = ["*"] },
      {
        Effect   = "Allow"
        Action   = ["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
        Resource = local.image_repositories
      },
    ]
  })
}

resource "aws_iam_role_policy" "token" {
  count = min(length(local.secrets), 1)
  name  = "token"
  role  = aws_iam_role.launcher[0].name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["secretsmanager:GetSecretValue"], Resource = values(local.secrets) }]
  })
}

resource "aws_iam_role_policy" "logs" {
  name = "logs"
  role = local.on_fargate ? aws_iam_role.launcher[0].name : aws_iam_role.worker.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
      Resource = ["${aws_cloudwatch_log_group.workers.arn}:*"]
    }]
  })
}
