package ledger

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestObjectNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("a", 45) + "." + strings.Repeat("b", 206)
	seen := sets.New[string]()
	for _, registrar := range []string{"a", "web.example.com", long + "1", long + "2"} {
		for _, balancer := range []string{"unix:///run/haproxy/admin.sock", "[fd00::1]:9999", "plugin:nginx/Edge"} {
			name := ObjectName(registrar, balancer)
			problems := append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(Label(registrar))...)
			if len(problems) > 0 || seen.Has(name) {
				t.Errorf("%s at %s is named %s: %v", registrar, balancer, name, problems)
			}
			seen.Insert(name)
		}
	}
}
