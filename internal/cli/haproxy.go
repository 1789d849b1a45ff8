package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/cli/haproxyinit"
)

const haproxyNextSteps = `
On each HAProxy host, in a copy of that directory:
  sudo cp -ri etc /
  cat lbreg.cfg backend.cfg | sudo tee -a /etc/haproxy/haproxy.cfg
  sudo systemctl daemon-reload
  sudo systemctl reload haproxy
  sudo systemctl start haproxy-save-state
If haproxy.cfg already has this backend, append only lbreg.cfg, and add the
slots of backend.cfg to the backend that you have.

With lbreg installed in the cluster, in that directory:
  kubectl create -f secret.yaml -f registrar.yaml
  lbreg wait lbregistrar/%s

Then delete the directory and its copies, because they hold private keys.
`

func newHAProxy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "haproxy",
		Short: "Set up HAProxy for lbreg",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newHAProxyInit())
	return cmd
}

func newHAProxyInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --host HOST (--service NAMESPACE/NAME:PORT | --node-port PORT)",
		Short: "Generate the HAProxy lines, systemd units, certificates, Secret and registrar",
		Long: `Write everything that connects lbreg to HAProxy into a new directory, and print
the commands that install it. This touches no cluster and no HAProxy.

The defaults match the haproxy package of Debian and Ubuntu. If the global
section of your haproxy.cfg has another user, chroot or server-state-file, pass
the same values here.`,
		Example: "  lbreg haproxy init --host 10.0.0.10 --host 10.0.0.11 --service edge/gateway:80",
		Args:    cobra.NoArgs,
	}
	var o haproxyinit.Options
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Hosts, "host", nil, "address or DNS name at which lbreg reaches an HAProxy; repeatable")
	flags.StringVar(&o.Service, "service", "", "Service that gets the traffic, as NAMESPACE/NAME:PORT")
	flags.Uint16Var(&o.NodePort, "node-port", 0, "fixed port on every node that gets the traffic")
	flags.BoolVar(&o.Pods, "pods", false, "register the Service's pods in place of the nodes; HAProxy must reach them")
	flags.BoolVar(&o.IPv6, "ipv6", false, "register IPv6 addresses")
	flags.StringVar(&o.Backend, "backend", "web", "name of the HAProxy backend")
	flags.IntVar(&o.Slots, "slots", 128, "most servers that the backend can hold, including draining ones")
	flags.Uint16Var(&o.FrontendPort, "frontend-port", 80, "port on which HAProxy accepts clients")
	flags.Uint16Var(&o.APIPort, "api-port", 9999, "port on which HAProxy accepts lbreg, with mutual TLS")
	flags.StringVar(&o.Name, "name", "", "name of the registrar (default the backend's)")
	flags.StringVarP(&o.Namespace, "namespace", "n", "lbreg-system", "namespace that lbreg runs in")
	flags.StringVar(&o.User, "user", haproxyinit.DefaultUser, "user that HAProxy runs as")
	flags.StringVar(&o.Chroot, "chroot", haproxyinit.DefaultChroot, `HAProxy's chroot, or "" if it has none`)
	flags.StringVar(&o.StateFile, "state-file", haproxyinit.DefaultStateFile, "file for the state of HAProxy's servers")
	dir := flags.String("dir", "lbreg-haproxy", "new or empty directory to write to")
	printOnly := flags.Bool("print", false, "print the files, including the private keys, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("dir", "print")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.Name = cmp.Or(o.Name, strings.NewReplacer("_", "-", ".", "-", ":", "-").Replace(strings.ToLower(o.Backend)))
		files, err := haproxyinit.Generate(o)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if *printOnly {
			return haproxyinit.Print(out, files)
		}
		if err := haproxyinit.Write(*dir, files); err != nil {
			return err
		}
		say(out, "Wrote %d files to %s.", len(files), *dir)
		fmt.Fprintf(out, haproxyNextSteps, o.Name)
		return nil
	}
	return cmd
}
