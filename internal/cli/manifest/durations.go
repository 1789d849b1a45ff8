package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
)

var (
	registrarFields = Fields(reflect.TypeFor[v1alpha1.LBRegistrar]())
	// durationPattern is the CRD's.
	durationPattern = regexp.MustCompile(`^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,3}$`)
)

// checkDurations stands in for the decoder's error about a duration, which names neither the field nor the fix.
func checkDurations(document json.RawMessage) error {
	var object map[string]any
	if err := json.Unmarshal(document, &object); err != nil {
		return err
	}
	var p problems
	for _, path := range slices.Sorted(maps.Keys(registrarFields)) {
		if registrarFields[path] != reflect.TypeFor[metav1.Duration]() {
			continue
		}
		finder := jsonpath.New("").AllowMissingKeys(true)
		if err := finder.Parse("{." + path + "}"); err != nil {
			return err
		}
		found, _ := finder.FindResults(object) // decoding reports a parent of the wrong type
		for _, value := range slices.Concat(found...) {
			if value.Interface() != nil {
				given := fmt.Sprint(value.Interface())
				p.require(durationPattern.MatchString(given), "%s is %.20q: %s", path, given, text.DurationHint(given))
			}
		}
	}
	return text.JoinErrors(p)
}
