package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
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
			return nil, fmt.Errorf("there is no registrar %q%s", name, amongRegistrars(all))
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}

func amongRegistrars(all []*v1alpha1.LBRegistrar) string {
	var names []string
	for _, r := range all {
		names = append(names, r.Name)
	}
	if names == nil {
		return ", nor any other"
	}
	return ": give one of " + text.Some(names)
}

// namesOrAll makes acting on every registrar something that is asked for.
func namesOrAll(names []string, all bool) error {
	if all == (len(names) > 0) {
		return errors.New("give either the names of registrars, or --all")
	}
	return nil
}
