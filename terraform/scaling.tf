# `enqueue` starts the fleet, its workers grow it for each phase, and they stop it when the queue is empty. These alarms
# start and stop it too, in case that fails, and shrink it when a job has few tasks left.
# tests/peers/scaling.py runs them on metrics that come late.

locals {
  backlog_metrics = {
    visible   = "ApproximateNumberOfMessagesVisible"
    in_flight = "ApproximateNumberOfMessagesNotVisible"
    delayed   = "ApproximateNumberOfMessagesDelayed"
  }

  # A metric may come 3 minutes late, so each alarm looks at 5, and the last known value stands in for a late one.
  # A queue that has been idle reports nothing for up to 15 minutes. IF then gives 0, which means no action.
  backlog_alarms = {
    # One more than the workers that can have a message. An alarm that stood while none ran would undo `enqueue`.
    shrink = { minutes = 3, expression = "IF(FILL(running, REPEAT) > 2 * messages, messages + 1, 0)" }
    # With no worker there is no metric at all, which only its lasting longer tells from a late one.
    start = { minutes = 4, expression = "IF(FILL(running, 0) == 0, messages, 0)" }
  }

  fleet_sizes = concat([0], [for power in range(13) : pow(2, power) if pow(2, power) < var.max_workers], [var.max_workers])

  # Bounds count from the alarm's threshold. The lower is inclusive, and the upper is not.
  scaling_policies = {
    shrink = {
      type     = "ExactCapacity"
      cooldown = 60
      steps = [for i, size in local.fleet_sizes : {
        lower = i == 0 ? 0 : local.fleet_sizes[i - 1] + 1
        upper = size == var.max_workers ? null : size + 1
        size  = size
      }]
    }
    start = { type = "ChangeInCapacity", cooldown = 300, steps = [{ lower = 0, upper = null, size = 1 }] }
    idle  = { type = "ExactCapacity", cooldown = 60, steps = [{ lower = null, upper = 0, size = 0 }] }
  }
}

resource "aws_appautoscaling_target" "workers" {
  count              = local.fargate
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/${aws_ecs_cluster.workers[0].name}/${aws_ecs_service.workers[0].name}"
  min_capacity       = 0
  max_capacity       = var.max_workers
}

resource "aws_appautoscaling_policy" "scaling" {
  for_each           = { for name, policy in local.scaling_policies : name => policy if local.on_fargate }
  name               = "${var.name}-${each.key}"
  policy_type        = "StepScaling"
  service_namespace  = aws_appautoscaling_target.workers[0].service_namespace
  scalable_dimension = aws_appautoscaling_target.workers[0].scalable_dimension
  resource_id        = aws_appautoscaling_target.workers[0].resource_id

  step_scaling_policy_configuration {
    adjustment_type         = each.value.type
    metric_aggregation_type = "Maximum"
    cooldown                = each.value.cooldown

    dynamic "step_adjustment" {
      for_each = each.value.steps
      iterator = step
      content {
        metric_interval_lower_bound = step.value.lower
        metric_interval_upper_bound = step.value.upper
        scaling_adjustment          = step.value.size
      }
    }
  }
}

resource "aws_cloudwatch_metric_alarm" "scaling" {
  for_each            = local.on_fargate ? local.backlog_alarms : {}
  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = "Sizes the fleet by its backlog. It is no sign of trouble."
  alarm_actions       = [aws_appautoscaling_policy.scaling[each.key].arn]
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  evaluation_periods  = 5
  datapoints_to_alarm = each.value.minutes
  treat_missing_data  = "notBreaching"

  metric_query {
    id          = "action"
    expression  = each.value.expression
    return_data = true
  }

  metric_query {
    id         = "messages"
    expression = "FILL(${join(" + ", keys(local.backlog_metrics))}, REPEAT)"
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

# This one needs neither the queue's metrics nor any arithmetic.
resource "aws_cloudwatch_metric_alarm" "idle" {
  count               = local.fargate
  alarm_name          = "${var.name}-idle"
  alarm_description   = "Stops a fleet whose busiest worker has done nothing for a while."
  alarm_actions       = [aws_appautoscaling_policy.scaling["idle"].arn]
  namespace           = "AWS/ECS"
  metric_name         = "CPUUtilization"
  dimensions          = { ClusterName = var.name, ServiceName = var.name }
  statistic           = "Maximum"
  period              = 60
  comparison_operator = "LessThanThreshold"
  threshold           = 2
  evaluation_periods  = 8
  datapoints_to_alarm = 8
  treat_missing_data  = "notBreaching"
}
