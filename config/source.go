package config

// Source is an IPM or ICS instance.
type Source struct {
	Endpoint `mapstructure:",squash"`
}
