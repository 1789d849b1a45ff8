package main

import (
	"fmt"
	"log"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// requireRegistry keeps a name such as lbreg:v1, which is the default, from going to Docker Hub.
func requireRegistry(image string) error {
	if tag, err := name.NewTag(image, name.WithDefaultRegistry("")); err == nil && tag.RegistryStr() == "" {
		return fmt.Errorf("the image %q names no registry: give one, as in IMAGE=registry.example.com/lbreg:v1", image)
	}
	return nil
}

// push uploads the release's images under one tag, from which each node picks its architecture.
func (r *release) push() error {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, image := range r.images {
		config, err := image.ConfigFile()
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index,
			mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	if err := remote.WriteIndex(r.image, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("push %s (if the registry refuses, run docker login): %w", r.image, err)
	}
	log.Print("pushed ", r.image)
	return nil
}
