#!/usr/bin/env bash
# Makes the archive for the Terraform module's `lambda_zip`, from a Linux binary of the function's architecture.
set -euo pipefail

if [ $# -ne 2 ]; then
  echo "usage: $0 BINARY ARCHIVE.zip" >&2
  exit 2
fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
install -m 755 "$1" "$folder/skelfleet"
install -m 755 "$(dirname "$0")/bootstrap" "$folder/bootstrap"
python3 -m zipfile --create "$2" "$folder/bootstrap" "$folder/skelfleet"
