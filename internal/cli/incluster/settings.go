package incluster

import (
	"context"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Settings are the variables of lbreg's container that matter to a client.
type Settings struct {
	NatsURL, NatsListen, OCIEndpoint string
	// CASecret names the Secret with the authority that it trusts for NATS, if that is a private one.
	CASecret string
	// LogsIn means that it has credentials for NATS.
	LogsIn bool
	// Admission means that it serves the webhooks.
	Admission bool
}

// hidden stands for a value that the container takes from a Secret or another reference.
const hidden = "(hidden)"

// PodSpec is that of a running pod if there is one, since a rollout may be stuck. The install must have Deployments.
func (in *Install) PodSpec() *corev1.PodSpec {
	for i := range in.Pods {
		if in.Pods[i].Status.Phase == corev1.PodRunning {
			return &in.Pods[i].Spec
		}
	}
	return &in.Deployments[0].Spec.Template.Spec
}

// container is lbreg's own. A plugin or a mesh may add others.
func container(pod *corev1.PodSpec) corev1.Container {
	return pod.Containers[max(0, slices.IndexFunc(pod.Containers, func(c corev1.Container) bool {
		return c.Name == "lbreg"
	}))]
}

// Settings reads them from the pod's spec and its ConfigMaps. The install must have Deployments.
func (in *Install) Settings(ctx context.Context) (Settings, error) {
	settings, err := in.settingsOf(ctx, in.PodSpec())
	if apierrors.IsNotFound(err) {
		// A GitOps tool prunes the former ConfigMap as soon as a rollout begins.
		return in.settingsOf(ctx, &in.Deployments[0].Spec.Template.Spec)
	}
	return settings, err
}

func (in *Install) settingsOf(ctx context.Context, pod *corev1.PodSpec) (Settings, error) {
	env, c := map[string]string{}, container(pod)
	for _, from := range c.EnvFrom {
		if from.ConfigMapRef == nil {
			continue
		}
		config, err := in.client.CoreV1().ConfigMaps(in.Namespace).Get(ctx, from.ConfigMapRef.Name, metav1.GetOptions{})
		if err == nil {
			maps.Copy(env, config.Data)
		} else if !apierrors.IsNotFound(err) || !ptr.Deref(from.ConfigMapRef.Optional, false) {
			return Settings{}, explain("read lbreg's settings", err)
		}
	}
	for _, v := range c.Env {
		if env[v.Name] = v.Value; v.ValueFrom != nil {
			env[v.Name] = hidden
		}
	}
	return Settings{
		NatsURL: env["LBREG_NATS_URL"], NatsListen: env["LBREG_NATS_LISTEN"], OCIEndpoint: env["LBREG_OCI_ENDPOINT"],
		CASecret:  secretMountedAt(pod, path.Dir(env["LBREG_NATS_CA_FILE"])),
		LogsIn:    env["LBREG_NATS_USER"]+env["LBREG_NATS_CREDS_FILE"] != "",
		Admission: env["LBREG_ADMISSION_SERVICE"]+env["LBREG_ADMISSION_URL"] != "",
	}, nil
}

func secretMountedAt(pod *corev1.PodSpec, dir string) string {
	for _, mount := range container(pod).VolumeMounts {
		for _, volume := range pod.Volumes {
			if mount.MountPath == dir && volume.Name == mount.Name && volume.Secret != nil {
				return volume.Secret.SecretName
			}
		}
	}
	return ""
}
