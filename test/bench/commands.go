package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
)

// memorySampling is how often a command's peak is read, since /proc forgets it when the command ends.
const memorySampling = 5 * time.Millisecond

// mappingCommands times those that need no server.
func mappingCommands(ctx context.Context, t *trial) error {
	var file bytes.Buffer
	for _, event := range sourcetest.Mixed(t.seed, t.events) {
		line := event.Line()
		line.Topic = t.topicOf(&event)
		if err := input.Write(&file, line); err != nil {
			return err
		}
	}
	events, live, fresh := filepath.Join(t.dir, "events.jsonl"), filepath.Join(t.dir, "mapping"), filepath.Join(t.dir, "fresh")
	if err := os.WriteFile(events, file.Bytes(), 0o600); err != nil {
		return err
	}
	commands := [][]string{{"version"}, {"mapping init", fresh}, {"mapping check", fresh}, {"mapping test", "--mapping", fresh}}
	for _, format := range []string{"table", "csv", "json", "soap"} {
		commands = append(commands, []string{"mapping preview --output " + format, "--mapping", live, "--input", events})
	}
	for _, command := range commands {
		if err := t.timeCommand(ctx, 0, command[0], command[1:]...); err != nil {
			return err
		}
	}
	// The draft changes every item of a policy, which is a finding.
	draft, err := t.writeMapping("draft", "BLART: PR", "BLART: PX")
	if err != nil {
		return err
	}
	return t.timeCommand(ctx, 1, "mapping diff", live, draft, "--input", events)
}

// call times a command that needs the configuration and must succeed.
func (t *trial) call(ctx context.Context, name string, args ...string) error {
	return t.timeCommand(ctx, 0, name, append(args, "--config", t.configFile())...)
}

// outputFile holds the latest command's standard output.
func (t *trial) outputFile() string { return filepath.Join(t.dir, "output") }

func (t *trial) timeCommand(ctx context.Context, exitCode int, name string, args ...string) error {
	output, err := os.Create(t.outputFile())
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.CommandContext(ctx, t.binary, append(strings.Fields(name), args...)...)
	command.Stdout = output
	began := time.Now()
	running, err := spawn(command, t.dir)
	if err != nil {
		return err
	}
	sampling := time.NewTicker(memorySampling)
	defer sampling.Stop()
	for peak := 0.0; ; {
		select {
		case <-sampling.C:
			peak = max(peak, running.peakMiB())
		case <-running.ended:
			if command.ProcessState.ExitCode() != exitCode {
				return running.failure()
			}
			t.figures.note(commandTime(name), milliseconds(time.Since(began)))
			t.figures.note(commandMemory(name), peak)
			return nil
		}
	}
}
