package containers

import (
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// manifests is deploy/knative, as an API server understands it.
type manifests struct {
	nats, bridge workload
	functions    map[bus.Function]workload
	natsConfig   map[string][]byte
	// These two are paths for kubectl.
	knativeCRD, folder string
}

// workload is a pod's spec, and its environment with the Secrets filled in.
type workload struct {
	corev1.PodSpec
	env map[string]string
	// secrets has the files of each folder that a Secret is mounted at.
	secrets map[string]map[string][]byte
}

func readManifests(t *testing.T) *manifests {
	i := install.New(t)
	defer i.Stop()
	i.ApplyKnative()
	read := func(name string) workload {
		spec := i.Template(name).Spec
		return workload{spec, i.Environment(spec), i.SecretVolumes(spec)}
	}
	m := &manifests{
		nats: read("statefulset/lbreg-nats"), bridge: read("deployment/lbreg-bridge"),
		functions: map[bus.Function]workload{}, natsConfig: map[string][]byte{},
		knativeCRD: i.KnativeCRD(), folder: i.Path("deploy/knative"),
	}
	for _, function := range bus.Functions {
		m.functions[function] = read("ksvc/lbreg-" + string(function))
	}
	for _, name := range []string{"nats.conf", "users.conf"} {
		var err error
		m.natsConfig[name], err = os.ReadFile(i.Path("deploy/knative/nats/" + name))
		check.NoError(t, err)
	}
	return m
}
