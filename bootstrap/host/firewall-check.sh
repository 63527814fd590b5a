#!/usr/bin/env bash
# The preflight's look for a firewall that Keelson cannot open.

on_check_firewall() {
  ! systemctl -q is-active firewalld || result foreign-firewall firewalld
}
