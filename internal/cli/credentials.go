package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/internal/kube"
)

// natsUsers are those of deploy/knative/nats, and the one that its servers know each other by.
var natsUsers = []string{"bridge", "nodeevents", "reconcile", "status", "reader", "operator", "route"}

func newCredentials(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "credentials",
		Short: "Make the NATS passwords that deploy/knative needs",
		Long: `Create a Secret with a random password for each NATS user of deploy/knative,
and their namespace if it is missing. A Secret that exists is left as it is.

With --print no cluster is touched: encrypt the output, and commit it.`,
		Args: cobra.NoArgs,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "lbreg-system", "the namespace that lbreg runs in")
	printOnly := cmd.Flags().Bool("print", false, "print the Secrets as YAML, and create nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !kube.IsName(*namespace) {
			return fmt.Errorf("--namespace=%q cannot be a namespace: give a name such as lbreg-system", *namespace)
		}
		if *printOnly {
			return printCredentials(cmd.OutOrStdout(), *namespace)
		}
		client, err := c.client()
		if err != nil {
			return err
		}
		return createCredentials(cmd.Context(), cmd.OutOrStdout(), client, *namespace)
	}
	return cmd
}

func natsSecret(namespace, user string) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "lbreg-nats-" + user},
		Type:       corev1.SecretTypeBasicAuth,
		// NATS parses a variable's value, and one that began with a digit would be a number.
		StringData: map[string]string{corev1.BasicAuthUsernameKey: user, corev1.BasicAuthPasswordKey: "p" + rand.Text()},
	}
}

func printCredentials(w io.Writer, namespace string) error {
	for _, user := range natsUsers {
		document, err := yaml.Marshal(natsSecret(namespace, user))
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}

func createCredentials(ctx context.Context, w io.Writer, client *kube.Client, namespace string) error {
	options := metav1.CreateOptions{FieldManager: kube.FieldManager}
	for _, user := range natsUsers {
		secret := natsSecret(namespace, user)
		_, err := client.CoreV1().Secrets(namespace).Create(ctx, secret, options)
		if apierrors.IsNotFound(err) {
			if _, err = client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, options); err == nil {
				_, err = client.CoreV1().Secrets(namespace).Create(ctx, secret, options)
			}
		}
		switch {
		case err == nil:
			say(w, "Created the Secret %s/%s.", namespace, secret.Name)
		case apierrors.IsAlreadyExists(err):
			say(w, "Kept the Secret %s/%s.", namespace, secret.Name)
		default:
			return fmt.Errorf("create the Secret %s/%s: %w", namespace, secret.Name, err)
		}
	}
	return nil
}
