# Two alarms compare the workers that run with the workers that the backlog wants. Each gives one more than the wanted
# number when it should act, and 0 otherwise. One policy rounds that up to a power of two, or to the cap.

locals {
  # A thread has one task in hand and one on its way.
  messages_per_worker = 2 * var.worker_vcpus

  backlog_metrics = {
    visible   = "ApproximateNumberOfMessagesVisible"
    in_flight = "ApproximateNumberOfMessagesNotVisible"
    delayed   = "ApproximateNumberOfMessagesDelayed"
  }

  # A queue that has been idle reports nothing for up to 15 minutes, so its gaps are never filled with zeros:
  # IF gives 0 where its value has a gap, and that means no action.
  # Shrinking needs running workers too: an alarm that stood through the idle time would undo what `enqueue` starts.
  scaling_alarms = {
    grow   = "IF(wanted > FILL(running, 0), wanted + 1, 0)"
    shrink = "IF(FILL(running, 0) > 2 * wanted, wanted + 1, 0)"
  }

  fleet_sizes = concat([0], [for power in range(13) : pow(2, power) if pow(2, power) < var.max_workers], [var.max_workers])
}

resource "aws_appautoscaling_target" "workers" {
  count              = local.fargate
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/${aws_ecs_cluster.workers[0].name}/${aws_ecs_service.workers[0].name}"
  min_capacity       = 0
  max_capacity       = var.max_workers
}

resource "aws_appautoscaling_policy" "backlog" {
  count              = local.fargate
  name               = "${var.name}-backlog"
  policy_type        = "StepScaling"
  service_namespace  = aws_appautoscaling_target.workers[0].service_namespace
  scalable_dimension = aws_appautoscaling_target.workers[0].scalable_dimension
  resource_id        = aws_appautoscaling_target.workers[0].resource_id

  step_scaling_policy_configuration {
    adjustment_type         = "ExactCapacity"
    metric_aggregation_type = "Maximum"
    cooldown                = 60

    # Bounds count from the alarms' threshold of 1. The lower is inclusive, and the upper is not.
    dynamic "step_adjustment" {
      for_each = local.fleet_sizes
      iterator = size
      content {
        metric_interval_lower_bound = size.key == 0 ? 0 : local.fleet_sizes[size.key - 1] + 1
        metric_interval_upper_bound = size.value == var.max_workers ? null : size.value + 1
        scaling_adjustment          = size.value
      }
    }
  }
}

resource "aws_cloudwatch_metric_alarm" "scaling" {
  for_each            = local.on_fargate ? local.scaling_alarms : {}
  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = "Sizes the fleet by its backlog. It is no sign of trouble."
  alarm_actions       = [aws_appautoscaling_policy.backlog[0].arn]
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  evaluation_periods  = 2
  treat_missing_data  = "notBreaching"

  metric_query {
    id          = "action"
    expression  = each.value
    return_data = true
  }

  metric_query {
    id         = "wanted"
    expression = "CEIL((${join(" + ", keys(local.backlog_metrics))}) / ${local.messages_per_worker})"
  }

  dynamic "metric_query" {
    for_each = local.backlog_metrics
    content {
      id = metric_query.key
      metric {
        namespace   = "AWS/SQS"
        metric_name = metric_query.value
        dimensions  = { QueueName = aws_sqs_queue.tasks.name }
        stat        = "Maximum"
        period      = 60
      }
    }
  }

  # Each running task gives one sample a minute.
  metric_query {
    id = "running"
    metric {
      namespace   = "AWS/ECS"
      metric_name = "CPUUtilization"
      dimensions  = { ClusterName = var.name, ServiceName = var.name }
      stat        = "SampleCount"
      period      = 60
    }
  }
}
