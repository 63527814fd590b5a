#!/usr/bin/env bash
# The head of every script. The rest of standard input goes to a second shell, which runs as root and with a deadline.
# Arguments: the step, and the seconds that it may take. The state holds each line here twice for each step of each node.

((EUID == 0)) || sudo=(sudo -n)
exec "${sudo[@]}" timeout -k 10 "$2" bash -s -- "$@"
