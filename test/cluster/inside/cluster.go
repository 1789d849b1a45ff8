package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

const (
	// host is the address of the control plane and HAProxy.
	host       = "10.88.0.1"
	kubeconfig = workDir + "/kubeconfig"
	// patience is how long anything gets to converge, on a machine that runs a whole cluster.
	patience = 4 * time.Minute
)

var (
	//go:embed network.sh
	networkScript string
	//go:embed node.sh
	nodeScript string
)

type cluster struct {
	client *kube.Client
	// certificates serve the API server, and HAProxy's Runtime API.
	certificates pki.Bundle
	nodes        []*node
}

func startCluster(ctx context.Context, images ...string) (*cluster, error) {
	c := &cluster{}
	if err := command(ctx, networkScript, "sh"); err != nil {
		return nil, err
	}
	if err := c.issueCredentials(); err != nil {
		return nil, err
	}
	if err := c.startControlPlane(ctx); err != nil {
		return nil, err
	}
	for n := range 3 {
		c.nodes = append(c.nodes, &node{number: n + 1, name: fmt.Sprint("node-", n+1), images: images})
		if err := c.nodes[n].powerOn(ctx); err != nil {
			return nil, err
		}
	}
	for _, n := range c.nodes {
		if err := n.awaitReady(ctx, c.client); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *cluster) issueCredentials() (err error) {
	if c.certificates, err = pki.New(host, "10.96.0.1"); err != nil {
		return err
	}
	token := rand.Text()
	config := api.Config{
		Clusters: map[string]*api.Cluster{
			"test": {Server: "https://" + host + ":6443", CertificateAuthorityData: c.certificates.CA},
		},
		AuthInfos: map[string]*api.AuthInfo{"admin": {Token: token}},
		Contexts:  map[string]*api.Context{"test": {Cluster: "test", AuthInfo: "admin"}}, CurrentContext: "test",
	}
	server := c.certificates.Server
	err = errors.Join(clientcmd.WriteToFile(config, kubeconfig),
		os.WriteFile("tokens", []byte(token+",admin,1,system:masters\n"), 0o600),
		os.WriteFile("ca.crt", c.certificates.CA, 0o600),
		os.WriteFile("server.crt", server.Cert, 0o600), os.WriteFile("server.crt.key", server.Key, 0o600))
	if err != nil {
		return err
	}
	restConfig, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err == nil {
		c.client, err = kube.New(restConfig)
	}
	return err
}

func (c *cluster) startControlPlane(ctx context.Context) error {
	run := func(name string, args ...string) (*process.Process, error) {
		return start(name, exec.Command(name, args...))
	}
	if _, err := run("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn"); err != nil {
		return err
	}
	apiServer, err := run("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+host,
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.crt.key",
		"--token-auth-file=tokens", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=server.crt.key", "--service-account-signing-key-file=server.crt.key",
		"--kubelet-preferred-address-types=InternalIP",
		// No kube-proxy runs beside it, so it calls a webhook's pod directly.
		"--enable-aggregator-routing")
	if err != nil {
		return err
	}
	err = apiServer.Await(ctx, func(ctx context.Context) error {
		return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	// Each controller has its own account, as under kubeadm. lbreg tells controllers from people by that.
	_, errControllers := run("kube-controller-manager", "--kubeconfig="+kubeconfig, "--leader-elect=false",
		"--secure-port=0", "--use-service-account-credentials",
		"--service-account-private-key-file=server.crt.key", "--root-ca-file=ca.crt")
	_, errScheduler := run("kube-scheduler", "--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0")
	return errors.Join(errControllers, errScheduler)
}

// node is a machine that can lose its power.
type node struct {
	number  int
	name    string
	images  []string
	process *process.Process
	booted  time.Time
}

func (n *node) powerOn(ctx context.Context) (err error) {
	args := append([]string{
		"--net=/run/netns/" + n.name, "unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", nodeScript, n.name, strconv.Itoa(n.number), trial.OutputDir,
	}, n.images...)
	n.booted = time.Now()
	if n.process, err = start(n.name, exec.Command("nsenter", args...)); err != nil {
		return err
	}
	return command(ctx, "", "ip", "link", "set", n.name, "up")
}

func (n *node) powerOff(ctx context.Context) error {
	err := command(ctx, "", "ip", "link", "set", n.name, "down")
	n.process.Kill()
	return err
}

// awaitReady waits for word from this boot's kubelet, since a quick reboot leaves the Node Ready throughout.
func (n *node) awaitReady(ctx context.Context, client *kube.Client) error {
	return check.PollFor(ctx, patience, n.name+" to be Ready", func() error {
		object, err := client.CoreV1().Nodes().Get(ctx, n.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, c := range object.Status.Conditions {
			// Heartbeats are dated to the second, and the next one may be minutes away.
			fresh := !c.LastHeartbeatTime.Time.Before(n.booted.Truncate(time.Second))
			if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue && fresh {
				return nil
			}
		}
		return fmt.Errorf("its conditions are %v", object.Status.Conditions)
	})
}
