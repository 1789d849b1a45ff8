package doctor

import (
	"k8s.io/apimachinery/pkg/util/version"
)

func checkVersion(r *report, reported string) {
	const minimum = "1.30"
	switch parsed, err := version.ParseGeneric(reported); {
	case err != nil || parsed.Major() == 0:
		r.add(Unknown, "the API server answers, and gives its version as %q", reported).
			fix("make sure that it is Kubernetes %s or later", minimum)
	case parsed.LessThan(version.MustParseGeneric(minimum)):
		r.fail("Kubernetes %s is too old", reported).fix("upgrade the cluster to %s or later", minimum)
	default:
		r.ok("Kubernetes %s answers", reported)
	}
}
