#!/usr/bin/env bash
# For an adopted node that keeps running when it is removed from the stack file. The file keeps a later node from wiping its host.

on_prepare_outlives() {
  touch "$STATE/adopted"
}

on_removal_outlives() {
  rm -f "$STATE/adopted"
}
