package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T, sap *fscdtest.Gateway) fscd.Client {
		client, err := connect(sap.Config())
		require.NoError(t, err)
		return client
	})
}
