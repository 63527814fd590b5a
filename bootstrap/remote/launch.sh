#!/usr/bin/env bash
# The start of every script. It passes the rest of standard input to a second shell, which runs as root and with a deadline.
# Arguments: the step, and the seconds that it may take. Keep it short: the state holds it twice for each step of each node.

((EUID == 0)) || sudo=(sudo -n)
exec "${sudo[@]}" timeout -k 10 "$2" bash -s -- "$@"
