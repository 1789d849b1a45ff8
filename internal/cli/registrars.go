package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// pick returns the named registrars, or all of them if none is named.
func pick(all []*v1alpha1.LBRegistrar, names []string) ([]*v1alpha1.LBRegistrar, error) {
	if len(names) == 0 {
		return all, nil
	}
	var picked []*v1alpha1.LBRegistrar
	for _, name := range names {
		i := slices.IndexFunc(all, func(r *v1alpha1.LBRegistrar) bool { return r.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no registrar %q: kubectl get lbregistrars lists them", name)
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}

// namesOrAll makes acting on every registrar something that is asked for.
func namesOrAll(names []string, all bool) error {
	if all == (len(names) > 0) {
		return errors.New("give either the names of registrars, or --all")
	}
	return nil
}
