package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKafkaLoginIsCheckedAtStart(t *testing.T) {
	t.Parallel()
	const plain = "sasl: {mechanism: plain, username: u, password: p}"
	for keys, want := range map[string]string{
		"brokers: [localhost:1], " + plain:                                "",
		"brokers: [kafka:1], tls: true, " + plain:                         "",
		"brokers: [kafka:1], tls: {ca_file: ca.pem}, " + plain:            "",
		"brokers: [kafka:1], allow_cleartext_credentials: true, " + plain: "",
		"brokers: [localhost:1, kafka:1], " + plain:                       "kafka.sasl would send the login to kafka:1 in clear text",
		"brokers: [kafka:1], tls: false, " + plain:                        "in clear text",
		"brokers: [kafka:1], tls: {enabled: false}, " + plain:             "in clear text",
		"brokers: [localhost:1], sasl: {mechanism: GSSAPI}":               "must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER",
		"brokers: [localhost:1], sasl: {mechanism: SCRAM-SHA-512}":        "kafka.sasl.password is required",
		"brokers: [localhost:1], sasl: {mechanism: OAUTHBEARER}":          "takes either token or oauth2",

		"brokers: [kafka:1], tls: true, sasl: {mechanism: OAUTHBEARER, oauth2: {token_url: 'http://login', client_id: a, client_secret: b}}": "client secret in clear text",
	} {
		_, err := Parse("kafka: {"+keys+"}", "kafka")
		if want == "" {
			assert.NoError(t, err, keys)
		} else {
			assert.ErrorContains(t, err, want, keys)
		}
	}
}
