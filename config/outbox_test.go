package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOutboxAndIntegrityProblemsNameTheirKeys(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`outbox: {table: events}`:                                       "outbox.database is required",
		`outbox: {database: x, table: "ipm."}`:                          "outbox.table has the name",
		`outbox: {database: x, table: ` + strings.Repeat("n", 64) + `}`: "1 to 63 bytes",
		`outbox: {database: x, columns: {published_at: created_at}}`:    "already the column for created_at",
		`outbox: {database: x, columns: {key: id}}`:                     "already the column for id",
		`integrity: {grace: 1m}`:                                        "integrity.lake is required",
		`integrity: {lake: "gs://bucket"}`:                              "a folder or an s3:// URL",
		`integrity: {lake: x, slot: 'a"b'}`:                             "integrity.slot",
		`integrity: {lake: x, max_file_size: 32}`:                       "integrity.max_file_size",
	} {
		_, err := Parse(text, "outbox?", "integrity?")
		assert.ErrorContains(t, err, want, text)
	}
	_, err := Parse(`{outbox: {database: x, columns: {order: id}}, integrity: {lake: "s3://bucket/lake"}}`, "outbox", "integrity")
	assert.NoError(t, err)
}
