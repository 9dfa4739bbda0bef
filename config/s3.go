package config

// S3 says how to reach the buckets that s3:// URLs name.
type S3 struct {
	// Endpoint is the URL of an S3-compatible server. Empty means Amazon's.
	Endpoint string `mapstructure:"endpoint"`
	// Region is asked of the server when it is empty.
	Region string `mapstructure:"region"`
	// Without a key here, the AWS_* variables and ~/.aws/credentials apply.
	AccessKeyID     string `mapstructure:"access_key_id"`
	SecretAccessKey string `mapstructure:"secret_access_key"`
	// InstanceRole takes credentials from the role of the pod, task or machine,
	// which may mean a call to the cloud's metadata address.
	InstanceRole bool `mapstructure:"instance_role"`
}
