// Package manifest reads LBRegistrars from the files that people apply.
package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
)

// Load returns the registrars in the files, where "-" is stdin. Objects of
// other kinds are skipped, so it accepts the output of kustomize.
func Load(paths []string, stdin io.Reader) ([]*v1alpha1.LBRegistrar, error) {
	var all []*v1alpha1.LBRegistrar
	defined := map[string]bool{}
	for _, path := range paths {
		registrars, err := loadFile(path, stdin)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, r := range registrars {
			if defined[r.Name] {
				return nil, fmt.Errorf("%s: the registrar %q is defined twice: rename or remove one", path, r.Name)
			}
			defined[r.Name] = true
			all = append(all, r)
		}
	}
	return all, nil
}

func loadFile(path string, stdin io.Reader) ([]*v1alpha1.LBRegistrar, error) {
	if path == "-" {
		return read(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return read(file)
}

func read(r io.Reader) ([]*v1alpha1.LBRegistrar, error) {
	var registrars []*v1alpha1.LBRegistrar
	err := text.EachDocument(r, func(document json.RawMessage) error {
		found, err := decode(document, true)
		registrars = append(registrars, found...)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(registrars) == 0 {
		return nil, errors.New("it holds no object of kind LBRegistrar")
	}
	return registrars, nil
}

func decode(document json.RawMessage, mayBeList bool) ([]*v1alpha1.LBRegistrar, error) {
	var object struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(document, &object) != nil || object.Kind == "" {
		return nil, errors.New("it is not a Kubernetes object: it needs an apiVersion and a kind")
	}
	ourGroup := object.GroupVersionKind().Group == v1alpha1.GroupVersion.Group
	switch {
	case mayBeList && (object.Kind == "List" || object.Kind == "LBRegistrarList"):
		var registrars []*v1alpha1.LBRegistrar
		for i, item := range object.Items {
			found, err := decode(item, false)
			if err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
			registrars = append(registrars, found...)
		}
		return registrars, nil
	case object.Kind == "NodeClean" || object.Kind != "LBRegistrar" && !ourGroup:
		return nil, nil
	case object.Kind != "LBRegistrar" || object.APIVersion != v1alpha1.GroupVersion.String():
		return nil, fmt.Errorf("%.80s %.80s is unknown: write apiVersion: %s and kind: LBRegistrar",
			object.APIVersion, object.Kind, v1alpha1.GroupVersion)
	}

	r := &v1alpha1.LBRegistrar{}
	decodeErr := text.UnmarshalStrict(document, r)
	err := cmp.Or(checkDurations(document), decodeErr)
	if errors.Is(err, text.ErrUnknownField) {
		err = fmt.Errorf("%w; kubectl explain lbregistrar.spec lists the fields", err)
	}
	if err == nil {
		err = validate(r)
	}
	if err != nil {
		return nil, fmt.Errorf("registrar %.253q: %w", r.Name, err)
	}
	return []*v1alpha1.LBRegistrar{r}, nil
}
