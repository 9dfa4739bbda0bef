package blob

import (
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/config"
)

func TestMetadataAddressOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for _, cfg := range []config.S3{{}, {AccessKeyID: "id", SecretAccessKey: "secret"}, {InstanceRole: true}} {
		for _, provider := range providers(cfg, "secret") {
			_, asksMetadata := provider.(*credentials.IAM)
			require.Equal(t, cfg.InstanceRole, asksMetadata)
		}
	}
}
