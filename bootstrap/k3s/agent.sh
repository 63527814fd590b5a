#!/usr/bin/env bash
# An agent's part in install.sh. Once it has joined, K3s keeps its own list of all servers.

check_role() { :; }

choose_way() { join_server; }

before_start() { :; }
