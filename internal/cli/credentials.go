package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/internal/server"
)

// natsUsers are those of deploy/knative/nats, and the one that its servers use with each other.
var natsUsers = []string{"bridge", "nodeevents", "reconcile", "status", bus.ReaderUser, bus.OperatorUser, "route"}

func newCredentials(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credentials",
		Short: "Create the NATS credentials of deploy/knative, or print those of the embedded server",
		Long: `Create what deploy/knative needs: a Secret for each NATS user, the ConfigMap
with the second half of each password, a TLS certificate for NATS, and their
namespace if it is missing. An object that exists is not changed.

With --print no cluster is touched: encrypt the Secrets, and commit the output.

With --embedded USER, print the variables that let another machine use the
embedded NATS server of the lbreg that runs here.`,
		Args: cobra.NoArgs,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "lbreg-system", "the namespace that lbreg runs in")
	printOnly := cmd.Flags().Bool("print", false, "print the objects as YAML, and create nothing")
	embedded := cmd.Flags().String("embedded", "", "print this user of the embedded server: reader or admin")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("embedded") {
			return printEmbeddedUser(cmd.Context(), cmd.OutOrStdout(), *embedded)
		}
		if !kube.IsName(*namespace) {
			return fmt.Errorf("--namespace=%q cannot be a namespace: give a name such as lbreg-system", *namespace)
		}
		credentials, err := newNATSCredentials(*namespace)
		if err != nil {
			return err
		}
		if *printOnly {
			return credentials.print(cmd.OutOrStdout())
		}
		client, err := c.client()
		if err != nil {
			return err
		}
		return credentials.create(cmd.Context(), cmd.OutOrStdout(), client)
	}
	return cmd
}

func printEmbeddedUser(ctx context.Context, w io.Writer, user string) error {
	if user != bus.ReaderUser && user != bus.AdminUser {
		return fmt.Errorf("--embedded=%q is not a user: give reader or admin", user)
	}
	settings, err := server.LoadSettings()
	if err != nil {
		return err
	}
	address, err := net.ResolveTCPAddr("tcp", settings.NatsListen)
	if err != nil {
		return fmt.Errorf("correct LBREG_NATS_LISTEN: %w", err)
	}
	passwords, err := bus.LocalPasswords(ctx, address.AddrPort())
	if err != nil {
		return err
	}
	password := passwords.Reader
	if user == bus.AdminUser {
		password = passwords.Admin
	}
	_, err = fmt.Fprintf(w, "LBREG_NATS_USER=%s\nLBREG_NATS_PASSWORD=%s\n", user, password)
	return err
}

// natsCredentials has each password in two halves. Reconcile may read every Secret of the namespace, and
// RBAC cannot exclude some. It may read no ConfigMap, and roles such as view may read no Secret.
type natsCredentials struct {
	secrets  []*corev1.Secret
	suffixes *corev1.ConfigMap
}

func newNATSCredentials(namespace string) (natsCredentials, error) {
	c := natsCredentials{suffixes: &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: bus.SuffixesConfigMap},
		Data:       map[string]string{},
	}}
	addSecret := func(name string, kind corev1.SecretType, data map[string]string) {
		c.secrets = append(c.secrets, &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Type:       kind, StringData: data,
		})
	}
	for _, user := range natsUsers {
		addSecret(bus.SecretOf(user), corev1.SecretTypeBasicAuth, map[string]string{
			corev1.BasicAuthUsernameKey: user, corev1.BasicAuthPasswordKey: bus.NewPassword(),
		})
		c.suffixes.Data[user] = rand.Text()
	}
	service := "lbreg-nats." + namespace
	// The loopback names are for kubectl port-forward.
	bundle, err := pki.NewCluster("lbreg-nats", service, service+".svc", service+".svc.cluster.local",
		"*.lbreg-nats-peers", "localhost", "127.0.0.1", "::1")
	addSecret("lbreg-nats-tls", corev1.SecretTypeTLS, map[string]string{
		"ca.crt": string(bundle.CA), corev1.TLSCertKey: string(bundle.Server.Cert),
		corev1.TLSPrivateKeyKey: string(bundle.Server.Key),
	})
	return c, err
}

func (c natsCredentials) print(w io.Writer) error {
	objects := []metav1.Object{c.suffixes}
	for _, secret := range c.secrets {
		objects = append(objects, secret)
	}
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}

func (c natsCredentials) create(ctx context.Context, w io.Writer, client *kube.Client) error {
	core, namespace := client.CoreV1(), c.suffixes.Namespace
	options := metav1.CreateOptions{FieldManager: kube.FieldManager}
	report := func(kind, name string, err error) error {
		switch {
		case err == nil:
			say(w, "Created the %s %s/%s.", kind, namespace, name)
		case apierrors.IsAlreadyExists(err):
			say(w, "Kept the %s %s/%s.", kind, namespace, name)
		default:
			return fmt.Errorf("create the %s %s/%s: %w", kind, namespace, name, err)
		}
		return nil
	}
	_, err := core.ConfigMaps(namespace).Create(ctx, c.suffixes, options)
	if apierrors.IsNotFound(err) {
		missing := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
		if _, err = core.Namespaces().Create(ctx, missing, options); err == nil {
			_, err = core.ConfigMaps(namespace).Create(ctx, c.suffixes, options)
		}
	}
	if err := report("ConfigMap", c.suffixes.Name, err); err != nil {
		return err
	}
	for _, secret := range c.secrets {
		_, err := core.Secrets(namespace).Create(ctx, secret, options)
		if err := report("Secret", secret.Name, err); err != nil {
			return err
		}
	}
	return nil
}
