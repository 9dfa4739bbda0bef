package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/mapping"
)

var (
	listeningLine = regexp.MustCompile(`"msg":"listening".*?"address":"(?:http://)?([^"]+)"`)
	joinedLine    = regexp.MustCompile(`"time":"([^"]+)".*"msg":"joined the group"`)
	parkedMetric  = regexp.MustCompile(`(?m)^fscd_adapter_parked_events\{.*\} (\S+)$`)
)

// instance is one `fscd-adapter run`.
type instance struct {
	*process

	address string
}

// writeMapping copies the default mapping into a folder of the trial, with the trial's topics and further replacements.
func (t *trial) writeMapping(folder string, replacements ...string) (string, error) {
	folder = filepath.Join(t.dir, folder)
	if err := os.CopyFS(folder, mapping.DefaultFiles()); err != nil {
		return "", err
	}
	// They are those of the unchanged mapping, and `run` would hold the copy to them.
	if err := os.Remove(filepath.Join(folder, "mapping.test.yaml")); err != nil {
		return "", err
	}
	path := filepath.Join(folder, mapping.FileName)
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	edit := strings.NewReplacer(append(replacements, "ipm.events", t.topic, "ics.events", t.claimsTopic())...)
	return path, os.WriteFile(path, []byte(edit.Replace(string(text))), 0o600)
}

func (t *trial) configFile() string { return filepath.Join(t.dir, "config.yaml") }

// writeConfig sets addresses and limits, and leaves all else at its default.
func (t *trial) writeConfig() error {
	source := fmt.Sprintf("url: %q", t.source.URL())
	if t.maxReads > 0 {
		source += fmt.Sprintf(", max_calls: %d", t.maxReads)
	}
	text := fmt.Sprintf(`kafka: {brokers: [%q], group: %s}
http: {listen: "127.0.0.1:0"}
mapping: mapping/%s
sources: {ipm: {%[4]s}, ics: {%[4]s}}
fscd:
  url: %q
  max_calls: %d
  max_items_per_call: %d
  duplicate: {id: %s, number: %q}
`, t.broker, t.group, mapping.FileName, source, t.gateway.URL(), t.maxCalls, maxRows, fscdtest.MessageClass, fscdtest.Duplicate)
	if t.registry != "" {
		text = strings.Replace(text, "kafka: {", fmt.Sprintf("kafka: {schema_registry: {url: %q}, ", t.registry), 1)
	}
	if t.tokenHash != "" {
		text = strings.Replace(text, "http: {", fmt.Sprintf("http: {tokens: [{name: bench, role: viewer, hash: %q}], ", t.tokenHash), 1)
	}
	if t.deadAtOnce {
		text += fmt.Sprintf("  permanent_messages: [{id: %s, number: %q}]\n", fscdtest.MessageClass, fscdtest.UnknownPartner)
	}
	if t.skipUnchanged {
		text += "  skip_unchanged_objects: true\n"
	}
	if t.callsPerMinute > 0 {
		text += fmt.Sprintf("  max_calls_per_minute: %d\n", t.callsPerMinute)
	}
	if t.timeout > 0 {
		text += fmt.Sprintf("  timeout: %s\n", t.timeout)
	}
	switch t.contender {
	case adapterSOAP:
		text += "  protocol: soap\n  soap:\n    decimal_separator: \",\"\n"
		if t.soapLookUp {
			text += "    lookup: {path: /read-table}\n"
		}
	case adapterSilent:
		text += "log: {level: error}\n"
	}
	return os.WriteFile(t.configFile(), []byte(t.limits+text), 0o600)
}

// startAdapter returns once the instance listens. Except for the silent contender, its metrics are scraped every second.
func (t *trial) startAdapter(ctx context.Context) (*instance, error) {
	if err := t.writeConfig(); err != nil {
		return nil, err
	}
	running, err := spawn(exec.Command(t.binary, "run", "--config", t.configFile()), t.dir)
	if err != nil {
		return nil, err
	}
	i := &instance{process: running}
	t.instance = i
	scraping, stopScraping := context.WithCancel(ctx)
	t.enlist(running, func() error {
		stopScraping()
		return i.stop()
	})
	if t.contender == adapterSilent {
		return i, nil
	}
	if i.address, err = i.awaitLog(ctx, listeningLine); err != nil {
		return nil, err
	}
	go func() {
		for kafka.Sleep(scraping, time.Second) == nil {
			i.metrics()
		}
	}()
	return i, nil
}

func (i *instance) stop() error {
	_ = i.command.Process.Signal(syscall.SIGTERM) // It fails only if the process has ended.
	select {
	case <-i.ended:
	case <-time.After(time.Minute):
		i.kill()
	}
	if !i.command.ProcessState.Success() {
		return i.failure()
	}
	return nil
}

// awaitLog returns the pattern's group in the first line that matches, which must be among the log's first.
func (i *instance) awaitLog(ctx context.Context, pattern *regexp.Regexp) (string, error) {
	file, err := os.Open(i.logFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for head := make([]byte, 64<<10); ; {
		n, _ := file.ReadAt(head, 0)
		if match := pattern.FindSubmatch(head[:n]); match != nil {
			return string(match[1]), nil
		}
		if kafka.Sleep(ctx, 2*time.Millisecond) != nil {
			return "", context.Cause(ctx)
		}
	}
}

// joinedAt returns when the instance was assigned its partitions.
func (i *instance) joinedAt(ctx context.Context) (time.Time, error) {
	text, err := i.awaitLog(ctx, joinedLine)
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339, text)
}

// metrics is empty while the instance does not answer.
func (i *instance) metrics() string {
	response, err := http.Get("http://" + i.address + "/metrics")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

// sum adds up the series of a metric that counts events.
func (i *instance) sum(metric *regexp.Regexp) (total int) {
	for _, match := range metric.FindAllStringSubmatch(i.metrics(), -1) {
		n, _ := strconv.ParseFloat(match[1], 64)
		total += int(n)
	}
	return total
}

// awaitParked waits until exactly so many events are dead, retrying or waiting.
func (i *instance) awaitParked(ctx context.Context, events int) error {
	for {
		parked := i.sum(parkedMetric)
		if parked == events {
			return nil
		}
		if kafka.Sleep(ctx, 200*time.Millisecond) != nil {
			return errors.Join(fmt.Errorf("%d events are parked, not %d", parked, events), context.Cause(ctx))
		}
	}
}
