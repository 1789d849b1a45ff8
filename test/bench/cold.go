package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/overhttp"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// coldFunction times "lbreg serve reconcile", the heaviest function, from its
// start until it has checked its caller, read the snapshot and the balancer, and answered.
func (b *bench) coldFunction() {
	address := get(port.Reserve(port.Loopback))
	defer address.Release()
	dispatcher := overhttp.Dispatcher{
		Function: bus.Reconcile, URL: "http://" + address.String(), TokenFile: b.dispatcherToken(),
	}
	registrar := get(b.Kube.Registrars.List(b.ctx, metav1.ListOptions{})).Items[0]
	balancer := registrar.Spec.LoadBalancerID

	var times []time.Duration
	for range 9 {
		cmd := b.Command(b.ctx, "serve", string(bus.Reconcile))
		cmd.Env = append(cmd.Env, "LBREG_NATS_URL="+b.NATSURL(), fmt.Sprint("PORT=", address.Port()))
		reads, started := len(b.Sim.Calls()), time.Now()
		function := get(process.Start(cmd, b.LogFile()))
		b.await("the function to listen", time.Millisecond, func() bool {
			conn, err := net.Dial("tcp", address.String())
			return err == nil && conn.Close() == nil
		})
		err := dispatcher.Handle(b.ctx, event.New(event.NewID(), "bench", bus.WakeBalancer, balancer, time.Now(),
			bus.BalancerWake{Balancer: balancer, Registrars: []string{registrar.Name}}))
		times = append(times, time.Since(started))
		function.Kill()
		if must(err); len(b.Sim.Calls()) == reads {
			must(errors.New("the function answered without reading the balancer"))
		}
	}
	row{
		work: "A cold function at 5,000 nodes, until its first answer: median of 9", unit: millis,
		lbreg: quantile(times, .5), target: .3,
	}.print()
}

func (b *bench) dispatcherToken() (path string) {
	accounts := b.Client.CoreV1().ServiceAccounts(rig.Namespace)
	account := get(accounts.Create(b.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "lbreg-bridge"}},
		metav1.CreateOptions{}))
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: []string{overhttp.Audience}},
	}
	path = filepath.Join(b.Dir, "token")
	must(os.WriteFile(path,
		[]byte(get(accounts.CreateToken(b.ctx, account.Name, request, metav1.CreateOptions{})).Status.Token), 0o600))
	return path
}
