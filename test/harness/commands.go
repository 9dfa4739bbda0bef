package harness

import (
	"encoding/json"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/cmd/cli"
)

// Run starts an adapter in this process, and returns once it has joined its group.
func (e *Env) Run(options ...cli.Option) *Process {
	e.t.Helper()
	return e.keep(Spawn(e.t, e.args("run"), options...)).AwaitReady()
}

// RunBinary starts an adapter as a process of its own, which can be sent signals. It does not wait for it.
func (e *Env) RunBinary() *Process {
	e.t.Helper()
	return e.keep(SpawnBinary(e.t, e.args("run")...))
}

// Spawn starts any command with this configuration, and does not wait for it.
func (e *Env) Spawn(args ...string) *Process {
	e.t.Helper()
	return Spawn(e.t, e.args(args...))
}

// Call runs a command with this configuration to its end.
func (e *Env) Call(args ...string) Result {
	e.t.Helper()
	return e.Spawn(args...).Wait()
}

// MustCall is Call for a command that must succeed. It returns standard output.
func (e *Env) MustCall(args ...string) string {
	e.t.Helper()
	result := e.Call(args...)
	require.Zero(e.t, result.Code, "%v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Stdout
}

// CallJSON is MustCall with --output json, decoded.
func CallJSON[T any](e *Env, args ...string) T {
	e.t.Helper()
	var document T
	require.NoError(e.t, json.Unmarshal([]byte(e.MustCall(append(args, "--output", "json")...)), &document))
	return document
}

func (e *Env) args(args ...string) []string {
	return append([]string{"--config", e.ConfigFile()}, args...)
}

func (e *Env) keep(adapter *Process) *Process {
	e.adapters = append(e.adapters, adapter)
	return adapter
}
