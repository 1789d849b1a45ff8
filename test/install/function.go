package install

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"os/exec"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/activator"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Function is a Knative Service: a process that runs only while requests arrive at its URL.
type Function struct {
	*activator.Activator
	URL string
}

func (k *Knative) serveFunction(function bus.Function, idle time.Duration) Function {
	name := "lbreg-" + string(function)
	template, command, address := k.Template("ksvc/"+name), k.Pod("ksvc/"+name), k.Port()
	template.Name, template.Labels["serving.knative.dev/service"] = name, name
	env := append([]string{fmt.Sprint("PORT=", address.Port())}, k.overrides...)
	a := activator.New(&functionPod{
		install: k.Install,
		command: func() *exec.Cmd { return command(env...) },
		object:  &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec},
		address: address.String(),
	}, idle)
	front := httptest.NewServer(a)
	k.t.Cleanup(func() {
		front.Close()
		a.ScaleToZero()
		if err := a.TakeErrors(); err != nil {
			k.t.Errorf("%s: %v", name, err)
		}
	})
	return Function{a, front.URL}
}

// functionPod is an [activator.Pod]. The cluster has a Pod object for as long as the process runs.
type functionPod struct {
	install *Install
	command func() *exec.Cmd
	object  *corev1.Pod
	address string
	process *process.Process
}

func (p *functionPod) Start() (err error) {
	ctx, pods := context.Background(), p.install.Client.CoreV1().Pods(rig.Namespace)
	if _, err := pods.Create(ctx, p.object, metav1.CreateOptions{}); err != nil {
		return err
	}
	if p.process, err = process.Start(p.command(), p.install.LogFile()); err != nil {
		return err
	}
	return p.process.Await(ctx, func(context.Context) error {
		conn, err := net.Dial("tcp", p.address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (p *functionPod) Stop() error {
	_ = p.process.Signal(syscall.SIGTERM)
	err := p.process.Wait()
	p.process = nil
	_ = p.install.Client.CoreV1().Pods(rig.Namespace).Delete(context.Background(), p.object.Name,
		metav1.DeleteOptions{})
	if err != nil {
		return fmt.Errorf("the process did not stop cleanly: %w", err)
	}
	return nil
}

func (p *functionPod) Endpoint() string {
	if p.process == nil {
		return ""
	}
	return p.address
}
