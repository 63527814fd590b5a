#!/bin/sh
# usage: record.sh set|delete
# The server, the zone and the key come on standard input, which keeps the key off the command line.
set -eu
{
  cat
  echo "update delete $NAME A"
  [ "$1" = delete ] || echo "update add $NAME 300 A $ADDRESS"
  echo send
} | nsupdate -v -t 30
