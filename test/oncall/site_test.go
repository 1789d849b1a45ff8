// Package oncall_test runs the commands of someone on call, who has a kubeconfig and nothing else.
package oncall_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// The pods of deploy/standalone.
const first, second = "lbreg-5d8f7c9b4-aaaaa", "lbreg-2-6c7d8e9f5-bbbbb"

// site is a real API server with the shipped manifests. The tests write the pods.
type site struct {
	*install.Install
	t         *testing.T
	namespace string
	kubelet   *kubelet
	// kubeconfig is who runs the commands.
	kubeconfig string
}

func newSite(t *testing.T, namespace string) site {
	i := install.New(t)
	s := site{Install: i, t: t, namespace: namespace, kubelet: newKubelet(t), kubeconfig: i.Kubeconfig}
	for _, name := range []string{"host-1", "host-2"} {
		_, err := s.CreateNode(t.Context(), name, "127.0.0.1", s.kubelet.register)
		s.Must(err)
	}
	return s
}

// applyStandalone moves the manifests to the site's namespace.
func (s site) applyStandalone() {
	s.t.Helper()
	dir := s.t.TempDir()
	base, err := filepath.Rel(dir, s.Path("deploy/standalone"))
	s.Must(err)
	overlay := fmt.Appendf(nil, "{resources: [%q], namespace: %s}", base, s.namespace)
	s.Must(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), overlay, 0o600))
	s.Ctl("apply", "--server-side", "--force-conflicts", "--kustomize", dir)
	s.Must(s.AwaitCRDs(s.t.Context()))
}

func (s site) ctl(command string, more ...string) string {
	s.t.Helper()
	return s.Ctl(append(append(strings.Fields(command), more...), "--namespace", s.namespace)...)
}

// addPod writes a ready pod of a workload. Its port 4222 leads to nats.
func (s site) addPod(workload, name, node, nats string) {
	s.t.Helper()
	var template corev1.PodTemplateSpec
	s.Must(json.Unmarshal([]byte(s.ctl("get --output=jsonpath={.spec.template}", workload)), &template))
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Spec.NodeName = name, node
	if strings.HasPrefix(workload, "statefulset/") {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data"})
	}
	_, err := s.Client.CoreV1().Pods(s.namespace).Create(s.t.Context(), pod, metav1.CreateOptions{})
	s.Must(err)
	s.setStatus("pod/"+name, `{phase: Running, conditions: [{type: Ready, status: "True"}]}`)
	s.kubelet.targets.Store(name+":4222", strings.TrimPrefix(nats, "nats://"))
}

func (s site) setStatus(object, status string) {
	s.t.Helper()
	s.ctl("patch --subresource=status --type=merge", object, "--patch=status: "+status)
}

// asReader returns the site as seen by someone who is bound as docs/commands.md says.
func (s site) asReader() site {
	s.t.Helper()
	const subject = " --serviceaccount=default:oncall"
	s.Ctl("create", "serviceaccount", "oncall")
	s.ctl("create clusterrolebinding oncall --clusterrole=lbreg-reader" + subject)
	s.ctl("create rolebinding oncall --role=lbreg-reader" + subject)
	var err error
	s.kubeconfig, err = s.ServiceAccountKubeconfig(s.t.Context(), "default", "oncall")
	s.Must(err)
	check.Eventually(s.t, "the bindings", func() error {
		_, err := s.Kubectl(s.t.Context(), "auth", "can-i", "get", "secret/lbreg-nats-reader",
			"--namespace", s.namespace, "--kubeconfig", s.kubeconfig)
		return err
	})
	return s
}

// command does not tell lbreg its namespace. Its LBREG_NATS_LISTEN is the rig's.
func (s site) command(ctx context.Context, line string, env ...string) *exec.Cmd {
	cmd := s.Command(ctx, append(strings.Fields(line), "--context=sandbox")...)
	cmd.Env = append(append(cmd.Env, "LBREG_NAMESPACE=", "KUBECONFIG="+s.kubeconfig), env...)
	return cmd
}

type result struct {
	code           int
	stdout, stderr string
}

func (s site) run(line string, env ...string) result {
	var stdout, stderr strings.Builder
	cmd := s.command(s.t.Context(), line, env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // the exit code tells
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// match requires the exit code, and the patterns in order in stderr and then stdout.
func (r result) match(code int, patterns ...string) error {
	if all := r.stderr + r.stdout; r.code != code || !regexp.MustCompile(strings.Join(patterns, "(?s:.*)")).MatchString(all) {
		return fmt.Errorf("got exit code %d, want %d and %q in:\n%s", r.code, code, patterns, all)
	}
	return nil
}

func (s site) expect(code int, line string, patterns ...string) result {
	s.t.Helper()
	r := s.run(line)
	if err := r.match(code, patterns...); err != nil {
		s.t.Errorf("lbreg %s: %v", line, err)
	}
	return r
}

// await is for what lbreg has yet to notice.
func (s site) await(line string, patterns ...string) (r result) {
	s.t.Helper()
	check.Eventually(s.t, "lbreg "+line, func() error {
		r = s.run(line)
		return r.match(0, patterns...)
	})
	return r
}
