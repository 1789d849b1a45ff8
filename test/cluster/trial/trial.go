// Package trial describes what is done to a test cluster, and what came of it.
package trial

import (
	"fmt"
	"time"
)

// Trial is one cluster, with a web app of three replicas behind HAProxy.
type Trial struct {
	// Policy is the Service's externalTrafficPolicy.
	Policy string
	// Workload is the app's kind: Deployment if it is empty, StatefulSet or DaemonSet.
	Workload string
	// Pods makes the pods the backends, and leaves their namespace without its label.
	Pods bool
	// HostNetwork runs the pods in their nodes' network, behind a headless Service.
	HostNetwork bool
	// OCI puts the OCI simulator in place of HAProxy. Clients send to the backends that it holds.
	OCI bool
	// SlowWrites delays each write to HAProxy by [WriteTime], as a cloud's balancer would.
	SlowWrites bool
	// InCluster installs deploy/standalone. Otherwise lbreg runs beside the cluster.
	InCluster bool
	// Released starts an [Trial.InCluster] with the manifests and the program of the last release.
	Released bool
	// Knative makes an [Trial.InCluster] install deploy/knative, with a Deployment in place of each Knative Service.
	Knative bool
	// Budget gives the app a PodDisruptionBudget with maxUnavailable 1.
	Budget bool
	// Scripts are actions of the trial's own, for sh. With any, it starts with no lbreg, and with
	// a server line for each node in HAProxy's file.
	Scripts map[Action]string
	// Files of the host are mounted in [FilesDir]. Each node loads those that are image archives.
	Files []string
	// Steps are taken in order. Those [Without] admission must come last.
	Steps []Step
}

// WriteTime is how long a slow write takes.
const WriteTime = 20 * time.Second

// Step is one action under load.
type Step struct {
	Action Action
	Mode   Mode
}

func (s Step) String() string { return fmt.Sprintf("%s, %s", s.Action, s.Mode) }

// Action is what an operator does, with a stock kubectl.
type Action string

// The actions.
const (
	RebootOne     Action = "drain and reboot one node"
	RebootAll     Action = "drain and reboot every node"
	Rollout       Action = "rollout restart"
	DeletePod     Action = "delete a pod"
	SwitchTargets Action = "switch to nodes and back to pods"
	ScaleIn       Action = "scale in"

	UpgradeLbreg     Action = "upgrade lbreg during a drain"
	RestartLbreg     Action = "restart lbreg during a rollout"
	MoveToOneNode    Action = "start lbreg with only one node to run on"
	CutLeadersNode   Action = "cut the power of the leader's node"
	CutReconcileNode Action = "cut the power of reconcile's node"
	AskOnCall        Action = "ask as someone on call, and delete the leader"
	DrainNATSNode    Action = "drain the node of a NATS server"
)

// Mode is what lbreg does meanwhile.
type Mode string

// The modes.
const (
	With         Mode = "with admission"
	Without      Mode = "without admission"
	Ungated      Mode = "before the pods have gates"
	KilledBefore Mode = "lbreg killed before"
	KilledDuring Mode = "lbreg killed during a hold"
	// Unplanned is for a power cut, which fails the requests that the node had.
	Unplanned Mode = "with no warning"
)

// Steps returns each action in one mode.
func Steps(mode Mode, actions ...Action) (steps []Step) {
	for _, action := range actions {
		steps = append(steps, Step{action, mode})
	}
	return steps
}

// Result is what a step's clients saw.
type Result struct {
	Step
	Sent, Failed int
	FirstFailure string
	// Took is how long kubectl took. Of several drains, it is the longest.
	Took time.Duration
	// Followed is the time from a power cut until the balancer had a change that was made right after it.
	// Admitted is the time until admission last missed a call.
	Followed, Admitted time.Duration
}

func (r Result) String() string {
	if r.Followed > 0 {
		return fmt.Sprintf("%s: the balancer followed after %s, and admission missed no call after %s",
			r.Step, r.Followed.Round(time.Second), r.Admitted.Round(time.Second))
	}
	return fmt.Sprintf("%s: %d of %d requests failed; kubectl took %s",
		r.Step, r.Failed, r.Sent, r.Took.Round(time.Second))
}

// Where things are inside the container.
const (
	ControlPlaneDir = "/opt/controlplane"
	ClusterDir      = "/opt/cluster"
	DeployDir       = "/opt/deploy"
	// ReleasedDeployDir is deploy as of the last release.
	ReleasedDeployDir = "/opt/released"
	// FilesDir has lbreg, the program that runs the trial, and the images.
	FilesDir = "/opt/files"
	// OutputDir gets the logs, and ResultsFile.
	OutputDir   = "/opt/output"
	ResultsFile = "results.json"
)

// The images that every node has.
const (
	AppImage   = "test.invalid/app:1"
	LbregImage = "test.invalid/lbreg:1"
)

// What only some trials have.
const (
	ReleasedImage = "test.invalid/lbreg:released"
)
