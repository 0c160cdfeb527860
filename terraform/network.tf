# Public subnets with no way in. A NAT gateway would bill for every hour and every gigabyte.

data "aws_availability_zones" "all" {
  state = "available"

  # Fargate has no Arm machines there.
  exclude_zone_ids = ["use1-az3"]

  filter {
    name   = "opt-in-status"
    values = ["opt-in-not-required"]
  }
}

resource "aws_vpc" "workers" {
  count                = local.fargate
  cidr_block           = "10.0.0.0/16"
  enable_dns_hostnames = true
  tags                 = { Name = var.name }
}

# One in each zone, since Spot capacity differs between them.
resource "aws_subnet" "workers" {
  count             = local.fargate * min(length(data.aws_availability_zones.all.names), 8)
  vpc_id            = aws_vpc.workers[0].id
  availability_zone = data.aws_availability_zones.all.names[count.index]
  cidr_block        = cidrsubnet(aws_vpc.workers[0].cidr_block, 3, count.index)
}

resource "aws_internet_gateway" "workers" {
  count  = local.fargate
  vpc_id = aws_vpc.workers[0].id
}

resource "aws_route" "internet" {
  count                  = local.fargate
  route_table_id         = aws_vpc.workers[0].main_route_table_id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.workers[0].id
}

resource "aws_vpc_endpoint" "s3" {
  count             = local.fargate
  vpc_id            = aws_vpc.workers[0].id
  service_name      = "com.amazonaws.${local.region}.s3"
  vpc_endpoint_type = "Gateway"
  route_table_ids   = [aws_vpc.workers[0].main_route_table_id]
}

resource "aws_security_group" "workers" {
  count       = local.fargate
  name        = var.name
  description = "HTTPS out, and nothing in"
  vpc_id      = aws_vpc.workers[0].id
  ingress     = []

  egress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["0.0.0.0/0"]
  }
}
