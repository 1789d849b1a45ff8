package cluster_test

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/lbreg/lbreg/test/cluster"
	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// A node remembers for two minutes that it sent a connection to a pod that was gone. A connection of
// a later step that has the same source port would go there too.
const forgetFailedConnections = `for n in 1 2 3; do
	ip netns exec node-$n conntrack --delete --proto tcp --state SYN_SENT || true
done`

// newcomer is a trial that starts with static HAProxy servers, and takes the steps of the README.
type newcomer struct {
	trial.Trial
	t     *testing.T
	image string
	// install is the README's script for that.
	install string
}

// newNewcomer runs the README's build command, with a registry of its own. The nodes, which have
// no network, load the archive that the same command wrote.
func newNewcomer(t *testing.T, layout, policy string) *newcomer {
	onlyWithAll(t)
	root, err := sandbox.Root()
	check.NoError(t, err)
	helm, err := sandbox.Helm(t.Context())
	check.NoError(t, err)
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer images.Close()
	n := &newcomer{t: t, image: images.Listener.Addr().String() + "/lbreg:v1"}
	push := exec.Command("make", "-C", root, "push", "IMAGE="+n.image, "ARCHS="+runtime.GOARCH)
	push.Env = append(push.Environ(), "DOCKER_CONFIG="+t.TempDir())
	if output, err := push.CombinedOutput(); err != nil {
		t.Fatalf("make push: %v\n%s", err, output)
	}
	n.Trial = trial.Trial{
		Policy: policy, InCluster: true, Scripts: map[trial.Action]string{},
		Files: []string{helm, filepath.Join(root, "bin", "images", "image_"+runtime.GOARCH+".tar")},
	}
	n.install = n.readme("make push")
	if n.Knative = layout == "knative"; n.Knative {
		nats, err := cluster.BuildNATS(t.Context())
		check.NoError(t, err)
		n.Files = append(n.Files, nats)
		n.install += ",layout=knative,natsServers.image=" + cluster.NATSImage
	}

	n.add("install, and adopt the servers", trial.With, n.install, n.readme("haproxy init"),
		"cat >>/etc/haproxy/haproxy.cfg <<END", n.readme("server-template"), "END",
		n.readme("systemctl"), n.readme("kubectl create"))
	if policy == "Local" {
		n.add("restart the app once", trial.With, n.readme("rollout restart"))
	} else {
		n.add("restart the app once", trial.Ungated, n.readme("rollout restart"))
		n.add("forget that restart's failed connections", trial.Ungated, forgetFailedConnections)
	}
	return n
}

func (n *newcomer) add(action trial.Action, mode trial.Mode, lines ...string) {
	n.Scripts[action] = strings.Join(lines, "\n")
	n.Steps = append(n.Steps, trial.Step{Action: action, Mode: mode})
}

func (n *newcomer) readme(part string) string { return n.block("README.md", part) }

// block returns the first code block of a page that has the part, with the test cluster's names in it.
func (n *newcomer) block(page, part string) string {
	text, err := os.ReadFile("../../" + page)
	check.NoError(n.t, err)
	for _, block := range regexp.MustCompile("(?s)```\\w*\n(.*?)\n```").FindAllStringSubmatch(string(text), -1) {
		if strings.Contains(block[1], part) {
			return strings.NewReplacer("registry.example.com/lbreg:v1", n.image,
				"10.0.0.10", "10.88.0.1", "edge", "shop", "gateway", "web").Replace(block[1])
		}
	}
	n.t.Fatalf("%s has no code block with %q", page, part)
	return ""
}

func TestTheReadmeLeadsToADrainThatFailsNoRequest(t *testing.T) {
	n := newNewcomer(t, "standalone", "Cluster")
	n.add("drain a node", trial.With, n.readme("kubectl drain"),
		"kubectl -n lbreg-system rollout status deployment", "lbreg doctor")
	n.Steps = append(n.Steps, trial.Steps(trial.With, trial.RebootOne)...)
	run(t, n.Trial)
}

func TestHelmUpgradesRollsBackAndUninstalls(t *testing.T) {
	for _, layout := range []string{"standalone", "knative"} {
		t.Run(layout, func(t *testing.T) { run(t, withHelmSteps(newNewcomer(t, layout, "Local"))) })
	}
}

func withHelmSteps(n *newcomer) trial.Trial {
	const (
		level   = `$(kubectl -n lbreg-system get configmap lbreg-settings -o jsonpath={.data.LBREG_LOG_LEVEL})`
		history = "lbreg events --since=1h | head -n 5"
	)
	replacesPods := func(helm string) string {
		return "kubectl -n lbreg-system get pods -l app.kubernetes.io/name=lbreg -o name >before\n" + helm +
			"\nxargs kubectl -n lbreg-system wait --for=delete --timeout=2m <before"
	}
	n.add("helm upgrade", trial.With, history+" >history", "test -s history", "IMAGE="+n.image,
		replacesPods(n.block("docs/install.md", "helm upgrade")+",settings.LBREG_LOG_LEVEL=debug"),
		`test "`+level+`" = debug`)
	n.add("helm rollback", trial.With, replacesPods("helm rollback lbreg -n lbreg-system --wait"), `test -z "`+level+`"`)
	n.add("helm uninstall, and install again", trial.With, replacesPods(n.block("docs/install.md", "helm uninstall")),
		"kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations,mutatingadmissionpolicies,"+
			"validatingadmissionpolicies,clusterroles,jobs --all-namespaces -o name >left",
		"kubectl get nodes -o jsonpath={..annotations} >>left",
		"kubectl get lbregistrars,nodecleans -o jsonpath={..finalizers} >>left",
		"if grep lbreg left; then exit 1; fi",
		n.install, "lbreg wait lbregistrar/web", history+" | diff history -")
	n.Steps = append(n.Steps, trial.Steps(trial.With, trial.Rollout)...)
	return n.Trial
}
