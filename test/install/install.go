// Package install applies the shipped manifests to a sandbox, and stands in for the
// kubelet and Knative: each pod becomes a process with the pod's arguments,
// environment and ServiceAccount, and NATS runs with the shipped users.
package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// Install is a rig, with the helpers that end a test when they fail.
type Install struct {
	*rig.Rig
	t    *testing.T
	root string
}

// New returns a cluster with nothing of lbreg's in it but the simulator's key.
func New(t *testing.T) *Install {
	t.Helper()
	i := &Install{t: t}
	var err error
	i.root, err = sandbox.Root()
	i.Must(err)
	i.Rig, err = rig.New(t.Context(), sandbox.New(t, sandbox.Options{WithoutCRDs: true}))
	i.Must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(i.Logs())
		}
		i.Close()
	})
	return i
}

// Must ends the test on an error.
func (i *Install) Must(err error) {
	i.t.Helper()
	check.NoError(i.t, err)
}

// Path is that of a file in the checkout.
func (i *Install) Path(name string) string { return filepath.Join(i.root, name) }

// Ctl runs kubectl, which must succeed.
func (i *Install) Ctl(args ...string) string {
	i.t.Helper()
	output, err := i.Kubectl(i.t.Context(), args...)
	i.Must(err)
	return output
}

// Lbreg runs a command as an administrator, and returns all that it printed.
func (i *Install) Lbreg(args ...string) (string, error) {
	output, err := i.Command(i.t.Context(), args...).CombinedOutput()
	return string(output), err
}

// Logs is what every process has logged.
func (i *Install) Logs() string {
	log, _ := os.ReadFile(i.LogFile())
	return string(log)
}

// Deploy applies a folder of deploy. An unknown field fails, and so does a warning, such as Pod Security's.
func (i *Install) Deploy(layout string) {
	i.t.Helper()
	i.Ctl("apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--kustomize",
		i.Path("deploy/"+layout))
	i.Must(i.AwaitCRDs(i.t.Context()))
}

// Template returns the pod template of a workload, such as deployment/lbreg.
func (i *Install) Template(workload string) (template corev1.PodTemplateSpec) {
	i.t.Helper()
	i.Must(json.Unmarshal([]byte(i.Ctl("get", workload, "--namespace", rig.Namespace,
		"--output=jsonpath={.spec.template}")), &template))
	return template
}

// Token returns a token of a ServiceAccount, for the API server unless an audience is given.
func (i *Install) Token(account string, audiences ...string) string {
	i.t.Helper()
	issued, err := i.Client.CoreV1().ServiceAccounts(rig.Namespace).CreateToken(i.t.Context(), account,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}},
		metav1.CreateOptions{})
	i.Must(err)
	return issued.Status.Token
}

// Environment is what a kubelet would give a pod's container, less what comes from the pod's own fields.
func (i *Install) Environment(pod corev1.PodSpec) map[string]string {
	i.t.Helper()
	ctx, core, env := i.t.Context(), i.Client.CoreV1(), map[string]string{}
	for _, from := range pod.Containers[0].EnvFrom {
		settings, err := core.ConfigMaps(rig.Namespace).Get(ctx, from.ConfigMapRef.Name, metav1.GetOptions{})
		i.Must(err)
		env = settings.Data
	}
	for _, v := range pod.Containers[0].Env {
		if from := cmp.Or(v.ValueFrom, &corev1.EnvVarSource{}); from.SecretKeyRef != nil {
			secret, err := core.Secrets(rig.Namespace).Get(ctx, from.SecretKeyRef.Name, metav1.GetOptions{})
			i.Must(err)
			env[v.Name] = string(secret.Data[from.SecretKeyRef.Key])
		} else if from.ConfigMapKeyRef != nil {
			config, err := core.ConfigMaps(rig.Namespace).Get(ctx, from.ConfigMapKeyRef.Name, metav1.GetOptions{})
			i.Must(err)
			env[v.Name] = config.Data[from.ConfigMapKeyRef.Key]
		} else if from.FieldRef == nil {
			for name, value := range env {
				v.Value = strings.ReplaceAll(v.Value, "$("+name+")", value)
			}
			env[v.Name] = v.Value
		}
	}
	return env
}

// SecretVolumes returns the files that a kubelet would take from Secrets, by the folder that they are mounted at.
func (i *Install) SecretVolumes(pod corev1.PodSpec) map[string]map[string][]byte {
	i.t.Helper()
	volumes := map[string]map[string][]byte{}
	for _, volume := range pod.Volumes {
		if volume.Secret == nil {
			continue
		}
		secrets := i.Client.CoreV1().Secrets(rig.Namespace)
		secret, err := secrets.Get(i.t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
		i.Must(err)
		files := secret.Data
		if len(volume.Secret.Items) > 0 {
			files = map[string][]byte{}
		}
		for _, item := range volume.Secret.Items {
			files[item.Path] = secret.Data[item.Key]
		}
		volumes[MountPath(pod, volume.Name)] = files
	}
	return volumes
}

// MountPath is where a pod's container has a volume.
func MountPath(pod corev1.PodSpec, volume string) string {
	mounts := pod.Containers[0].VolumeMounts
	return mounts[slices.IndexFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == volume })].MountPath
}

// LocalEnvironment is [Install.Environment] for a process. It writes the pod's Secrets to
// temporary files, and points the variables that name them there.
func (i *Install) LocalEnvironment(pod corev1.PodSpec) map[string]string {
	i.t.Helper()
	env, volumes := i.Environment(pod), i.SecretVolumes(pod)
	for name, value := range env {
		if data, mounted := volumes[filepath.Dir(value)][filepath.Base(value)]; mounted {
			env[name] = filepath.Join(i.t.TempDir(), filepath.Base(value))
			i.Must(os.WriteFile(env[name], data, 0o600))
		}
	}
	return env
}

// Pod returns a way to prepare a workload's container as a process. Its addresses
// and paths are the rig's, and then those of the overrides.
func (i *Install) Pod(workload string) func(overrides ...string) *exec.Cmd {
	i.t.Helper()
	pod := i.Template(workload).Spec
	kubeconfig, err := i.ServiceAccountKubeconfig(i.t.Context(), rig.Namespace, pod.ServiceAccountName)
	i.Must(err)
	var env []string
	settings := i.LocalEnvironment(pod)
	_, servesAdmission := settings["LBREG_ADMISSION_SERVICE"]
	for name, value := range settings {
		env = append(env, fmt.Sprint(name, "=", value))
	}
	env = append(append(env, i.Env()...), "KUBECONFIG="+kubeconfig)
	for _, volume := range pod.Volumes {
		if volume.Projected != nil {
			path := filepath.Join(i.t.TempDir(), "token")
			i.Must(os.WriteFile(path, []byte(i.Token(pod.ServiceAccountName,
				volume.Projected.Sources[0].ServiceAccountToken.Audience)), 0o600))
			env = append(env, "LBREG_TOKEN_FILE="+path)
		}
	}
	return func(overrides ...string) *exec.Cmd {
		cmd := i.Command(context.Background(), pod.Containers[0].Args...)
		cmd.Env = append(append(cmd.Env, env...), "LBREG_PEERS_ADDR="+i.Port().String())
		if servesAdmission {
			// No Service leads to a process, and the processes cannot share one port.
			cmd.Env = append(cmd.Env, "LBREG_ADMISSION_SERVICE=", "LBREG_ADMISSION_URL=https://"+i.Port().String())
		}
		cmd.Env = append(cmd.Env, overrides...)
		return cmd
	}
}
