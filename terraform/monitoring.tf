resource "aws_cloudwatch_metric_alarm" "dead_letters" {
  alarm_name          = "${var.name}-dead-letters"
  alarm_description   = "Workers could not use a message. Their logs say why, under \"setting a message aside\"."
  alarm_actions       = var.alarm_actions
  namespace           = "AWS/SQS"
  metric_name         = "ApproximateNumberOfMessagesVisible"
  dimensions          = { QueueName = aws_sqs_queue.dead_letters.name }
  statistic           = "Maximum"
  period              = 300
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = 0
  treat_missing_data  = "notBreaching"
}

locals {
  service_cpu = ["AWS/ECS", "CPUUtilization", "ClusterName", var.name, "ServiceName", var.name]

  charts = [
    {
      title   = "Backlog"
      stat    = "Maximum"
      metrics = [for metric in local.backlog_metrics : ["AWS/SQS", metric, "QueueName", aws_sqs_queue.tasks.name]]
    },
    {
      title   = "Tasks finished a minute"
      stat    = "Sum"
      metrics = [["AWS/SQS", "NumberOfMessagesDeleted", "QueueName", aws_sqs_queue.tasks.name]]
    },
    {
      title   = "Workers"
      stat    = local.on_fargate ? "SampleCount" : "Maximum"
      metrics = [local.on_fargate ? local.service_cpu : ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", var.name]]
    },
    {
      title   = local.on_fargate ? "CPU in use, %" : "Milliseconds a call"
      stat    = "Average"
      metrics = [local.on_fargate ? local.service_cpu : ["AWS/Lambda", "Duration", "FunctionName", var.name]]
    },
    {
      title   = "Dead letters"
      stat    = "Maximum"
      metrics = [["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", aws_sqs_queue.dead_letters.name]]
    },
  ]
}

resource "aws_cloudwatch_dashboard" "fleet" {
  dashboard_name = "${var.name}-${local.region}"
  dashboard_body = jsonencode({
    widgets = [
      for chart in local.charts :
      { type = "metric", width = 12, height = 6, properties = merge(chart, { region = local.region, period = 60 }) }
    ]
  })
}
