#!/usr/bin/env bash
# Runs in the lab, and brings the stack up without hosts. Argument: the folder of the stand-in command plugin.
set -euo pipefail
export PATH=$1:$PATH

# One process answers at every node's address.
ip route replace local 10.50.0.0/16 dev lo
pulumi-resource-command sshd &
trap 'kill $!' EXIT

PULUMI_SKIP_CHECKPOINTS=true pulumi up --yes --skip-preview
