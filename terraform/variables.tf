variable "name" {
  description = "Names the queue, and starts the name of everything else."
  type        = string
  default     = "skelfleet"

  validation {
    condition     = can(regex("^[a-z][a-z0-9]*(-[a-z0-9]+)*$", var.name)) && length(var.name) >= 2 && length(var.name) <= 32
    error_message = "The name must be 2 to 32 lower-case letters, digits and single hyphens."
  }
}

variable "inputs" {
  description = "The s3:// volumes, or folders of them, that workers may read. Public buckets must be named too."
  type        = list(string)
  default     = []

  validation {
    condition     = length(var.inputs) <= 15 && alltrue([for url in var.inputs : can(regex(local.s3_url, url))])
    error_message = "Give up to 15 of s3://BUCKET or s3://BUCKET/FOLDER, in letters, digits and _.:=+@-, with no wildcard."
  }
}

variable "outputs" {
  description = "The s3:// skeleton folders, or folders of them, in which workers may read, write and delete."
  type        = list(string)

  validation {
    condition     = length(var.outputs) >= 1 && length(var.outputs) <= 15 && alltrue([for url in var.outputs : can(regex(local.s3_url, url))])
    error_message = "Give 1 to 15 of s3://BUCKET or s3://BUCKET/FOLDER, in letters, digits and _.:=+@-, with no wildcard."
  }
}

variable "linked_volumes" {
  description = "Precomputed s3:// volumes whose info file workers may rewrite, to point it at the skeletons."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for url in var.linked_volumes : can(regex(local.s3_url, url))])
    error_message = "Give s3://BUCKET/FOLDER, in letters, digits and _.:=+@-, with no wildcard."
  }
}

variable "kms_key_arns" {
  description = "The KMS keys of those buckets, if they use their own."
  type        = list(string)
  default     = []
}

variable "target" {
  description = "Where workers run: fargate (Spot) or lambda."
  type        = string
  default     = "fargate"

  validation {
    condition     = contains(["fargate", "lambda"], var.target)
    error_message = "The target must be fargate or lambda."
  }
}

variable "architecture" {
  description = "arm64, which costs a fifth less, or x86_64."
  type        = string
  default     = "arm64"

  validation {
    condition     = contains(["arm64", "x86_64"], var.architecture)
    error_message = "The architecture must be arm64 or x86_64."
  }
}

variable "max_workers" {
  description = "The most Fargate tasks, or Lambda calls, at once."
  type        = number
  default     = 64

  validation {
    condition     = var.max_workers == floor(var.max_workers) && (var.target == "lambda" ? var.max_workers >= 2 && var.max_workers <= 1000 : var.max_workers >= 1 && var.max_workers <= 5000)
    error_message = "AWS allows 1 to 5000 tasks in a service, and a cap of 2 to 1000 on a queue's Lambda calls."
  }
}

variable "worker_vcpus" {
  description = "Fargate: the vCPUs of one worker, each with 2 GB. A worker's address costs 40% of one vCPU, so several share it."
  type        = number
  default     = 4

  validation {
    condition     = contains([1, 2, 4, 8, 16], var.worker_vcpus)
    error_message = "Fargate offers 1, 2, 4, 8 or 16 vCPUs."
  }
}

variable "worker_disk_gib" {
  description = "Fargate: the disk of each worker, on which one of them builds the index. The first 20 GiB are free."
  type        = number
  default     = 20

  validation {
    condition     = var.worker_disk_gib >= 20 && var.worker_disk_gib <= 200
    error_message = "Fargate offers 20 to 200 GiB."
  }
}

variable "image" {
  description = "Fargate: the workers' image. The default is the tag of this release, in the repository that this module makes."
  type        = string
  default     = null
}

variable "graphene" {
  description = "Fargate: the one Graphene host that workers may send a token to, and the ARN of the secret in Secrets Manager that holds only that token."
  type        = object({ host = string, secret_arn = string })
  default     = null

  validation {
    condition     = var.graphene == null || var.target == "fargate"
    error_message = "Lambda cannot pass a secret to a function, so Graphene needs the fargate target."
  }
}

variable "environment" {
  description = "More variables for the workers, such as HTTPS_PROXY. Anyone who may see the task or the function can read them."
  type        = map(string)
  default     = {}
}

variable "secrets" {
  description = "Fargate: secret variables for the workers, such as GOOGLE_SERVICE_ACCOUNT_KEY, each with the ARN of its value in Secrets Manager."
  type        = map(string)
  default     = {}

  validation {
    condition     = length(var.secrets) == 0 || var.target == "fargate"
    error_message = "Lambda cannot pass a secret to a function, so secrets need the fargate target."
  }
}

variable "lambda_zip" {
  description = "Lambda: the path of the archive that infra/lambda/package.sh made for this architecture."
  type        = string
  default     = null

  validation {
    condition     = var.target != "lambda" || var.lambda_zip != null
    error_message = "The lambda target needs lambda_zip. Make it with infra/lambda/package.sh."
  }
}

variable "lambda_memory_mib" {
  description = "Lambda: the memory of one call. Each 1769 MiB brings a vCPU."
  type        = number
  default     = 2048

  validation {
    condition     = var.lambda_memory_mib >= 2048 && var.lambda_memory_mib <= 10240
    error_message = "A merge needs 2048 MiB, and Lambda offers up to 10240."
  }
}

variable "log_retention_days" {
  description = "How long logs are kept."
  type        = number
  default     = 14

  validation {
    condition     = var.log_retention_days > 0
    error_message = "Zero would keep logs, and bill for them, for ever."
  }
}

variable "alarm_actions" {
  description = "The ARNs, such as an SNS topic's, to tell of dead letters."
  type        = list(string)
  default     = []
}
