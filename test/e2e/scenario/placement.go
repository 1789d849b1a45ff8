package scenario

import "slices"

// Each scenario runs once. test/containers runs these two lists, which between them use every permission of
// deploy/knative and every kind of wake-up. test/e2e runs the rest.
var (
	// OverPull run in containers whose functions pull from NATS.
	OverPull = []Scenario{
		nodesJoinAndLeaveWithOneWriteEach,
		setIsTheUnionOfItsServicesEndpoints,
		deregisterRemovesItsOwnBackendsToTheLast,
		drainSurvivesARestart,
		nodeThatMakesNoProgressStalls,
		returningNameWaitsForItsPredecessorsRecord,
	}
	// OverHTTP run in containers whose functions start from zero, as under Knative.
	OverHTTP = []Scenario{
		changesWhileStoppedAreFound,
		registrarsOfOneBalancerTakeTurns,
		failedWorkRequestIsShownAndRetried,
		stuckDeletionSaysWhatWouldLeak,
		podGateWaitsForAReadyPod,
		recordIsHeldUntilTheNodeIsClean,
	}
)

// InOneProcess returns the scenarios that do not run in containers.
func InOneProcess() []Scenario {
	inContainers := slices.Concat(OverPull, OverHTTP)
	return slices.DeleteFunc(All(), func(s Scenario) bool {
		return slices.ContainsFunc(inContainers, func(other Scenario) bool { return other.Name() == s.Name() })
	})
}
