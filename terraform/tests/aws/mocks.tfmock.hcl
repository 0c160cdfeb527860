# The provider checks the form of ARNs even when it is mocked. The account and region are moto's.

mock_data "aws_partition" {
  defaults = { partition = "aws" }
}

mock_data "aws_region" {
  defaults = { region = "us-east-1" }
}

mock_data "aws_caller_identity" {
  defaults = { account_id = "123456789012" }
}

mock_data "aws_availability_zones" {
  defaults = { names = ["us-east-1a", "us-east-1b", "us-east-1c"] }
}

mock_resource "aws_iam_role" {
  defaults = { arn = "arn:aws:iam::123456789012:role/skelfleet", name = "skelfleet" }
}

mock_resource "aws_ecr_repository" {
  defaults = {
    arn            = "arn:aws:ecr:us-east-1:123456789012:repository/skelfleet"
    repository_url = "123456789012.dkr.ecr.us-east-1.amazonaws.com/skelfleet"
  }
}

mock_resource "aws_appautoscaling_policy" {
  defaults = { arn = "arn:aws:autoscaling:us-east-1:123456789012:scalingPolicy:backlog" }
}

mock_resource "aws_lambda_function" {
  defaults = { arn = "arn:aws:lambda:us-east-1:123456789012:function:skelfleet" }
}

override_resource {
  target = aws_sqs_queue.tasks
  values = {
    arn = "arn:aws:sqs:us-east-1:123456789012:skelfleet"
    url = "https://sqs.us-east-1.amazonaws.com/123456789012/skelfleet"
  }
}

override_resource {
  target = aws_sqs_queue.dead_letters
  values = { arn = "arn:aws:sqs:us-east-1:123456789012:skelfleet-dead-letters" }
}
