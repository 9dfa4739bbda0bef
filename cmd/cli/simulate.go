package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/internal/sim"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
)

// simulatedMark begins a configuration that simulate wrote, and so may replace.
const simulatedMark = "# Written by `fscd-adapter simulate`, which replaces this file at each start.\n"

type simulateFlags struct {
	sim.Options
	ipmPort, icsPort, controlPort int
	protocol, writeConfig, input  string
	events, rate                  int
}

func (a *program) simulateCommand() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Serve a broker and simulated IPM, ICS and FS-CD, to try the other commands against",
		Long: "Serves an embedded broker and simulated IPM, ICS and FS-CD until it is stopped, and prints\n" +
			"a configuration for them. Everything is kept in memory. A port of 0 is any free one.\n" +
			"Of a file named with --config, only mapping and snapshots.changes_topic are used.\n\n" +
			"The control port takes orders while it runs:\n" + sim.ControlHelp,
		Example: "  fscd-adapter simulate --write-config try.yaml --events 1000 --rate 20\n" +
			"  fscd-adapter run --config try.yaml                # in a second terminal\n" +
			"  curl -X PUT http://127.0.0.1:8084/outage/fscd     # in a third",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.simulate(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.writeConfig, "write-config", "", "write the configuration to `FILE` instead of printing it")
	choiceFlag(cmd, &f.protocol, "protocol", "protocol in that configuration; the simulator speaks both", "rest", "soap")
	flags.StringVar(&f.MappingFile, "mapping", "", "simulate the topics and sources of this mapping `FILE`")
	flags.StringVar(&f.input, "input", "", "publish the events of this input `FILE`")
	flags.IntVar(&f.events, "events", 0, "publish this many made-up events")
	flags.IntVar(&f.rate, "rate", 0, "events a second (default all at once)")
	flags.DurationVar(&f.SourceLatency, "source-latency", 0, "time that IPM and ICS take to answer")
	flags.DurationVar(&f.FSCD.CallLatency, "call-latency", 0, "time that FS-CD takes for a call")
	flags.DurationVar(&f.FSCD.RowLatency, "row-latency", 0, "time that FS-CD takes for each row of it")
	flags.BoolVar(&f.FSCD.NoLookUp, "no-lookup", false, "FS-CD cannot read items back")
	flags.StringVar(&f.Host, "host", "127.0.0.1", "interface of the simulated systems, which ask for no login")
	flags.StringSliceVar(&f.Brokers, "brokers", nil, "use these brokers instead of the embedded one, and create the topics there")
	flags.IntVar(&f.BrokerPort, "kafka-port", 9092, "port of the embedded broker, always on loopback")
	flags.IntVar(&f.ipmPort, "ipm-port", 8081, "port of IPM")
	flags.IntVar(&f.icsPort, "ics-port", 8082, "port of ICS")
	flags.IntVar(&f.FSCDPort, "fscd-port", 8083, "port of FS-CD")
	flags.IntVar(&f.controlPort, "control-port", 8084, "port for orders")
	cmd.MarkFlagsMutuallyExclusive("input", "events")
	cmd.MarkFlagsMutuallyExclusive("brokers", "kafka-port")
	return cmd
}

func (a *program) simulate(ctx context.Context, f simulateFlags) (err error) {
	if f.events < 0 || f.rate < 0 {
		return wrongCall("--events and --rate cannot be negative")
	}
	lines := sim.Lines(sourcetest.Mixed(1, f.events))
	if f.input != "" {
		if lines, err = sim.Collect(input.ReadFile(f.input)); err != nil {
			return err
		}
	}
	if f.MappingFile, err = a.mappingToSimulate(f.MappingFile); err != nil {
		return err
	}
	if f.ChangesTopic, err = a.changesToSimulate(); err != nil {
		return err
	}
	f.SourcePorts = map[string]int{"ipm": f.ipmPort, "ics": f.icsPort}
	defer func() {
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("%w; stop what listens there, or choose another port (see `simulate --help`)", err)
		}
	}()
	world, err := sim.Start(ctx, f.Options)
	if err != nil {
		return err
	}
	defer world.Close()
	if err := world.Check(lines); err != nil {
		if f.input == "" {
			return fmt.Errorf("--events makes events only for the default mapping's topics; give your own with --input: %w", err)
		}
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(f.Host, strconv.Itoa(f.controlPort)))
	if err != nil {
		return fmt.Errorf("control port: %w", err)
	}
	control := &http.Server{Handler: world.Control(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = control.Serve(listener) }() // It ends only through Close.
	defer control.Close()

	if err := a.offerConfig(f.writeConfig, world.ConfigFile(f.protocol)); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Simulating until Ctrl-C. Orders go to http://%s\n%s", listener.Addr(), sim.ControlHelp)
	if err := world.Trickle(ctx, lines, f.rate); err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// mappingToSimulate returns the mapping file of --mapping, or else that of --config.
func (a *program) mappingToSimulate(flag string) (string, error) {
	if flag != "" || a.configPath == "" {
		return flag, nil
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return "", err
	}
	return cfg.Mapping, nil
}

// changesToSimulate returns the changes topic of --config, if it has one.
// Beside this and the mapping, nothing of a configuration applies to simulated systems.
func (a *program) changesToSimulate() (string, error) {
	if a.configPath == "" {
		return "", nil
	}
	cfg, err := a.loadConfig()
	if err != nil || cfg.Snapshots == nil {
		return "", err
	}
	return cfg.Snapshots.ChangesTopic, nil
}

func (a *program) offerConfig(path, content string) error {
	if path == "" {
		_, err := io.WriteString(a.stdout, content)
		return err
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(old) > 0 && !strings.HasPrefix(string(old), simulatedMark) {
		return fmt.Errorf("%s is there already and simulate did not write it; name another file", path)
	}
	if err := os.WriteFile(path, []byte(simulatedMark+content), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "In another terminal: fscd-adapter run --config %s\n", path)
	return nil
}
