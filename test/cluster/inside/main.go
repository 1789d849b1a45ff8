// Command inside runs one trial, as the main process of the test cluster's container.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/lbreg/lbreg/test/cluster/trial"
)

// stepTime bounds each step, and the start.
const stepTime = 8 * time.Minute

func main() {
	if err := run(); err != nil {
		fmt.Println("The trial failed:", err)
		os.Exit(1)
	}
}

func run() error {
	var t trial.Trial
	if err := json.Unmarshal([]byte(os.Args[len(os.Args)-1]), &t); err != nil {
		return fmt.Errorf("give a trial as JSON: %w", err)
	}
	path := strings.Join(
		[]string{trial.FilesDir, trial.ControlPlaneDir, trial.ClusterDir, "/usr/sbin", "/usr/bin"}, ":")
	err := errors.Join(os.Setenv("PATH", path), os.Setenv("HOME", workDir), os.Setenv("KUBECONFIG", kubeconfig),
		os.Chdir(workDir))
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), stepTime)
	defer cancel()
	images := []string{trial.FilesDir + "/app.tar"}
	if t.InCluster && t.Scripts == nil {
		images = append(images, trial.FilesDir+"/lbreg.tar")
	}
	if t.Released {
		images = append(images, trial.FilesDir+"/released.tar")
	}
	for _, file := range t.Files {
		if filepath.Ext(file) == ".tar" {
			images = append(images, trial.FilesDir+"/"+filepath.Base(file))
		}
	}
	c, err := startCluster(ctx, images...)
	if err != nil {
		return err
	}
	s := &site{cluster: c, Trial: t}
	defer s.saveState()
	if err := s.start(ctx); err != nil {
		return err
	}
	var results []trial.Result
	for _, step := range t.Steps {
		result, err := s.take(step)
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
		fmt.Println(result)
		results = append(results, result)
		data, _ := json.Marshal(results) // strings and numbers always marshal
		if err := os.WriteFile(filepath.Join(trial.OutputDir, trial.ResultsFile), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
