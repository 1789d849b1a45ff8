package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

const readerKubeconfig = workDir + "/reader.kubeconfig"

// askOnCall runs the commands that forward a port, through real kubelets.
func (s *site) askOnCall(ctx context.Context) error {
	if err := bindReader(ctx); err != nil {
		return err
	}
	const asReader = " --kubeconfig=" + readerKubeconfig
	lease, err := exec.CommandContext(ctx, "kubectl", "-n", lbregNamespace, "get", "lease/lbreg",
		"--output=jsonpath={.spec.holderIdentity}").Output()
	if err != nil {
		return err
	}
	leader, _, _ := strings.Cut(string(lease), "_")
	node := s.nodes[0].name
	named, err := expectLbreg(ctx, 0, "why "+node+asReader, "through pod lbreg-system/"+leader,
		`is in set web(?s:.*)(web/lbreg\d+) is`)
	if err != nil {
		return err
	}
	for _, c := range []struct {
		code            int
		command, output string
	}{
		{0, "why " + named + asReader, node + ` \(.*\) is in set web`},
		{0, "replay" + asReader, "0 different, 0 unknown"},
		{0, "timeline -o -" + asReader, node},
		{0, "deadletters list" + asReader, "No dead letters"},
		{1, "deadletters redrive --all" + asReader, "takes pods/exec"},
		{2, "doctor" + asReader, "ok +admission +the API server reaches(?s:.*) 0 failed"},
		// These are an administrator's, in the current context.
		{0, "events", "through pod lbreg-system/" + leader},
		{0, "deadletters redrive --all", "through pod lbreg-system/" + leader},
		{2, "doctor", "unknown +reloads(?s:.*) 0 failed, 1 not checked"},
	} {
		if _, err := expectLbreg(ctx, c.code, c.command, c.output); err != nil {
			return err
		}
	}
	return s.followAcrossDeletion(ctx, leader, asReader)
}

func bindReader(ctx context.Context) error {
	const account = "--serviceaccount=default:oncall"
	err := errors.Join(kubectl(ctx, "create", "serviceaccount", "oncall"),
		kubectl(ctx, "create", "clusterrolebinding", "oncall", "--clusterrole=lbreg-reader", account),
		kubectl(ctx, "-n", lbregNamespace, "create", "rolebinding", "oncall", "--role=lbreg-reader", account))
	token, tokenErr := exec.CommandContext(ctx, "kubectl", "create", "token", "oncall").Output()
	config, loadErr := clientcmd.LoadFromFile(kubeconfig)
	if err := errors.Join(err, tokenErr, loadErr); err != nil {
		return err
	}
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(string(token))}
	}
	return clientcmd.WriteToFile(*config, readerKubeconfig)
}

// expectLbreg requires the exit code, and the patterns in order. It returns the last group that they capture.
func expectLbreg(ctx context.Context, code int, line string, patterns ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "lbreg", strings.Fields(line)...)
	began := time.Now()
	output, _ := cmd.CombinedOutput() // the exit code tells
	appendLog("commands", fmt.Sprintf("%s to %s: lbreg %s\n%.4000s", clock(began), clock(time.Now()), line, output))
	found := regexp.MustCompile(strings.Join(patterns, "(?s:.*)")).FindStringSubmatch(string(output))
	if got := cmd.ProcessState.ExitCode(); got != code || found == nil {
		return "", fmt.Errorf("lbreg %s: got exit code %d, want %d and %q in:\n%.4000s",
			line, got, code, patterns, output)
	}
	return found[len(found)-1], nil
}

// followAcrossDeletion deletes the pod that lbreg events follows. It must go on at the other, and repeat nothing.
func (s *site) followAcrossDeletion(ctx context.Context, pod, flags string) error {
	var output check.Output
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	follow := exec.CommandContext(ctx, "lbreg", strings.Fields("events --follow"+flags)...)
	follow.Stdout, follow.Stderr = &output, &output
	defer func() { appendLog("commands", "lbreg events --follow\n"+output.String()) }()
	shows := func(text string) error {
		return check.PollFor(ctx, patience/4, "lbreg events --follow to show "+text, func() error {
			if !strings.Contains(output.String(), text) {
				return errors.New(output.String())
			}
			return nil
		})
	}
	const once = "registrar.added"
	if err := errors.Join(follow.Start(), shows(once)); err != nil {
		return err
	}
	err := errors.Join(kubectl(ctx, "-n", lbregNamespace, "delete", "pod", pod), shows("Lost the connection"),
		command(ctx, "", "lbreg", "retry", s.nodes[0].name), shows("asked for a retry"))
	if err == nil && strings.Count(output.String(), once) != 1 {
		err = fmt.Errorf("lbreg events --follow repeated itself:\n%s", output.String())
	}
	return errors.Join(err, s.awaitLbreg(ctx))
}
