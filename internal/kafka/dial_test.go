package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/config"
)

func TestALoginIsNotSentInClearTextToABrokerThatAnotherNamed(t *testing.T) {
	t.Parallel()
	connect := dialer{cfg: config.Kafka{Brokers: []string{"127.0.0.1:9092"}, SASL: &config.SASL{Mechanism: config.MechanismPlain}}}

	// There is no such network, so nothing is dialled whatever the guard does.
	_, err := connect.Dial("none", "kafka-2.invalid:9092")

	assert.ErrorContains(t, err, "the login would go to broker kafka-2.invalid:9092 in clear text")
}
