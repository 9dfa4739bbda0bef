package test

import (
	"bytes"
	"debug/elf"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/fscd-adapter/fscd-adapter/test/harness"
)

func deployTools(t *testing.T) string {
	t.Helper()
	folder := os.Getenv("FSCD_TEST_DEPLOY_TOOLS")
	if folder == "" {
		require.NotEqual(t, "true", os.Getenv("CI"), "FSCD_TEST_DEPLOY_TOOLS is not set")
		t.Skip("checks of deploy/ are off: export FSCD_TEST_DEPLOY_TOOLS=$(test/services/deploy-tools.sh start)")
	}
	return folder
}

func deployTool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), filepath.Join(deployTools(t), name), args...)
}

// mustRun returns standard output.
func mustRun(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	require.NoError(t, command.Run(), "%s\n%s%s", command, &stdout, &stderr)
	return stdout.Bytes()
}

// requireCommandExists checks a command line as far as that goes without running it.
func requireCommandExists(t *testing.T, args []string) {
	t.Helper()
	result := harness.Spawn(t, append(args, "--help")).Wait()
	require.Zero(t, result.Code, result.Stderr)
	words, _, _ := strings.Cut(strings.Join(args, " "), " --")
	require.Contains(t, result.Stdout, "Usage:\n  fscd-adapter "+words+" [flags]")
}

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Groups   []struct{ Rules []alertRule }
		Template struct {
			Spec struct {
				EnableServiceLinks *bool `yaml:"enableServiceLinks"`
				Containers         []struct {
					Args          []string
					LivenessProbe probe `yaml:"livenessProbe"`
				}
			}
		}
	}
}

// wholeChart returns helm's arguments for the chart with every part turned on.
func wholeChart(t *testing.T, config string) []string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	return []string{
		"../deploy/helm/fscd-adapter", "--set-file", "config=" + file + ",monitoring.rules=../deploy/alerts.yaml", "--set",
		"image.tag=v1,secret=s,mappingConfigMap=m,ingress.host=console.test,ingress.tlsSecret=t,monitoring.podMonitor=true," +
			"components.outbox.enabled=true,components.integrity.enabled=true,components.snapshots.enabled=true,components.snapshots.claim=c,lakeTables.enabled=true",
	}
}

func TestChartWithEverythingOnRunsRealCommandsOnTheFileAsWritten(t *testing.T) {
	t.Parallel()
	// Helm's own reading of YAML would make 34 of the number.
	const written = "# {{ a comment }}\r\nfscd:\r\n  duplicate: {id: ZFSCD, number: 042}\r\n"
	chart := wholeChart(t, written)
	mustRun(t, deployTool(t, "helm", append([]string{"lint", "--strict"}, chart...)...))

	kinds := map[string]int{}
	for documents := yaml.NewDecoder(bytes.NewReader(mustRun(t, deployTool(t, "helm", append([]string{"template"}, chart...)...)))); ; {
		var object manifest
		err := documents.Decode(&object)
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		switch kinds[object.Kind]++; object.Kind {
		case "Secret":
			require.Equal(t, base64.StdEncoding.EncodeToString([]byte(written)), object.Data["config.yaml"])
		case "PrometheusRule":
			require.Equal(t, alertRules(t)[0], object.Spec.Groups[0].Rules[0])
		case "Deployment":
			pod := object.Spec.Template.Spec
			require.Equal(t, new(false), pod.EnableServiceLinks)
			require.Equal(t, "/healthz", pod.Containers[0].LivenessProbe.HTTPGet.Path)
			requireCommandExists(t, pod.Containers[0].Args)
		}
	}
	require.Equal(t, map[string]int{
		"Secret": 1, "Service": 1, "Ingress": 1, "Deployment": 4, "PodDisruptionBudget": 1, "PodMonitor": 1, "PrometheusRule": 1,
	}, kinds)
}

func TestChartRefusesAConfigurationThatHelmHasParsed(t *testing.T) {
	t.Parallel()
	said, err := deployTool(t, "helm", "template", "../deploy/helm/fscd-adapter", "--set", "image.tag=v1,config.fscd.protocol=rest").CombinedOutput()

	require.Error(t, err)
	require.Contains(t, string(said), "use --set-file")
}

func TestUnitAndImageStartARealCommand(t *testing.T) {
	t.Parallel()
	unit := regexp.MustCompile(`(?m)^ExecStart=\S+ (.+)$`).FindSubmatch(readFile(t, "../deploy/systemd/fscd-adapter.service"))
	requireCommandExists(t, strings.Fields(string(unit[1])))

	var command []string
	require.NoError(t, yaml.Unmarshal(regexp.MustCompile(`(?m)^CMD (.+)$`).FindSubmatch(readFile(t, "../deploy/Dockerfile"))[1], &command))
	requireCommandExists(t, command)
}

func TestBinaryOfAReleaseArchiveIsStaticAndRunsTheDemoInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	deployTools(t) // A release compiles every library anew, which a plain `go test` should not wait for.
	dist, name := t.TempDir(), "fscd-adapter_1.2.3_linux_"+runtime.GOARCH
	environment := append(os.Environ(), "PLATFORMS=linux/"+runtime.GOARCH)
	in := func(folder string, program string, args ...string) string {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir, command.Env = folder, environment
		return string(mustRun(t, command))
	}
	if _, err := os.Stat("../.git"); err != nil {
		// A release takes only tracked files, and a source archive has no repository.
		environment = append(environment, "GIT_DIR="+t.TempDir(), "GIT_WORK_TREE=.", "SOURCE_DATE_EPOCH=1700000000")
		in("..", "git", "init", "--quiet")
		in("..", "git", "add", "README.md", "CHANGELOG.md", "docs", "deploy")
	}
	in("..", "deploy/release.sh", "v1.2.3", dist)
	require.Equal(t, name+".tar.gz: OK\n", in(dist, "sha256sum", "--check", "SHA256SUMS"))
	in(dist, "tar", "--extract", "--file", name+".tar.gz")
	binary := filepath.Join(dist, name, "fscd-adapter")

	program, err := elf.Open(binary)
	require.NoError(t, err)
	defer program.Close()
	require.Nil(t, program.Section(".interp"), "the image has no loader")
	require.Contains(t, string(readFile(t, filepath.Join(dist, name, "completion/fscd-adapter.bash"))), "complete -o")
	require.FileExists(t, filepath.Join(dist, name, "deploy/systemd/fscd-adapter.service"))
	require.FileExists(t, filepath.Join(dist, name, "CHANGELOG.md"), "it has the upgrade steps")

	empty := t.TempDir()
	require.Contains(t, in(empty, binary, "version"), "v1.2.3")
	require.Contains(t, in(empty, filepath.Join(dist, name, "fscd-lake"), "--version"), "v1.2.3")
	in(empty, binary, "demo", "--out", "items.csv")
	require.Greater(t, bytes.Count(readFile(t, filepath.Join(empty, "items.csv")), []byte("\n")), 100)
}
