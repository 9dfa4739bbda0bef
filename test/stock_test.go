package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/mapping"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// useStockSAP takes the site's own function away, and has each route write its insurance object by BAPIs.
func useStockSAP(t *testing.T, env *harness.Env) {
	env.FSCD.Configure(func(o *fscdtest.Options) { o.Stock = true })
	useWSDL(t, env, env.FSCD.WSDL(fscdtest.SOAManager), "")
	env.Set("fscd.soap.lookup", "{path: /read-table}")
	text, err := fs.ReadFile(mapping.DefaultFiles(), mapping.FileName)
	require.NoError(t, err)
	for _, object := range regexp.MustCompile(`    object:\n      fields:\n +INSOBJECT: (.*)\n(.*\n)((?:        .*\n)*)`).FindAllStringSubmatch(string(text), -1) {
		step := func(name, function, repeat string) string {
			return fmt.Sprintf("      %s:\n        function: %s\n        commit: true\n        amount: none\n        repeat: %s\n        subject: object %s\n", name, function, repeat, object[1]) +
				"        with:\n          HEADER:\n            INSOBJECT: " + object[1] + "\n    " + object[2] +
				"        tables:\n          PARTNERS:\n            fields:\n              PARTNER: ${policyholder}\n" + strings.ReplaceAll(object[3], "        ", "              ")
		}
		env.EditMapping(object[0], "    steps:\n"+step("create", "BAPI_INSOBJECT_CREATE", "{done: ZFSCD/013}")+step("change", "BAPI_INSOBJECT_CHANGE", "harmless"))
	}
}

func TestDemoRunsOnAStockSAP(t *testing.T) {
	t.Parallel()
	said := harness.Start(t, kafkatest.Embedded(t)).MustCall("demo", "--stock-sap")
	for _, want := range []string{
		`3 +posted\n +1 +redelivered`, `1 insurance object and 3 items`, `1 mandate\. The policy's payment method is "E"`, `EUR +2 +138\.50`,
		`\d +BAPI_INSOBJECT_CREATE`, `\d +BAPI_TRANSACTION_COMMIT`, `\d +RFC_READ_TABLE on VVSCPOS`,
	} {
		assert.Regexp(t, want, said)
	}
}

func TestStepsAreCheckedPreviewedComparedAndTested(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, kafkatest.Embedded(t))
	useStockSAP(t, env)
	line := editing("P1")
	line.Topic = env.Topic(line.Topic)
	input := savedFile(t, "events.jsonl", inputText(t, line))

	assert.Contains(t, env.MustCall("mapping", "preview", "--input", input, "--output", "json"), `"HEADER.INSOBJECT"`)
	assert.Contains(t, env.MustCall("mapping", "preview", "--input", input, "--explain"), "PARTNERS.1.PARTNER")
	assert.Regexp(t, `(?s)<n:BAPI_INSOBJECT_CREATE .*<n:BAPI_INSOBJECT_CHANGE .*<n:ISCD`, env.MustCall("mapping", "preview", "--input", input, "--output", "soap"))
	assert.Contains(t, env.MustCall("doctor", "--test-system", "--yes", "--input", input), "decimal_separator", "the steps make the item's object")
	assert.Empty(t, failures(t, env))

	cases := savedFile(t, "steps.test.yaml", fmt.Sprintf("tests:\n- {name: n, topic: %s, event: '%s', details: '%s', expect: {steps: [{HEADER.INSOBJECTTYP: '01'}, {step: change}]}}",
		line.Topic, line.Event, line.Details))
	env.MustCall("mapping", "test", cases)
	before := t.TempDir()
	require.NoError(t, os.CopyFS(before, os.DirFS(filepath.Dir(env.MappingFile))))
	env.EditMapping(`INSOBJECTTYP: "01"`, `INSOBJECTTYP: "04"`)
	assert.Contains(t, env.Call("mapping", "test", cases).Stdout, `step 1 HEADER.INSOBJECTTYP: expected "01", got "04"`)
	assert.Contains(t, env.Call("mapping", "diff", before, env.MappingFile, "--input", input).Stdout, `step create: HEADER.INSOBJECTTYP "01" -> "04"`)

	env.EditMapping(`INSOBJECTTYP: "04"`, `INSOBJECTTYP: "004"`)
	assert.Contains(t, env.Call("mapping", "check").Stdout, "has 3 characters, the WSDL allows 2")
	useWSDL(t, env, env.FSCD.WSDL(fscdtest.WSDL11), fscdtest.StatelessPath)
	assert.Contains(t, env.Call("run").Stderr, "a commit would report success and store nothing")
}
