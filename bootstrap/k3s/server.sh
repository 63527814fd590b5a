#!/usr/bin/env bash
# A server can vouch for itself, and must before the next one is touched.

apply_server() {
  apply
  admit
}
