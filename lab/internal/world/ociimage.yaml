# cloud-init settings that make the lab's image like Oracle's Ubuntu: its user, and a firewall that each boot restores.
system_info:
  default_user: {name: ubuntu}
network: {config: disabled}
growpart: {mode: "off"}
resize_rootfs: false
packages: [iptables-persistent]
runcmd:
  - [mv, /etc/oracle.rules, /etc/iptables/rules.v4]
  - [netfilter-persistent, start]
