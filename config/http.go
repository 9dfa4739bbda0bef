package config

// HTTP is the adapter's own server: health, metrics, API and console.
type HTTP struct {
	Listen string `mapstructure:"listen"`
}
