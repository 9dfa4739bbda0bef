package erasure

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestAnAnswerThatRepeatsARowStaysOutOfTheLog(t *testing.T) {
	t.Parallel()
	echo := "cannot convert " + erika.iban
	for protocol, answer := range map[string]fscdtest.Fault{
		"rest": {Status: http.StatusBadRequest, Body: echo},
		"soap": {Status: http.StatusInternalServerError, Header: http.Header{"Content-Type": {"text/xml"}}, Body: `<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/">` +
			`<e:Body><e:Fault><faultcode>e:Server</faultcode><faultstring>` + echo + `</faultstring></e:Fault></e:Body></e:Envelope>`},
	} {
		t.Run(protocol, func(t *testing.T) {
			s := newSite(t, kafkatest.Embedded(t))
			s.Set("fscd.protocol", protocol)
			if protocol == "soap" {
				s.Set("fscd.soap.decimal_separator", `","`)
			}
			s.FSCD.OnCall(func(call fscdtest.Call) fscdtest.Fault {
				if slices.ContainsFunc(call.Rows, fscdtest.Where("VTREF", erika.policy)) {
					return answer
				}
				return fscdtest.Fault{}
			})
			adapter := s.Run()
			s.PublishLines(erika.editing(1), other.editing(1))

			s.Eventually("the dead letter's line", func() bool { return strings.Contains(adapter.Log(), `"outcome":"dead"`) })

			assert.NotContains(t, adapter.Log(), erika.iban)
			s.AwaitIdle()
			assert.Contains(t, s.MustCall("dlq", "list", "--output", "json"), echo)
		})
	}
}
