# Boots node $1, as process 1 of its namespaces. $2 is the folder for logs, and the rest are images to load.
set -eu
n=$1 name=node-$1 dir=/work/node-$1 logs=$2
shift 2

mkdir -p "$dir/lib" "$dir/log" "$dir/cni"
hostname "$name"
mount -t tmpfs tmpfs /run
mount --bind "$dir/lib" /var/lib
mount --bind "$dir/log" /var/log
mount --make-rshared /
# With no writer, the kubelet would block on opening it.
exec 3<>/dev/kmsg

# The kubelet insists on these settings, which are the whole machine's. It gets files in their place.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=$(mktemp -p /run)
	echo "${setting#*=}" >"$file"
	[ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$file" "/proc/sys/${setting%=*}"
done

# The network namespace outlives a power cut, and a real machine's rules would not.
nft flush ruleset
conntrack --flush
echo 1 >/proc/sys/net/ipv4/ip_forward

cat >"$dir/cni/pods.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "10.244.$n.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
cat >"$dir/containerd.toml" <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "test.invalid/app:1"
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  disable_apparmor = true
  containerd.snapshotter = "native"
  cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni"}
[plugins."io.containerd.internal.v1.opt"]
  path = "$dir/opt"
END
cat >"$dir/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
failCgroupV1: false
failSwapOn: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
volumePluginDir: $dir/volume-plugins
resolvConf: ""
clusterDNS: [10.88.0.1]
clusterDomain: cluster.local
END

containerd --config "$dir/containerd.toml" >>"$logs/$name-containerd.log" 2>&1 &
# ctr waits for the socket to exist, but gives up if containerd does not listen on it yet.
until ctr --connect-timeout 60s version; do kill -0 $!; done
for image; do
	ctr --namespace k8s.io images import --snapshotter native "$image"
done
kube-proxy --kubeconfig="$KUBECONFIG" --proxy-mode=nftables --cluster-cidr=10.244.0.0/16 --oom-score-adj=0 \
	--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 \
	>>"$logs/$name-kube-proxy.log" 2>&1 &
kubelet --kubeconfig="$KUBECONFIG" --config="$dir/kubelet.yaml" --node-ip="10.88.0.1$n" \
	>>"$logs/$name-kubelet.log" 2>&1 &
wait
