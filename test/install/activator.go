package install

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Activator starts a function on its first request and stops it when it is
// idle, as Knative does. There is a Pod for as long as it runs.
type Activator struct {
	URL string

	knative *Knative
	command func() *exec.Cmd
	pod     *corev1.Pod
	address string
	idle    time.Duration

	mu                     sync.Mutex
	process                *process.Process
	open, requests, starts int
}

func (k *Knative) newActivator(function bus.Function, idle time.Duration) *Activator {
	name := "lbreg-" + string(function)
	template, command, address := k.Template("ksvc/"+name), k.Pod("ksvc/"+name), k.Port()
	template.Name, template.Labels["serving.knative.dev/service"] = name, name
	env := append([]string{fmt.Sprint("PORT=", address.Port())}, k.overrides...)
	return &Activator{
		knative: k, pod: &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, address: address.String(), idle: idle,
		command: func() *exec.Cmd { return command(env...) },
	}
}

// Counts gives the requests and cold starts so far, and whether the function runs.
func (a *Activator) Counts() (requests, starts int, running bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requests, a.starts, a.process != nil
}

func (a *Activator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer a.leave()
	if err := a.enter(); err != nil {
		a.knative.t.Errorf("start %s: %v", a.pod.Name, err)
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: a.address}).ServeHTTP(w, r)
}

func (a *Activator) enter() (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open++
	a.requests++
	if a.process != nil {
		return nil
	}
	a.starts++
	ctx := context.Background()
	if _, err := a.knative.Client.CoreV1().Pods(rig.Namespace).Create(ctx, a.pod, metav1.CreateOptions{}); err != nil {
		return err
	}
	if a.process, err = process.Start(a.command(), a.knative.LogFile()); err != nil {
		return err
	}
	return a.process.Await(ctx, func(context.Context) error {
		conn, err := net.Dial("tcp", a.address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (a *Activator) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open--
	requests := a.requests
	time.AfterFunc(a.idle, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.open == 0 && a.requests == requests {
			a.stop()
		}
	})
}

func (a *Activator) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop()
}

func (a *Activator) stop() {
	if a.process == nil {
		return
	}
	_ = a.process.Signal(syscall.SIGTERM)
	if err := a.process.Wait(); err != nil {
		a.knative.t.Errorf("%s did not stop cleanly: %v", a.pod.Name, err)
	}
	a.process = nil
	_ = a.knative.Client.CoreV1().Pods(rig.Namespace).Delete(context.Background(), a.pod.Name, metav1.DeleteOptions{})
}
