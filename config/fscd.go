package config

// FSCD is the gateway to SAP FS-CD.
type FSCD struct {
	Endpoint `mapstructure:",squash"`

	Protocol        string     `mapstructure:"protocol"`
	MaxCalls        int        `mapstructure:"max_calls"`
	MaxItemsPerCall int        `mapstructure:"max_items_per_call"`
	Duplicate       SAPMessage `mapstructure:"duplicate"`
	CSRF            CSRF       `mapstructure:"csrf"`
	SOAP            SOAP       `mapstructure:"soap"`
}

// SAPMessage names an SAP message by class and number.
type SAPMessage struct {
	ID     string `mapstructure:"id"`
	Number string `mapstructure:"number"`
}
