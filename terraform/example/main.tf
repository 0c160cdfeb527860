# A fleet for one precomputed volume.

terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

variable "region" {
  description = "The region of the volume's bucket."
  type        = string
}

variable "volume" {
  description = "The segmentation, as s3://BUCKET/FOLDER."
  type        = string
}

variable "mip" {
  description = "The level of detail to skeletonize."
  type        = number
}

provider "aws" {
  region = var.region

  default_tags {
    tags = { Project = "skelfleet" }
  }
}

module "fleet" {
  source         = "./.."
  inputs         = [var.volume]
  outputs        = ["${trimsuffix(var.volume, "/")}/skeletons_mip_${var.mip}"]
  linked_volumes = [var.volume]
}

output "push_command" {
  description = "Builds the workers' image and pushes it."
  value       = module.fleet.push_command
}

output "doctor_command" {
  description = "Checks that the job can run."
  value       = "${module.fleet.doctor_command} --mip ${var.mip}"
}

output "enqueue_command" {
  description = "Submits the job."
  value       = "${module.fleet.enqueue_command} --mip ${var.mip}"
}
