package cli

import (
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/internal/cli/doctor"
	"github.com/lbreg/lbreg/internal/cli/incluster"
	"github.com/lbreg/lbreg/internal/server"
)

func newDoctor(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an install from end to end, and print a fix for each failure",
		Long: `Check the CRDs, the leader and its pods, the functions, the history, admission,
permissions, Secrets, each balancer's access, and whether a reload of HAProxy
would empty a backend. It changes nothing.

It exits with 0 if every check passed, perhaps with warnings, and with 1 if any
failed. It exits with 2 if none failed but one could not be made, or on an error.`,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{compares: ""},
	}
	patience := cmd.Flags().Duration("timeout", 20*time.Second, "how long the functions get to catch up with a change")
	o := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		findings, err := runDoctor(cmd, c, *patience)
		if err == nil {
			err = render(cmd.OutOrStdout(), o, findings, printFindings)
		}
		switch counts := countResults(findings); {
		case err != nil:
			return err
		case counts[doctor.Failed] > 0:
			return &exitError{code: 1}
		case counts[doctor.Unknown] > 0:
			return &exitError{code: 2}
		}
		return nil
	}
	return cmd
}

func runDoctor(cmd *cobra.Command, c *cluster, patience time.Duration) ([]*doctor.Finding, error) {
	settings, err := server.LoadSettings()
	if err != nil {
		return nil, err
	}
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	say(cmd.ErrOrStderr(), "Checking %s.", c.name(config))
	return doctor.Run(cmd.Context(), doctor.Options{
		Config: config, Namespace: os.Getenv(namespaceVariable), OCIEndpoint: settings.OciEndpoint, Patience: patience,
		OpenHistory: func(install *incluster.Install) (*incluster.Connection, error) {
			return (&natsServer{cluster: c}).ofInstall(cmd, install, incluster.Read, settings)
		},
	})
}

func countResults(findings []*doctor.Finding) map[doctor.Result]int {
	counts := map[doctor.Result]int{}
	for _, f := range findings {
		counts[f.Result]++
	}
	return counts
}

func printFindings(w io.Writer, findings []*doctor.Finding) error {
	for _, f := range findings {
		result := string(f.Result)
		if f.Result == doctor.Failed {
			result = strings.ToUpper(result)
		}
		say(w, "%-7s  %-11s  %s", result, f.Check, f.Message)
		if f.Fix != "" {
			say(w, "%20s  Fix: %s", "", f.Fix)
		}
	}
	counts := countResults(findings)
	say(w, "")
	say(w, "%d ok, %d with a warning, %d failed, %d not checked.",
		counts[doctor.OK], counts[doctor.Warning], counts[doctor.Failed], counts[doctor.Unknown])
	return nil
}
