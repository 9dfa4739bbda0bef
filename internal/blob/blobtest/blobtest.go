// Package blobtest gives tests a place of their own on the S3 server of test/services/s3.sh.
package blobtest

import (
	"context"
	"crypto/rand"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/blob"
)

// S3 returns an empty s3:// location and the settings that reach it.
func S3(tb testing.TB) (location string, cfg config.S3) {
	tb.Helper()
	endpoint := os.Getenv("FSCD_TEST_S3")
	if endpoint == "" {
		const advice = "FSCD_TEST_S3 is not set: see test/services/s3.sh"
		require.NotEqual(tb, "true", os.Getenv("CI"), advice)
		tb.Skip(advice)
	}
	location = "s3://fscd-test/" + rand.Text()
	cfg = config.S3{Endpoint: endpoint, Region: "us-east-1", AccessKeyID: "test", SecretAccessKey: "test-secret"}
	store, err := blob.New(location, cfg)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		left, err := store.List(context.Background(), "")
		require.NoError(tb, err)
		for _, info := range left {
			require.NoError(tb, store.Delete(context.Background(), info.Key))
		}
	})
	return location, cfg
}
