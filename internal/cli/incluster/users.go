package incluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
)

// Purpose decides which NATS user a command logs in as.
type Purpose int

// The purposes.
const (
	// Read is for the history and the list of plugins.
	Read Purpose = iota
	// Operate is for redriving dead letters and calling plugins.
	Operate
)

var errNoSecret = errors.New("does not exist")

// user is the least powerful that suits the purpose at the server.
func (s server) user(purpose Purpose) string {
	switch {
	case purpose == Read:
		return bus.ReaderUser
	case s.embedded:
		return bus.AdminUser
	}
	return bus.OperatorUser
}

func (in *Install) password(ctx context.Context, s server, user string) (string, error) {
	if user == bus.AdminUser {
		return in.adminPassword(ctx, s.pod)
	}
	core, name := in.client.CoreV1(), bus.SecretOf(user)
	secret, err := kube.Find(ctx, core.Secrets(in.Namespace).Get, name)
	switch {
	case err != nil && user == bus.OperatorUser:
		return "", fmt.Errorf("log in as %s, which lbreg-reader does not allow: %w", user, err)
	case err != nil:
		return "", explain("log in as "+user, err)
	case secret == nil:
		return "", fmt.Errorf("the Secret %s/%s %w: put the password of the NATS user %s in it, "+
			"or set LBREG_NATS_USER and LBREG_NATS_PASSWORD", in.Namespace, name, errNoSecret, user)
	}
	password := string(secret.Data[corev1.BasicAuthPasswordKey])
	if s.embedded {
		return password, nil
	}
	suffixes, err := kube.Find(ctx, core.ConfigMaps(in.Namespace).Get, bus.SuffixesConfigMap)
	if err != nil {
		return "", explain("log in as "+user, err)
	}
	if suffixes != nil {
		password += suffixes.Data[user]
	}
	return password, nil
}

// adminPassword asks the pod, because no Secret has it.
func (in *Install) adminPassword(ctx context.Context, pod *corev1.Pod) (string, error) {
	url := in.podRequest(pod, "exec").VersionedParams(&corev1.PodExecOptions{
		Container: container(&pod.Spec).Name, Stdout: true, Stderr: true,
		Command: []string{"lbreg", "credentials", "--embedded", bus.AdminUser},
	}, scheme.ParameterCodec).URL()
	overWebSocket, webSocketErr := remotecommand.NewWebSocketExecutor(in.config, http.MethodGet, url.String())
	plain, plainErr := remotecommand.NewSPDYExecutor(in.config, http.MethodPost, url)
	executor, err := remotecommand.NewFallbackExecutor(overWebSocket, plain, cannotUpgrade)
	if err := errors.Join(webSocketErr, plainErr, err); err != nil {
		return "", err
	}
	var stdout, stderr strings.Builder
	ctx, cancel := context.WithTimeout(ctx, 2*forwardTimeout)
	defer cancel()
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
	if err != nil {
		return "", fmt.Errorf("log in as %s, which takes pods/exec and more than lbreg-reader: %w", bus.AdminUser, err)
	}
	_, password, _ := strings.Cut(stdout.String(), "LBREG_NATS_PASSWORD=")
	return strings.TrimSpace(password), nil
}
