# tests/peers/test_deploy.py checks every request of a whole job against these.

locals {
  s3_arn = "arn:${local.partition}:s3:::"

  input_arns  = [for url in local.inputs : replace(url, "s3://", local.s3_arn)]
  output_arns = [for url in local.outputs : replace(url, "s3://", local.s3_arn)]
  info_arns   = [for url in var.linked_volumes : "${replace(trimsuffix(url, "/"), "s3://", local.s3_arn)}/info"]

  storage_statements = [
    {
      Sid    = "ReadInputs"
      Action = ["s3:GetObject"]
      # An input may be one file. A bucket's own ARN is no object's.
      Resource = concat([for arn in local.input_arns : "${arn}/*"], [for arn in local.input_arns : arn if strcontains(arn, "/")])
    },
    {
      # Without this right, S3 refuses an absent chunk where it should say that it is absent. It has no condition on
      # s3:prefix, which a GET does not carry.
      Sid      = "TellAbsentFromRefused"
      Action   = ["s3:ListBucket"]
      Resource = distinct([for arn in concat(local.input_arns, local.output_arns) : split("/", arn)[0]])
    },
    {
      Sid      = "WriteOutputs"
      Action   = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
      Resource = [for arn in local.output_arns : "${arn}/*"]
    },
    {
      Sid      = "FindUnfinishedUploads"
      Action   = ["s3:ListBucketMultipartUploads"]
      Resource = distinct([for arn in local.output_arns : split("/", arn)[0]])
    },
    {
      Sid      = "LinkVolumes"
      Action   = ["s3:GetObject", "s3:PutObject"]
      Resource = local.info_arns
    },
    {
      # A volume is linked only if its info has the ACL that a new object gets, since a write would drop any other.
      Sid      = "CompareAccess"
      Action   = ["s3:GetObjectAcl"]
      Resource = length(local.info_arns) > 0 ? concat(local.info_arns, [for arn in local.output_arns : "${arn}/*"]) : []
    },
    {
      Sid      = "UseBucketKeys"
      Action   = ["kms:Decrypt", "kms:GenerateDataKey"]
      Resource = var.kms_key_arns
    },
  ]

  sizing_statement = {
    Sid      = "SizeFleet"
    Action   = ["ecs:DescribeServices", "ecs:UpdateService"]
    Resource = local.on_fargate ? [local.service_arn] : []
  }

  statements = {
    worker = [
      {
        Sid      = "Work"
        Action   = ["sqs:ReceiveMessage", "sqs:ChangeMessageVisibility", "sqs:DeleteMessage", "sqs:SendMessage", "sqs:GetQueueAttributes"]
        Resource = [aws_sqs_queue.tasks.arn]
      },
      {
        Sid      = "SetAside"
        Action   = ["sqs:SendMessage"]
        Resource = [aws_sqs_queue.dead_letters.arn]
      },
      {
        Sid      = "FindFleet"
        Action   = ["sqs:ListQueueTags"]
        Resource = local.on_fargate ? [aws_sqs_queue.tasks.arn] : []
      },
      local.sizing_statement,
      {
        Sid      = "StayWhileBusy"
        Action   = ["ecs:UpdateTaskProtection"]
        Resource = local.on_fargate ? ["arn:${local.partition}:ecs:${local.region}:${local.account}:task/${var.name}/*"] : []
      },
    ]
    submitter = [
      {
        Sid      = "Submit"
        Action   = ["sqs:SendMessage", "sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:ListQueueTags"]
        Resource = [aws_sqs_queue.tasks.arn]
      },
      local.sizing_statement,
      {
        Sid      = "SeeImage"
        Action   = ["ecr:DescribeImages"]
        Resource = local.on_fargate ? local.image_repositories : []
      },
      {
        Sid      = "SeeQuota"
        Action   = ["servicequotas:GetServiceQuota"]
        Resource = ["arn:${local.partition}:servicequotas:${local.region}:${local.account}:${var.target}/*"]
      },
    ]
  }

  policies = {
    for who, statements in local.statements : who => jsonencode({
      Version = "2012-10-17"
      Statement = [
        for statement in concat(local.storage_statements, statements) :
        merge(statement, { Effect = "Allow" }) if length(statement.Resource) > 0
      ]
    })
  }
}

resource "aws_iam_policy" "submitter" {
  name_prefix = "${var.name}-submitter-"
  description = "Submit, watch, retry and clean the jobs of ${var.name}"
  policy      = local.policies.submitter
}
