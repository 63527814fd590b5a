#!/bin/sh
# usage: record.sh set|delete
# Standard input names the server, the zone and the key, which so stays off the command line.
set -eu
{
  cat
  echo "update delete $NAME A"
  [ "$1" = delete ] || echo "update add $NAME 300 A $ADDRESS"
  echo send
} | nsupdate -v -t 30
