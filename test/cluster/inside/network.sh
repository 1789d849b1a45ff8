# Prepares the container for three nodes. The control plane and HAProxy are at 10.88.0.1.
# Node N has a network namespace with the address 10.88.0.1N, and its pods are in 10.244.N.0/24.
set -eu

# The kubelet opens the kernel's log, and writes to cgroups. These are the container's own.
mkfifo /dev/kmsg
for group in $(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET); do
	mount -o remount,bind,rw "$group"
done

ip link add nodes up type bridge
ip address add 10.88.0.1/24 dev nodes
for n in 1 2 3; do
	ip netns add "node-$n"
	ip link add "node-$n" master nodes up type veth peer name eth0 netns "node-$n"
	ip route add "10.244.$n.0/24" via "10.88.0.1$n"
	ip -n "node-$n" address add "10.88.0.1$n/24" dev eth0
	ip -n "node-$n" link set lo up
	ip -n "node-$n" link set eth0 up
	ip -n "node-$n" route add default via 10.88.0.1
	for other in 1 2 3; do
		[ $other = $n ] || ip -n "node-$n" route add "10.244.$other.0/24" via "10.88.0.1$other"
	done
done
