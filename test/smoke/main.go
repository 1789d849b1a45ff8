// Command smoke checks an install of lbreg in the current cluster. It registers
// the nodes in a scratch backend set, lets Knative scale the functions to zero,
// wakes them with an edit, and removes what it added. It changes no node.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/text"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "smoke:", text.Clean(err.Error()))
		os.Exit(1)
	}
	fmt.Println("Passed.")
}

func run(args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New(
			"give a file with one LBRegistrar for a backend set that serves nothing: make smoke REGISTRAR=FILE")
	}
	spec, err := readSpec(args[0])
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return err
	}
	client, err := kube.New(config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	// Long enough to find an idle spell between two resyncs.
	return (&smoke{kube: client, spec: spec, out: os.Stdout, patience: 8 * time.Minute}).run(ctx)
}

func readSpec(path string) (v1alpha1.LBRegistrarSpec, error) {
	var registrar v1alpha1.LBRegistrar
	file, err := os.Open(path)
	if err != nil {
		return registrar.Spec, err
	}
	defer file.Close()
	documents, err := text.Documents(file)
	if err != nil {
		return registrar.Spec, err
	}
	if len(documents) != 1 {
		return registrar.Spec, fmt.Errorf("it has %d documents: give one LBRegistrar", len(documents))
	}
	err = yaml.UnmarshalStrict(documents[0], &registrar)
	return registrar.Spec, err
}
