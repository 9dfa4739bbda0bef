package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func parseSOAP(section string) (*Config, error) {
	return Parse(`fscd: {protocol: soap, url: "http://127.0.0.1:1", duplicate: {id: Z, number: 1}, soap: {`+section+`}}`, "fscd")
}

func TestSOAPKeepsUnquotedValuesAsWritten(t *testing.T) {
	t.Parallel()
	cfg, err := parseSOAP(`decimal_separator: ",", version: 1.2, sap_client: 010, items: {parameters: {i_post: X, I_CODE: 0100}}`)
	require.NoError(t, err)
	soap := cfg.FSCD.SOAP.WithDefaults()
	require.Equal(t, []string{"1.2", "010", "ISCD_SCPOS_MAINTAIN"}, []string{soap.Version, soap.SAPClient, soap.Items.Function})
	require.Equal(t, map[string]string{"I_POST": "X", "I_CODE": "0100"}, soap.Items.Parameters)
}

func TestSOAPMistakesAreNamed(t *testing.T) {
	t.Parallel()
	for section, want := range map[string]string{
		`version: 1.1`:                          "fscd.soap.decimal_separator must be",
		`version: 2`:                            "must be 1.1 or 1.2",
		`sap_client: 1`:                         "must be three digits",
		`items: {parameters: {I_SIMU: X}}`:      "cannot set I_SIMU",
		`items: {parameters: {i_commit: ""}}`:   "cannot set I_COMMIT",
		`objects: {parameters: {TESTRUN: X}}`:   "cannot set TESTRUN",
		`objects: {function: "Z<X"}`:            "not an SAP name",
		`objects: {fields: {PARTNER: "a b"}}`:   "not an SAP name",
		`objects: {action: "\"urn:quoted\""}`:   "without quotes",
		`objects: {parameters: {RETURN: none}}`: "cannot set RETURN",
	} {
		_, err := parseSOAP(section)
		require.ErrorContains(t, err, want, section)
	}
}
