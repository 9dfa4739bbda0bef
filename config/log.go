package config

// Log says what goes to standard error, and how.
type Log struct {
	Level  string `mapstructure:"level" default:"info"`
	Format string `mapstructure:"format" default:"json"`
}

func (l *Log) check(r report) {
	r.oneOf("level", l.Level, "debug", "info", "warn", "error")
	r.oneOf("format", l.Format, "json", "text")
}
