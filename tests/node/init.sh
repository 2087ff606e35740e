#!/bin/sh
# The node's first process, in user, mount, pid, network, UTS, IPC and cgroup namespaces of its own.
# Its root is an unprivileged user of the machine. Its argument is the folder that node.py has prepared.
set -eu
cd "$1"
export PATH="$PWD/programs/usr/bin:$PWD/programs/usr/sbin:/usr/bin:/usr/sbin" TMPDIR="$PWD/tmp" HOME="$PWD/tmp"

hostname node
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 -o ro cgroup2 /sys/fs/cgroup
for folder in /run /var/lib /var/log /opt; do mount -t tmpfs tmpfs "$folder"; done
mount --make-rshared /

# The API server listens at its own Service's address, so pods need no kube-proxy and no DNS.
ip link set lo up
ip address add 10.96.0.1/32 dev lo
ip link add cni0 type bridge
ip address add 10.88.0.1/24 dev cni0
ip link set cni0 up
touch started

containerd --config containerd.toml >containerd.log 2>&1 &
until test -S /run/containerd/containerd.sock; do sleep 0.1; done
for image in images/*.tar; do ctr -n k8s.io images import "$image"; done
until test -e kubeconfig; do sleep 0.1; done
exec tini -- kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip 10.88.0.1
